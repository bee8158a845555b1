/* Small things that both kernels use. */

#pragma once

#include <immintrin.h>
#include <stdlib.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")

INLINE size_t least(size_t one, size_t other) { return one < other ? one : other; }
INLINE size_t parts(size_t whole, size_t part) { return (whole + part - 1) / part; }

INLINE float largest_of(__m256 values) {
  __m128 most = _mm_max_ps(_mm256_castps256_ps128(values), _mm256_extractf128_ps(values, 1));
  most = _mm_max_ps(most, _mm_movehl_ps(most, most));
  return _mm_cvtss_f32(_mm_max_ss(most, _mm_movehdup_ps(most)));
}
