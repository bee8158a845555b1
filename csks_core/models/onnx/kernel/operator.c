/* The product as an operator of ONNX Runtime, which lends it its threads.
 *
 * csks:PanelProduct takes activations [..., inputs] and weights [panels, blocks, bytes], and gives [..., columns].
 */

#include <stdlib.h>

#include "product.h"

/* The Python package has no headers. ONNX Runtime's C interface is a table of functions that only ever grows, and
 * these are the places in it. Each returns a status, which is null on success. */
enum { API_VERSION = 17 };
enum {
  CreateCustomOpDomain = 26, CustomOpDomain_Add = 27, AddCustomOpDomain = 28, GetTensorMutableData = 51,
  GetDimensionsCount = 61, GetDimensions = 62, GetTensorTypeAndShape = 65, KernelInfoGetAttribute_int64 = 86,
  KernelContext_GetInput = 90, KernelContext_GetOutput = 91, ReleaseTensorTypeAndShapeInfo = 99,
  KernelContext_ParallelFor = 274, CreateStatus = 0,
};
enum { FLOAT = 1, UINT8 = 2, FAIL = 1, MOST_AXES = 4 };
typedef void *Status;
static void *const *api;
#define CALL(function, types, ...) ((Status(*) types)api[function])(__VA_ARGS__)
#define TRY(...) do { Status failure = CALL(__VA_ARGS__); if (failure) return failure; } while (0)
#define REFUSE(cause) return CALL(CreateStatus, (int, const char *), FAIL, cause)

enum { PANELS_A_TASK = 4 }; /* They stay in a core's cache while all of the rows pass. */

typedef struct {
  void *data;
  size_t axes;
  int64_t shape[MOST_AXES];
} Tensor;

typedef struct {
  const float *values;
  const uint8_t *weights;
  float *out;
  Block *inputs; /* [tiles, blocks, TILE] */
  size_t rows, width, blocks, columns, panel_bytes;
  int planes;
} Product;

static size_t least(size_t one, size_t other) { return one < other ? one : other; }
static size_t parts(size_t whole, size_t part) { return (whole + part - 1) / part; }

static void quantise_tile(void *given, size_t tile) {
  const Product *p = given;
  for (size_t row = tile * TILE; row < least(p->rows, (tile + 1) * TILE); row++)
    for (size_t block = 0; block < p->blocks; block++)
      quantise_block(p->values + row * p->width + block * BLOCK, p->width - block * BLOCK,
                     p->inputs + (tile * p->blocks + block) * TILE + row % TILE);
}

static void multiply_panels(void *given, size_t task) {
  const Product *p = given;
  size_t first = task * PANELS_A_TASK * PANEL, stop = least(p->columns, first + PANELS_A_TASK * PANEL);
  for (size_t top = 0; top < p->rows; top += TILE)
    for (size_t column = first; column < stop; column += PANEL) {
      _Alignas(64) float out[TILE][PANEL];
      size_t rows = least(TILE, p->rows - top);
      multiply_tile(p->weights + column / PANEL * p->panel_bytes, p->planes, p->inputs + top * p->blocks, p->blocks, rows, out);
      for (size_t row = 0; row < rows; row++) {
        float *place = p->out + (top + row) * p->columns + column;
        if (stop - column >= PANEL) memcpy(place, out[row], sizeof out[row]);
        else memcpy(place, out[row], (stop - column) * sizeof(float));
      }
    }
}

static Status read_input(void *context, size_t index, Tensor *tensor) {
  void *value, *about;
  TRY(KernelContext_GetInput, (void *, size_t, void **), context, index, &value);
  TRY(GetTensorMutableData, (void *, void **), value, &tensor->data);
  TRY(GetTensorTypeAndShape, (void *, void **), value, &about);
  TRY(GetDimensionsCount, (void *, size_t *), about, &tensor->axes);
  TRY(GetDimensions, (void *, int64_t *, size_t), about, tensor->shape, least(tensor->axes, MOST_AXES));
  ((void (*)(void *))api[ReleaseTensorTypeAndShapeInfo])(about);
  return NULL;
}

static Status in_parallel(void *context, void (*work)(void *, size_t), size_t tasks, Product *product) {
  return CALL(KernelContext_ParallelFor, (void *, void (*)(void *, size_t), size_t, size_t, void *), context, work, tasks, 0, product);
}

/* A kernel's only state is its number of columns. */
static Status compute(void *columns, void *context) {
  Tensor values, weights;
  Status failure;
  if ((failure = read_input(context, 0, &values)) || (failure = read_input(context, 1, &weights))) return failure;
  if (!values.axes || values.axes > MOST_AXES || weights.axes != 3) REFUSE("PanelProduct: an input has the wrong rank");
  size_t last = values.axes - 1, bytes = weights.shape[2];
  Product p = {values.data, weights.data, .rows = 1, .width = values.shape[last], .blocks = weights.shape[1],
               .columns = (size_t)columns, .panel_bytes = weights.shape[1] * bytes, .planes = bytes / (BLOCK * PANEL / 2)};
  if (p.blocks != parts(p.width, BLOCK) || (size_t)weights.shape[0] != parts(p.columns, PANEL) || p.planes < 1 ||
      p.planes > 2 || bytes != sizeof(Weights) + p.planes * BLOCK * PANEL / 2)
    REFUSE("PanelProduct: the weights do not fit the activations");
  for (size_t axis = 0; axis < last; axis++) p.rows *= values.shape[axis];
  values.shape[last] = p.columns;
  void *output, *data;
  TRY(KernelContext_GetOutput, (void *, size_t, int64_t *, size_t, void **), context, 0, values.shape, values.axes, &output);
  if (!p.rows) return NULL;
  TRY(GetTensorMutableData, (void *, void **), output, &data);
  p.out = data;
  if (!(p.inputs = malloc(parts(p.rows, TILE) * TILE * p.blocks * sizeof(Block)))) REFUSE("PanelProduct: out of memory");
  if (!(failure = in_parallel(context, quantise_tile, parts(p.rows, TILE), &p)))
    failure = in_parallel(context, multiply_panels, parts(p.columns, PANELS_A_TASK * PANEL), &p);
  free(p.inputs);
  return failure;
}

static Status create(const void *op, const void *table, const void *node, void **kernel) {
  int64_t columns;
  TRY(KernelInfoGetAttribute_int64, (const void *, const char *, int64_t *), node, "columns", &columns);
  *kernel = (void *)(size_t)columns;
  return NULL;
}

static const char *name(const void *op) { return "PanelProduct"; }
static const char *on_the_cpu(const void *op) { return NULL; }
static int type(const void *op, size_t index) { return index ? UINT8 : FLOAT; }
static size_t two(const void *op) { return 2; }
static size_t one(const void *op) { return 1; }
static void destroy(void *kernel) {}
static int as_usual(const void *op, size_t index) { return 0; } /* required, and in the default memory */
static int not_variadic(const void *op) { return 1; }
static int first_version(const void *op) { return 1; }
static int last_version(const void *op) { return INT32_MAX; }

/* OrtCustomOp, as of API_VERSION. */
static const struct {
  uint32_t version;
  void *create_v1, *name, *provider, *input_type, *inputs, *output_type, *outputs, *compute_v1, *destroy;
  void *input_kind, *output_kind, *input_memory, *variadic[4], *create, *compute, *infer_shape, *first, *last, *later[8];
} panel_product = {
    API_VERSION, NULL, name, on_the_cpu, type, two, type, one, NULL, destroy, as_usual, as_usual, as_usual,
    {not_variadic, not_variadic, not_variadic, not_variadic}, create, compute, NULL, first_version, last_version,
};

/* Every session shares the one domain, which lasts as long as the process. */
Status RegisterCustomOps(void *options, void *const *(*const *base)(uint32_t)) {
  static void *domain;
  api = base[0](API_VERSION);
  if (!domain) {
    void *made;
    TRY(CreateCustomOpDomain, (const char *, void **), "csks", &made);
    TRY(CustomOpDomain_Add, (void *, const void *), made, &panel_product);
    domain = made;
  }
  return CALL(AddCustomOpDomain, (void *, void *), options, domain);
}
