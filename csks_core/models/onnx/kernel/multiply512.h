/* A tile of a product in vectors of 512 bits, all of a task's panels at once.
 *
 * A plane's bytes are loaded into both halves of a vector, and one mask leaves columns 0 to 7 in the first and 8 to 15 in
 * the second. Those are not shifted down, so they count 16 times until the end. A power of two changes no rounding.
 */

#include "blocks.h"

INLINE int32_t start_from(int16_t first, int16_t second) { return 0; }

#define HALVES(kind, first, second) _mm512_mask_blend_##kind(0xFF00, _mm512_set1_##kind(first), _mm512_set1_##kind(second))
#define EACH(name, count) UNROLLED for (int name = 0; name < (count); name++)

INLINE void add_plane(Panels panels, size_t place, const Block *inputs, int rows, __m512i sums[TILE][PANELS_A_TASK]) {
  const __m512i nibbles = HALVES(epi32, 0x0F0F0F0F, 0xF0F0F0F0);
  __asm__ volatile("" : "+r"(inputs)); /* Reading them again is quicker than keeping them from the other plane. */
  EACH(four, BLOCK / 4) {
    __m512i codes[PANELS_A_TASK];
    EACH(n, PANELS_A_TASK) {
      const uint8_t *bytes = panels[n] + place + 32 * four;
      if (four % 2 == 0) __builtin_prefetch(bytes + 1152);
      codes[n] = _mm512_and_si512(_mm512_broadcast_i64x4(_mm256_loadu_si256((const __m256i *)bytes)), nibbles);
    }
    EACH(row, rows) {
      int32_t input;
      memcpy(&input, inputs[row].codes + 4 * four, 4);
      __m512i all = _mm512_set1_epi32(input);
      EACH(n, PANELS_A_TASK) /* Given the intrinsic, a compiler copies each sum to another register and back. */
        __asm__ volatile("vpdpbusd %2, %1, %0" : "+v"(sums[row][n]) : "v"(codes[n]), "v"(all));
    }
  }
}

INLINE void multiply(Panels panels, int planes, const Block *inputs, size_t blocks, int rows, Totals out) {
  const __m512i last_byte = _mm512_set1_epi32(255);
  for (size_t place = 0; blocks--; inputs += TILE, place += sizeof(Weights) + planes * PLANE_BYTES) {
    __m512i sums[TILE][PANELS_A_TASK];
    EACH(row, rows) EACH(n, PANELS_A_TASK) sums[row][n] = _mm512_setzero_si512();
    EACH(plane, planes) {
      if (plane) EACH(row, rows) EACH(n, PANELS_A_TASK) sums[row][n] = _mm512_slli_epi32(sums[row][n], 4);
      add_plane(panels, place + sizeof(Weights) + plane * PLANE_BYTES, inputs, rows, sums);
    }
    EACH(n, PANELS_A_TASK) {
      __builtin_prefetch(panels[n] + place + 1152);
      __m512i word = _mm512_loadu_si512(panels[n] + place);
      __m512 scale = _mm512_castsi512_ps(_mm512_andnot_si512(last_byte, word));
      __m512 offset = _mm512_mul_ps(_mm512_cvtepi32_ps(_mm512_and_si512(word, last_byte)), HALVES(ps, -1, -16));
      EACH(row, rows) {
        __m512 exact = _mm512_fmadd_ps(offset, _mm512_set1_ps(inputs[row].sum), _mm512_cvtepi32_ps(sums[row][n]));
        __m512 both_scales = _mm512_mul_ps(scale, _mm512_set1_ps(inputs[row].scale));
        float *total = out[row] + n * PANEL;
        _mm512_storeu_ps(total, _mm512_fmadd_ps(exact, both_scales, _mm512_loadu_ps(total)));
      }
    }
  }
  EACH(row, rows) EACH(n, PANELS_A_TASK) {
    float *total = out[row] + n * PANEL;
    _mm512_storeu_ps(total, _mm512_mul_ps(_mm512_loadu_ps(total), HALVES(ps, 1, 1.0f / 16)));
  }
}
