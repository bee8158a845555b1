/* CachedAttention: grouped-query attention for tokens of several sequences, over KV caches of 16-bit floats.
 *
 * Its inputs are:
 * - packed [tokens, (heads + 2 kv heads) * size]: each token's queries, keys and values;
 * - places [tokens, 2]: each token's slot, and its position there;
 * - asking [some]: the tokens whose output is wanted. All of the tokens' keys and values are cached first;
 * - cosines and sines [positions, size / 2] for RoPE, with no positions where the layer has none;
 * - a cache [2 * layers, kv heads, capacity, size] for each slot, which is written in place.
 *
 * Its output is [some, heads * size]. A query's arithmetic is the same whatever queries are done with it.
 */

#include <math.h>

#include "onnxruntime.h"
#include "vectors.h"

enum { SLOTS = 4, MOST_SIZE = 512 };
enum { QUERIES = 4, RUN = 32 }; /* queries that share a pass over a cache; positions that stay in the nearest cache */

typedef struct {
  int64_t layer, heads, window; /* A window of -1 is none. */
  float scale, cap;
} Layer;

/* Queries of one slot and one KV head. Each is a token of `asking` times the heads in a group, plus its place there. */
typedef struct {
  size_t slot, count, queries[QUERIES];
} Bundle;

typedef struct {
  Layer layer;
  const float *packed, *cosines, *sines;
  const int64_t (*places)[2], *asking;
  const Tensor *caches;
  float *out;
  Bundle *bundles;
  size_t kv_heads, size, width, bundle_count;
  _Atomic int starved;
} Attention;

INLINE __m256 widened(const uint16_t *halves) { return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)halves)); }

/* One head's keys, or its values. */
INLINE uint16_t *cache_of(const Attention *a, size_t slot, int values, size_t head) {
  const Tensor *cache = a->caches + slot;
  return (uint16_t *)cache->data + ((2 * a->layer.layer + values) * a->kv_heads + head) * cache->shape[2] * a->size;
}

INLINE void rotate(const Attention *a, const float *head, size_t position, float *rotated) {
  size_t half = a->size / 2;
  if (!a->cosines) memcpy(rotated, head, a->size * sizeof(float));
  else
    for (size_t at = 0; at < half; at += 8) {
      __m256 c = _mm256_loadu_ps(a->cosines + position * half + at), s = _mm256_loadu_ps(a->sines + position * half + at);
      __m256 x = _mm256_loadu_ps(head + at), y = _mm256_loadu_ps(head + half + at);
      _mm256_storeu_ps(rotated + at, _mm256_fmsub_ps(x, c, _mm256_mul_ps(y, s)));
      _mm256_storeu_ps(rotated + half + at, _mm256_fmadd_ps(y, c, _mm256_mul_ps(x, s)));
    }
}

INLINE void narrow(const float *values, size_t size, uint16_t *halves) {
  const __m256 most = _mm256_set1_ps(65504), lowest = _mm256_set1_ps(-65504);
  for (size_t at = 0; at < size; at += 8) {
    __m256 finite = _mm256_min_ps(_mm256_max_ps(_mm256_loadu_ps(values + at), lowest), most);
    _mm_storeu_si128((__m128i *)(halves + at), _mm256_cvtps_ph(finite, _MM_FROUND_TO_NEAREST_INT));
  }
}

static void cache_token(void *shared, size_t token) {
  const Attention *a = shared;
  size_t slot = a->places[token][0], position = a->places[token][1];
  const float *keys = a->packed + token * a->width + a->layer.heads * a->size, *values = keys + a->kv_heads * a->size;
  for (size_t head = 0; head < a->kv_heads; head++) {
    float key[MOST_SIZE];
    rotate(a, keys + head * a->size, position, key);
    narrow(key, a->size, cache_of(a, slot, 0, head) + position * a->size);
    narrow(values + head * a->size, a->size, cache_of(a, slot, 1, head) + position * a->size);
  }
}

/* e to the x, for x up to 0: a power of two, times the Taylor series of what is left. */
INLINE __m256 exponential(__m256 x) {
  __m256 counts = _mm256_cmp_ps(x, _mm256_set1_ps(-60), _CMP_GT_OQ); /* Less would only make slow, denormal sums. */
  __m256 twos = _mm256_round_ps(_mm256_mul_ps(x, _mm256_set1_ps(M_LOG2E)), _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
  __m256 rest = _mm256_fnmadd_ps(twos, _mm256_set1_ps(M_LN2), x), series = _mm256_set1_ps(1);
  UNROLLED for (int n = 6; n > 0; n--)
    series = _mm256_fmadd_ps(_mm256_mul_ps(rest, _mm256_set1_ps(1.0f / n)), series, _mm256_set1_ps(1));
  __m256i power = _mm256_slli_epi32(_mm256_add_epi32(_mm256_cvtps_epi32(twos), _mm256_set1_epi32(127)), 23);
  return _mm256_and_ps(counts, _mm256_mul_ps(series, _mm256_castsi256_ps(power)));
}

/* Scores become weights, whose sum is returned. There is room for 8 more. */
static float weigh(float *scores, size_t count, float cap) {
  for (size_t at = 0; cap && at < count; at++) scores[at] = cap * tanhf(scores[at] / cap);
  __m256 most = _mm256_set1_ps(-INFINITY), sums = _mm256_setzero_ps();
  _mm256_storeu_ps(scores + count, most);
  for (size_t at = 0; at < count; at += 8) most = _mm256_max_ps(most, _mm256_loadu_ps(scores + at));
  most = _mm256_set1_ps(largest_of(most));
  for (size_t at = 0; at < count; at += 8) {
    __m256 weights = exponential(_mm256_sub_ps(_mm256_loadu_ps(scores + at), most));
    _mm256_storeu_ps(scores + at, weights);
    sums = _mm256_add_ps(sums, weights);
  }
  sums = _mm256_hadd_ps(sums, sums);
  sums = _mm256_hadd_ps(sums, sums);
  return sums[0] + sums[4];
}

/* scores [rows, stride] of the queries against `count` keys, eight scores at a time. */
INLINE void score(int rows, float (*queries)[MOST_SIZE], const uint16_t *keys, size_t count, size_t size, float *scores, size_t stride) {
  const int across = 8 / rows;
  for (size_t first = 0; first < count; first += across) {
    __m256 sums[8] = {0};
    for (size_t at = 0; at < across * size; at += 32) __builtin_prefetch(keys + (first + 16) * size + at);
    for (size_t at = 0; at < size; at += 8)
      UNROLLED for (int n = 0; n < across; n++) {
        __m256 key = widened(keys + least(first + n, count - 1) * size + at);
        UNROLLED for (int row = 0; row < rows; row++)
          sums[row * across + n] = _mm256_fmadd_ps(key, _mm256_loadu_ps(queries[row] + at), sums[row * across + n]);
      }
    __m256 low = _mm256_hadd_ps(_mm256_hadd_ps(sums[0], sums[1]), _mm256_hadd_ps(sums[2], sums[3]));
    __m256 high = _mm256_hadd_ps(_mm256_hadd_ps(sums[4], sums[5]), _mm256_hadd_ps(sums[6], sums[7]));
    float found[8];
    _mm256_storeu_ps(found, _mm256_add_ps(_mm256_permute2f128_ps(low, high, 0x20), _mm256_permute2f128_ps(low, high, 0x31)));
    UNROLLED for (int row = 0; row < rows; row++) memcpy(scores + row * stride + first, found + row * across, across * sizeof(float));
  }
}

/* Add the values to `mixed`, each by its weight. */
INLINE void mix(int rows, const float *weights, size_t stride, const uint16_t *values, size_t count, size_t size, float (*mixed)[MOST_SIZE]) {
  for (size_t first = 0; first < count; first += RUN)
    for (size_t at = 0; at < size; at += 16) {
      __m256 sums[QUERIES][2];
      UNROLLED for (int n = 0; n < 2 * rows; n++) sums[n / 2][n % 2] = _mm256_loadu_ps(mixed[n / 2] + at + 8 * (n % 2));
      for (size_t position = first; position < least(count, first + RUN); position++) {
        __builtin_prefetch(values + (first + RUN) * size + at * RUN + 16 * (position - first));
        __m256 value[2] = {widened(values + position * size + at), widened(values + position * size + at + 8)};
        UNROLLED for (int n = 0; n < 2 * rows; n++)
          sums[n / 2][n % 2] = _mm256_fmadd_ps(value[n % 2], _mm256_set1_ps(weights[n / 2 * stride + position]), sums[n / 2][n % 2]);
      }
      UNROLLED for (int n = 0; n < 2 * rows; n++) _mm256_storeu_ps(mixed[n / 2] + at + 8 * (n % 2), sums[n / 2][n % 2]);
    }
}

/* `rows` is the bundle's count, or more: its last query is then done again. */
INLINE void attend(int rows, Attention *a, const Bundle *bundle, size_t kv_head) {
  size_t size = a->size, group = a->layer.heads / a->kv_heads, starts[QUERIES], stops[QUERIES], start = SIZE_MAX, stop = 0;
  float queries[QUERIES][MOST_SIZE], mixed[QUERIES][MOST_SIZE], sums[QUERIES], *outs[QUERIES];
  for (int row = 0; row < rows; row++) {
    size_t query = bundle->queries[least(row, bundle->count - 1)], token = a->asking[query / group];
    size_t head = kv_head * group + query % group, position = a->places[token][1];
    rotate(a, a->packed + token * a->width + head * size, position, queries[row]);
    for (size_t at = 0; at < size; at++) queries[row][at] *= a->layer.scale, mixed[row][at] = 0;
    outs[row] = a->out + (query / group * a->layer.heads + head) * size;
    stops[row] = position + 1;
    starts[row] = stops[row] - least(stops[row], a->layer.window);
    start = least(start, starts[row]);
    stop = stops[row] > stop ? stops[row] : stop;
  }
  size_t count = stop - start, stride = count + 16;
  float *scores = malloc(rows * stride * sizeof(float));
  if (!scores) {
    a->starved = 1;
    return;
  }
  score(rows, queries, cache_of(a, bundle->slot, 0, kv_head) + start * size, count, size, scores, stride);
  for (int row = 0; row < rows; row++) {
    float *own = scores + row * stride;
    sums[row] = weigh(own + starts[row] - start, stops[row] - starts[row], a->layer.cap);
    memset(own, 0, (starts[row] - start) * sizeof(float));
    memset(own + stops[row] - start, 0, (stop - stops[row]) * sizeof(float));
  }
  mix(rows, scores, stride, cache_of(a, bundle->slot, 1, kv_head) + start * size, count, size, mixed);
  for (int row = 0; row < rows; row++)
    for (size_t at = 0; at < size; at++) outs[row][at] = mixed[row][at] / sums[row];
  free(scores);
}

static void attend_bundle(void *shared, size_t task) {
  Attention *a = shared;
  const Bundle *bundle = a->bundles + task % a->bundle_count;
  size_t kv_head = task / a->bundle_count;
  if (bundle->count == 1) attend(1, a, bundle, kv_head);
  else if (bundle->count == 2) attend(2, a, bundle, kv_head);
  else attend(QUERIES, a, bundle, kv_head);
}

static int fits(const Attention *a, const Tensor *given) {
  size_t tokens = given[0].shape[0], rotated = given[3].shape[0];
  int fit = a->size && a->size % 16 == 0 && a->size <= MOST_SIZE && a->kv_heads && a->layer.heads % a->kv_heads == 0 &&
            a->width == (a->layer.heads + 2 * a->kv_heads) * a->size && (size_t)given[1].shape[0] == tokens;
  for (const Tensor *cache = a->caches; cache < a->caches + SLOTS; cache++)
    fit &= cache->shape[0] > 2 * a->layer.layer + 1 && (size_t)cache->shape[1] == a->kv_heads && (size_t)cache->shape[3] == a->size;
  for (size_t token = 0; fit && token < tokens; token++) {
    size_t slot = a->places[token][0], position = a->places[token][1];
    fit = slot < SLOTS && position < (size_t)a->caches[slot].shape[2] && (!rotated || position < rotated);
  }
  for (int64_t n = 0; n < given[2].shape[0]; n++) fit &= (size_t)a->asking[n] < tokens;
  return fit;
}

static Status compute_attention(const Layer *layer, void *context) {
  Tensor given[5 + SLOTS];
  TRY(read_inputs(context, 5 + SLOTS, given));
  Attention a = {*layer, given[0].data, given[3].shape[0] ? given[3].data : NULL, given[4].data, given[1].data, given[2].data,
                 given + 5, .kv_heads = given[5].shape[1], .size = given[5].shape[3], .width = given[0].shape[1]};
  if (!fits(&a, given)) REFUSE("the tokens do not fit the caches");
  size_t group = layer->heads / a.kv_heads, queries = given[2].shape[0] * group;
  TRY(make_output(context, (int64_t[]){given[2].shape[0], layer->heads * a.size}, 2, &a.out));
  if (!(a.bundles = malloc((queries / QUERIES + SLOTS) * sizeof(Bundle)))) REFUSE("out of memory");
  for (size_t slot = 0; slot < SLOTS; slot++) {
    Bundle *open = NULL;
    for (size_t query = 0; query < queries; query++) {
      if ((size_t)a.places[a.asking[query / group]][0] != slot) continue;
      if (!open || open->count == QUERIES) *(open = a.bundles + a.bundle_count++) = (Bundle){slot};
      open->queries[open->count++] = query;
    }
  }
  Status failure = in_parallel(context, cache_token, given[0].shape[0], &a);
  if (!failure) failure = in_parallel(context, attend_bundle, a.kv_heads * a.bundle_count, &a);
  free(a.bundles);
  if (!failure && a.starved) REFUSE("out of memory");
  return failure;
}

static Status create_attention(const void *op, const void *table, const void *node, Layer **made) {
  Layer *layer = *made = malloc(sizeof *layer);
  if (!layer) REFUSE("out of memory");
  TRY(read_int(node, "layer", &layer->layer));
  TRY(read_int(node, "heads", &layer->heads));
  TRY(read_int(node, "window", &layer->window));
  TRY(read_float(node, "scale", &layer->scale));
  return read_float(node, "cap", &layer->cap);
}

static const Operator cached_attention = OPERATOR("CachedAttention", create_attention, compute_attention, FLOAT, INT64, INT64,
                                                  FLOAT, FLOAT, FLOAT16, FLOAT16, FLOAT16, FLOAT16);
