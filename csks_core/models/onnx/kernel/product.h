/* PanelProduct: activations [..., inputs] times quantised weights [panels, blocks, bytes], in 8-bit integers.
 *
 * A block's sum is an exact integer, and a row's blocks are added in order. So a row's result is the same to the bit
 * whatever rows are beside it, however many threads there are, and with or without VNNI.
 */

#include "onnxruntime.h"
#include "vectors.h"

enum { BLOCK = 64, PANEL = 16, TILE = 4 }; /* inputs that share a scale; columns and rows that are done at once */
enum { PANELS_A_TASK = 4 }; /* They stay in a core's cache while all of the rows pass. */

/* One block of one row of activations. */
typedef struct {
  int8_t codes[BLOCK];
  int32_t start; /* what its sums start from: see `add_products` */
  float scale, sum;
} Block;

/* One block of a panel of weights, as `quantise.in_panels` lays it out. */
typedef struct {
  uint32_t scales[PANEL]; /* floats, whose last byte is the zero point */
  uint8_t planes[][BLOCK / 4][32]; /* 4 bits of 4 inputs of columns 0 to 7, under those of columns 8 to 15 */
} Weights;

/* Each 32 bits of `sums` gain four products. Sums start from -8 times the activations' own, which makes the codes
 * -8 to 7. Without VNNI they are two sums of 16 bits, which then just hold a block: 32 * 8 * 127 < 32,768. */
#if defined(__AVX512VNNI__) && defined(__AVX512VL__)
#define add_products _mm256_dpbusd_epi32
#elif defined(__AVXVNNI__)
#define add_products _mm256_dpbusd_avx_epi32
#endif
#ifdef add_products
INLINE int32_t start_from(int16_t first, int16_t second) { return -8 * (first + second); }
INLINE __m256i finished(__m256i sums) { return sums; }
#else
INLINE __m256i add_products(__m256i sums, __m256i codes, __m256i inputs) {
  __m256i pairs; /* Given intrinsics, a compiler regroups the sums and runs out of registers. */
  __asm__ volatile("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0" : "+x"(sums), "=&x"(pairs) : "x"(codes), "x"(inputs));
  return sums;
}
INLINE int32_t start_from(int16_t first, int16_t second) {
  return (int32_t)((uint16_t)(-8 * first) | (uint32_t)(uint16_t)(-8 * second) << 16);
}
INLINE __m256i finished(__m256i sums) { return _mm256_madd_epi16(sums, _mm256_set1_epi16(1)); }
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

/* The sums of one plane of a block, for each row and each half of the panel. */
INLINE void sum_plane(const uint8_t (*plane)[32], const Block *inputs, int rows, __m256i sums[TILE][2]) {
  const __m256i low = _mm256_set1_epi8(15);
  __asm__ volatile("" : "+r"(inputs)); /* Reading them again is quicker than keeping them from the other plane. */
  UNROLLED for (int row = 0; row < rows; row++) sums[row][0] = sums[row][1] = _mm256_set1_epi32(inputs[row].start);
  UNROLLED for (int four = 0; four < BLOCK / 4; four++) {
    if (four % 2 == 0) __builtin_prefetch(plane[four] + 3072);
    __m256i both = _mm256_loadu_si256((const __m256i *)plane[four]);
    __m256i codes[2] = {_mm256_and_si256(both, low), _mm256_and_si256(_mm256_srli_epi16(both, 4), low)};
    UNROLLED for (int row = 0; row < rows; row++) {
      int32_t input;
      memcpy(&input, inputs[row].codes + 4 * four, 4);
      UNROLLED for (int half = 0; half < 2; half++)
        sums[row][half] = add_products(sums[row][half], codes[half], _mm256_set1_epi32(input));
    }
  }
  UNROLLED for (int row = 0; row < rows; row++)
    UNROLLED for (int half = 0; half < 2; half++) sums[row][half] = finished(sums[row][half]);
}

/* `inputs` is [blocks, TILE]. 8-bit weights have two planes, of which the high one comes first. */
INLINE void multiply(const uint8_t *panel, int planes, const Block *inputs, size_t blocks, int rows, float (*out)[PANEL]) {
  const __m256i last_byte = _mm256_set1_epi32(255), centre = _mm256_set1_epi32(planes == 1 ? 8 : 8 * 16 + 8);
  memset(out, 0, rows * sizeof *out);
  for (; blocks--; inputs += TILE, panel += sizeof(Weights) + planes * BLOCK * PANEL / 2) {
    const Weights *weights = (const Weights *)panel;
    __m256i sums[TILE][2], high[TILE][2];
    if (planes == 2) sum_plane(weights->planes[0], inputs, rows, high);
    sum_plane(weights->planes[planes - 1], inputs, rows, sums);
    UNROLLED for (int half = 0; half < 2; half++) {
      __m256i word = _mm256_loadu_si256((const __m256i *)weights->scales + half);
      __m256 scale = _mm256_castsi256_ps(_mm256_andnot_si256(last_byte, word));
      __m256 offset = _mm256_cvtepi32_ps(_mm256_sub_epi32(centre, _mm256_and_si256(word, last_byte)));
      UNROLLED for (int row = 0; row < rows; row++) {
        __m256i sum = planes == 1 ? sums[row][half] : _mm256_add_epi32(sums[row][half], _mm256_slli_epi32(high[row][half], 4));
        __m256 exact = _mm256_fmadd_ps(offset, _mm256_set1_ps(inputs[row].sum), _mm256_cvtepi32_ps(sum));
        __m256 both_scales = _mm256_mul_ps(scale, _mm256_set1_ps(inputs[row].scale));
        float *total = out[row] + 8 * half;
        _mm256_storeu_ps(total, _mm256_fmadd_ps(exact, both_scales, _mm256_loadu_ps(total)));
      }
    }
  }
}

/* Each number of rows and of planes gets a loop of its own. */
static void multiply_tile(const uint8_t *panel, int planes, const Block *inputs, size_t blocks, int rows, float (*out)[PANEL]) {
  UNROLLED for (int known = 1; known <= TILE; known++) {
    if (rows == known && planes == 1) multiply(panel, 1, inputs, blocks, known, out);
    if (rows == known && planes == 2) multiply(panel, 2, inputs, blocks, known, out);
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
  for (size_t top = 0; top < p->rows; top += TILE)
    for (size_t column = first; column < stop; column += PANEL) {
      _Alignas(64) float out[TILE][PANEL];
      size_t rows = least(TILE, p->rows - top);
      const uint8_t *panel = p->weights + column / PANEL * p->panel_bytes;
      multiply_tile(panel, p->planes, p->inputs + top * p->blocks, p->blocks, rows, out);
      for (size_t row = 0; row < rows; row++) {
        float *place = p->out + (top + row) * p->columns + column;
        if (stop - column >= PANEL) memcpy(place, out[row], sizeof out[row]);
        else memcpy(place, out[row], (stop - column) * sizeof(float));
      }
    }
}

static Status compute_product(const int64_t *columns, void *context) {
  Tensor given[2];
  TRY(read_inputs(context, 2, given));
  Tensor values = given[0], weights = given[1];
  size_t last = values.axes - 1, bytes = weights.shape[2], plane = BLOCK * PANEL / 2;
  Product p = {values.data, weights.data, .rows = 1, .width = values.shape[last], .blocks = weights.shape[1],
               .columns = *columns, .panel_bytes = weights.shape[1] * bytes, .planes = 1 + (bytes > 2 * plane)};
  if (p.blocks != parts(p.width, BLOCK) || (size_t)weights.shape[0] != parts(p.columns, PANEL) ||
      bytes != sizeof(Weights) + p.planes * plane)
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
