/* What a custom operator needs of ONNX Runtime's C interface, whose headers the Python package lacks.
 *
 * The interface is a table of functions that only ever grows. Each returns a status, which is null on success.
 */

#pragma once

#include <stddef.h>
#include <stdint.h>

enum { API_VERSION = 17 };
enum { /* places in the table */
  CreateStatus = 0, CreateCustomOpDomain = 26, CustomOpDomain_Add = 27, AddCustomOpDomain = 28,
  GetTensorMutableData = 51, GetDimensionsCount = 61, GetDimensions = 62, GetTensorTypeAndShape = 65,
  KernelInfoGetAttribute_float = 85, KernelInfoGetAttribute_int64 = 86, KernelContext_GetInput = 90,
  KernelContext_GetOutput = 91, ReleaseTensorTypeAndShapeInfo = 99, KernelContext_ParallelFor = 274,
};
enum { FLOAT = 1, UINT8 = 2, INT64 = 7, FLOAT16 = 10 };
enum { FAIL = 1, MOST_AXES = 4 };

typedef void *Status;
static void *const *api;

#define CALL(function, types, ...) ((Status(*) types)api[function])(__VA_ARGS__)
#define TRY(call) do { Status failure = (call); if (failure) return failure; } while (0)
#define REFUSE(cause) return CALL(CreateStatus, (int, const char *), FAIL, cause)

typedef struct {
  void *data;
  size_t axes;
  int64_t shape[MOST_AXES];
} Tensor;

/* OrtCustomOp, and after it what our callbacks tell of each operator. */
typedef struct {
  uint32_t version;
  void *create_v1, *get_name, *provider, *input_type, *inputs, *output_type, *outputs, *compute_v1, *destroy;
  void *input_kind, *output_kind, *input_memory, *variadic[4], *create, *compute, *infer_shape, *first, *last, *later[8];
  const char *name;
  int input_types[16]; /* up to a 0 */
} Operator;

static const char *get_name(const Operator *op) { return op->name; }
static const char *on_the_cpu(const Operator *op) { return NULL; }
static int input_type(const Operator *op, size_t index) { return op->input_types[index]; }
static int output_type(const Operator *op, size_t index) { return FLOAT; }
static size_t one_output(const Operator *op) { return 1; }
static int as_usual(const Operator *op, size_t index) { return 0; } /* required, and in the default memory */
static int one(const Operator *op) { return 1; }
static int no_last_version(const Operator *op) { return INT32_MAX; }
static size_t count_inputs(const Operator *op) {
  size_t count = 0;
  while (op->input_types[count]) count++;
  return count;
}

/* `create` allocates a node's attributes with malloc, and `compute` is given them. The one output is of floats. */
#define OPERATOR(name, create, compute, ...)                                                                         \
  {API_VERSION, NULL, get_name, on_the_cpu, input_type, count_inputs, output_type, one_output, NULL, free, as_usual, \
   as_usual, as_usual, {one, one, one, one}, create, compute, NULL, one, no_last_version, {0}, name, {__VA_ARGS__}}

static Status read_int(const void *node, const char *name, int64_t *value) {
  return CALL(KernelInfoGetAttribute_int64, (const void *, const char *, int64_t *), node, name, value);
}

static Status read_float(const void *node, const char *name, float *value) {
  return CALL(KernelInfoGetAttribute_float, (const void *, const char *, float *), node, name, value);
}

static Status read_inputs(void *context, size_t count, Tensor *tensors) {
  for (Tensor *tensor = tensors; tensor < tensors + count; tensor++) {
    void *value, *about;
    *tensor = (Tensor){0};
    TRY(CALL(KernelContext_GetInput, (void *, size_t, void **), context, tensor - tensors, &value));
    TRY(CALL(GetTensorMutableData, (void *, void **), value, &tensor->data));
    TRY(CALL(GetTensorTypeAndShape, (void *, void **), value, &about));
    TRY(CALL(GetDimensionsCount, (void *, size_t *), about, &tensor->axes));
    int fits = tensor->axes && tensor->axes <= MOST_AXES;
    if (fits) TRY(CALL(GetDimensions, (void *, int64_t *, size_t), about, tensor->shape, tensor->axes));
    ((void (*)(void *))api[ReleaseTensorTypeAndShapeInfo])(about);
    if (!fits) REFUSE("an input has the wrong number of axes");
  }
  return NULL;
}

static Status make_output(void *context, const int64_t *shape, size_t axes, float **data) {
  void *output;
  TRY(CALL(KernelContext_GetOutput, (void *, size_t, const int64_t *, size_t, void **), context, 0, shape, axes, &output));
  return CALL(GetTensorMutableData, (void *, float **), output, data);
}

/* Call work(shared, task) for each task, on the session's threads. */
static Status in_parallel(void *context, void (*work)(void *, size_t), size_t tasks, void *shared) {
  return CALL(KernelContext_ParallelFor, (void *, void (*)(void *, size_t), size_t, size_t, void *), context, work, tasks, 0, shared);
}
