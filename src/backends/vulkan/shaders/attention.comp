#version 450
// Fused attention in 32-bit floats, a page at a time with a running softmax. OWN_QUADS is a power
// of two.
#include "common.glsl"
#include "scores.glsl"

const uint KEY_QUADS = (CACHE_SIZE + 3) / 4;
const uint SCORERS = THREADS / 64;  // For each key.
const uint SCORES_EACH = (OWN_HEADS * OWN_TOKENS + SCORERS - 1) / SCORERS;
const uint QUERIES = SCORES_EACH * SCORERS;
const uint SUMMERS = THREADS / OWN_QUADS;  // For each quad of the values.
const uint SUMS_EACH = (QUERIES + SUMMERS - 1) / SUMMERS;

shared vec4 queries[QUERIES * KEY_QUADS];
shared float scores[QUERIES * 65];  // The odd stride spreads a key's scores over the banks.
shared float highest[QUERIES];
shared float kept[QUERIES];

uint own_quad;
vec4 sums[SUMS_EACH];
float totals[SUMS_EACH];

void score_page(int page, uint begin, uint end) {
  const uint row = THREAD % 64, first = THREAD / 64 * SCORES_EACH;
  const uint64_t keys = page_address(CACHE, buffers[5], owner, page);
  const uint line = cache_head * 64 + clamp(row, begin, end - 1);
  float products[SCORES_EACH];
  [[unroll]] for (uint i = 0; i < SCORES_EACH; ++i) products[i] = 0;
  for (uint quad = 0; quad < KEY_QUADS; ++quad) {
    const vec4 key = cache_quad(CACHE, keys, line, quad);
    [[unroll]] for (uint i = 0; i < SCORES_EACH; ++i) {
      products[i] = add_products(key, queries[(first + i) * KEY_QUADS + quad], products[i]);
    }
  }
  [[unroll]] for (uint i = 0; i < SCORES_EACH; ++i) {
    const uint query = first + i;
    const int key = page * 64 + int(row);
    const ivec2 seen = keys_seen_by(token_of(query));
    const bool is_seen = exists(query) && key >= seen.x && key < seen.y;
    scores[query * 65 + row] = is_seen ? adjusted_score(products[i], query, key) : MINUS_INFINITY;
  }
}

void weigh_scores() {
  if (THREAD < QUERIES) {
    float higher = highest[THREAD];
    for (uint row = 0; row < 64; ++row) higher = max(higher, scores[THREAD * 65 + row]);
    kept[THREAD] = exp(highest[THREAD] - higher);
    highest[THREAD] = higher;
  }
  barrier();
  [[unroll]] for (uint i = 0; i < SCORES_EACH; ++i) {
    const uint query = THREAD / 64 * SCORES_EACH + i, at = query * 65 + THREAD % 64;
    scores[at] = exp(scores[at] - highest[query]);
  }
}

void add_values(int page, uint begin, uint end) {
  const uint first = THREAD / OWN_QUADS * SUMS_EACH;
  if (first >= QUERIES || own_quad >= VALUE_QUADS) return;
  const uint64_t values = page_address(VALUES, buffers[6], owner, page);
  [[unroll]] for (uint i = 0; i < SUMS_EACH; ++i) {
    sums[i] *= kept[min(first + i, QUERIES - 1)];
    totals[i] *= kept[min(first + i, QUERIES - 1)];
  }
  for (uint row = begin; row < end; ++row) {
    const vec4 value = cache_quad(VALUES, values, cache_head * 64 + row, own_quad);
    [[unroll]] for (uint i = 0; i < SUMS_EACH; ++i) {
      const float weight = scores[min(first + i, QUERIES - 1) * 65 + row];
      totals[i] += weight;
      sums[i] = fma(value, vec4(weight), sums[i]);
    }
  }
}

void main() {
  if (!find_own_queries()) return;
  own_quad = first_quad + THREAD % OWN_QUADS;
  for (uint i = THREAD; i < QUERIES * KEY_QUADS; i += THREADS) {
    const uint query = i / KEY_QUADS, line = line_of(query);
    queries[i] = exists(query) ? load_quad(buffers[4], CACHE_SIZE, line, i % KEY_QUADS) : vec4(0);
  }
  if (THREAD < QUERIES) highest[THREAD] = NO_SCORE;
  [[unroll]] for (uint i = 0; i < SUMS_EACH; ++i) {
    sums[i] = vec4(0);
    totals[i] = 0;
  }
  barrier();

  const int begin = keys_of_group().x, end = keys_of_group().y;
  for (int page = begin / 64 + int(own_split); page * 64 < end && begin < end;
       page += int(SPLITS)) {
    const uint from = uint(max(begin - page * 64, 0)), to = uint(min(end - page * 64, 64));
    score_page(page, from, to);
    barrier();
    weigh_scores();
    barrier();
    add_values(page, from, to);
    barrier();
  }
  [[unroll]] for (uint i = 0; i < SUMS_EACH; ++i) {
    const uint query = THREAD / OWN_QUADS * SUMS_EACH + i;
    store_sums(query, own_quad, sums[i], highest[min(query, QUERIES - 1)], totals[i]);
  }
}
