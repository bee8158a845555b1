/* A tile of a product in vectors of 256 bits, one panel at a time. */

#include "blocks.h"

/* Each 32 bits of `sums` gain four products. Sums start from -8 times the activations' own, which makes the codes
 * -8 to 7. Without VNNI they are two sums of 16 bits, which then just hold a block: 32 * 8 * 127 < 32,768. */
#ifdef __AVXVNNI__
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

INLINE void multiply_panel(const uint8_t *panel, int planes, const Block *inputs, size_t blocks, int rows, Totals out, int column) {
  const __m256i last_byte = _mm256_set1_epi32(255), centre = _mm256_set1_epi32(planes == 1 ? 8 : 8 * 16 + 8);
  for (; blocks--; inputs += TILE, panel += sizeof(Weights) + planes * PLANE_BYTES) {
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
        float *total = out[row] + column + 8 * half;
        _mm256_storeu_ps(total, _mm256_fmadd_ps(exact, both_scales, _mm256_loadu_ps(total)));
      }
    }
  }
}

INLINE void multiply(Panels panels, int planes, const Block *inputs, size_t blocks, int rows, Totals out) {
  for (int n = 0; n < PANELS_A_TASK; n++) multiply_panel(panels[n], planes, inputs, blocks, rows, out, n * PANEL);
}
