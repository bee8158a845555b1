/* PanelProduct: activations [..., inputs] times quantised weights [panels, blocks, bytes], in 8-bit integers.
 *
 * A block's sum is an exact integer, and a row's blocks are added in order. So a row's result is the same to the bit
 * whatever rows are beside it, however many threads there are, and in vectors of any width.
 */

#include "onnxruntime.h"
#ifdef __AVX512VNNI__
#include "multiply512.h"
#else
#include "multiply256.h"
#endif

static void quantise_block(const float *values, size_t count, Block *block) {
  float padded[BLOCK];
  if (count < BLOCK) values = memcpy(memset(padded, 0, sizeof padded), values, count * sizeof(float));
  __m256 wide = _mm256_setzero_ps();
  for (int at = 0; at < BLOCK; at += 8)
    wide = _mm256_max_ps(wide, _mm256_andnot_ps(_mm256_set1_ps(-0.0f), _mm256_loadu_ps(values + at)));
  float largest = largest_of(wide);
  __m256 gain = _mm256_set1_ps(largest > 1e-30f ? 127 / largest : 0);
  __m256i pairs = _mm256_setzero_si256();
  for (int half = 0; half < BLOCK; half += 32) {
    __m256i part[4];
    for (int n = 0; n < 4; n++) part[n] = _mm256_cvtps_epi32(_mm256_mul_ps(_mm256_loadu_ps(values + half + 8 * n), gain));
    __m256i codes = _mm256_packs_epi16(_mm256_packs_epi32(part[0], part[1]), _mm256_packs_epi32(part[2], part[3]));
    codes = _mm256_permutevar8x32_epi32(codes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    _mm256_storeu_si256((__m256i *)(block->codes + half), codes);
    pairs = _mm256_add_epi16(pairs, _mm256_maddubs_epi16(_mm256_set1_epi8(1), codes));
  }
  __m128i sums = _mm_add_epi16(_mm256_castsi256_si128(pairs), _mm256_extracti128_si256(pairs, 1));
  sums = _mm_add_epi16(sums, _mm_srli_si128(sums, 8));
  sums = _mm_add_epi16(sums, _mm_srli_si128(sums, 4));
  int16_t first = (int16_t)_mm_extract_epi16(sums, 0), second = (int16_t)_mm_extract_epi16(sums, 1);
  block->start = start_from(first, second);
  block->scale = largest / 127;
  block->sum = (float)(first + second);
}

/* `inputs` is [blocks, TILE]. Each number of rows and of planes gets a loop of its own. */
static void multiply_tile(Panels panels, int planes, const Block *inputs, size_t blocks, int rows, Totals out) {
  UNROLLED for (int known = 1; known <= TILE; known++) {
    if (rows == known && planes == 1) multiply(panels, 1, inputs, blocks, known, out);
    if (rows == known && planes == 2) multiply(panels, 2, inputs, blocks, known, out);
  }
}

typedef struct {
  const float *values;
  const uint8_t *weights;
  float *out;
  Block *inputs; /* [tiles, blocks, TILE] */
  size_t rows, width, blocks, columns, panel_bytes;
  int planes;
} Product;

static void quantise_tile(void *shared, size_t tile) {
  const Product *p = shared;
  for (size_t row = tile * TILE; row < least(p->rows, (tile + 1) * TILE); row++)
    for (size_t block = 0; block < p->blocks; block++)
      quantise_block(p->values + row * p->width + block * BLOCK, p->width - block * BLOCK,
                     p->inputs + (tile * p->blocks + block) * TILE + row % TILE);
}

static void multiply_panels(void *shared, size_t task) {
  const Product *p = shared;
  size_t first = task * PANELS_A_TASK * PANEL, stop = least(p->columns, first + PANELS_A_TASK * PANEL);
  Panels panels;
  for (int n = 0; n < PANELS_A_TASK; n++) panels[n] = p->weights + least(first / PANEL + n, (stop - 1) / PANEL) * p->panel_bytes;
  for (size_t top = 0; top < p->rows; top += TILE) {
    _Alignas(64) Totals out = {0};
    size_t rows = least(TILE, p->rows - top);
    multiply_tile(panels, p->planes, p->inputs + top * p->blocks, p->blocks, rows, out);
    for (size_t row = 0; row < rows; row++) memcpy(p->out + (top + row) * p->columns + first, out[row], (stop - first) * sizeof(float));
  }
}

static Status compute_product(const int64_t *columns, void *context) {
  Tensor given[2];
  TRY(read_inputs(context, 2, given));
  Tensor values = given[0], weights = given[1];
  size_t last = values.axes - 1, bytes = weights.shape[2];
  Product p = {values.data, weights.data, .rows = 1, .width = values.shape[last], .blocks = weights.shape[1],
               .columns = *columns, .panel_bytes = weights.shape[1] * bytes, .planes = 1 + (bytes > 2 * PLANE_BYTES)};
  if (p.blocks != parts(p.width, BLOCK) || (size_t)weights.shape[0] != parts(p.columns, PANEL) ||
      bytes != sizeof(Weights) + p.planes * PLANE_BYTES)
    REFUSE("the weights do not fit the activations");
  for (size_t axis = 0; axis < last; axis++) p.rows *= values.shape[axis];
  values.shape[last] = p.columns;
  TRY(make_output(context, values.shape, values.axes, &p.out));
  if (!p.rows) return NULL;
  if (!(p.inputs = malloc(parts(p.rows, TILE) * TILE * p.blocks * sizeof(Block)))) REFUSE("out of memory");
  Status failure = in_parallel(context, quantise_tile, parts(p.rows, TILE), &p);
  if (!failure) failure = in_parallel(context, multiply_panels, parts(p.columns, PANELS_A_TASK * PANEL), &p);
  free(p.inputs);
  return failure;
}

static Status create_product(const void *op, const void *table, const void *node, int64_t **columns) {
  if (!(*columns = malloc(sizeof **columns))) REFUSE("out of memory");
  return read_int(node, "columns", *columns);
}

static const Operator panel_product = OPERATOR("PanelProduct", create_product, compute_product, FLOAT, UINT8);
