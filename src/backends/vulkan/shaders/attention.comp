#version 450
// Fused attention, a page at a time with a running softmax. A group's queries are some heads of
// some tokens that read one cache head, so a page is fetched once for all of them. With few tokens
// the pages are dealt out to several groups, whatever the length of the context.
#include "common.glsl"
#include "attention.glsl"
#include "batch.glsl"
#include "cache.glsl"

const uint CAUSAL = 0, BIDIRECTIONAL = 1, CROSS = 2;
SHAPE(4) uint MODE = 0;
SHAPE(5) float SCALE = 1;
SHAPE(6) int WINDOW = 0;
SHAPE(7) float SOFT_CAP = 0;
SHAPE(8) bool HAS_SLOPES = false;
SHAPE(9) int BIAS_EXTENT = 0;
SHAPE(10) int BIAS_ORIGIN = 0;
SHAPE(11) uint BIAS_STRIDE = 0;
SHAPE(12) uint OWN_HEADS = 1;
SHAPE(13) uint OWN_TOKENS = 1;
SHAPE(14) uint OWN_QUADS = 1;  // Of the values; a power of two.

SHAPE(38) uint VALUES_TYPE = 0;
SHAPE(39) uint VALUES_HEADS = 1;
SHAPE(40) uint VALUES_SIZE = 1;
SHAPE(41) uint VALUES_ROWS = 1;
SHAPE(42) uint VALUES_PAGE_BYTES = 1;
SHAPE(43) uint VALUES_POOL = 0;
#define VALUES \
  Cache(VALUES_TYPE, VALUES_HEADS, VALUES_SIZE, VALUES_ROWS, VALUES_PAGE_BYTES, VALUES_POOL)

const uint SHARING = HEADS / CACHE_HEADS;
const uint HEAD_BLOCKS = (SHARING + OWN_HEADS - 1) / OWN_HEADS;
const uint VALUE_BLOCKS = (VALUE_QUADS + OWN_QUADS - 1) / OWN_QUADS;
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

uint cache_head, first_head, first_token, own_quad;
vec4 sums[SUMS_EACH];
float totals[SUMS_EACH];

uint token_of(uint query) { return first_token + query / OWN_HEADS; }
uint head_of(uint query) { return cache_head * SHARING + first_head + query % OWN_HEADS; }

bool exists(uint query) {
  return query < OWN_HEADS * OWN_TOKENS && token_of(query) < TOKEN_COUNT &&
         first_head + query % OWN_HEADS < SHARING;
}

float adjusted_score(float product, Sequence owner, uint query, int key) {
  const uint token = token_of(query), head = head_of(query);
  const int apart = position_of(owner, token) - key;
  if (!exists(query) || token - uint(owner.first_token) >= uint(owner.count) ||
      (MODE == CAUSAL && apart < 0) || (WINDOW != 0 && abs(apart) >= WINDOW)) {
    return MINUS_INFINITY;
  }
  float score = SCALE * product;
  if (SOFT_CAP != 0) score = SOFT_CAP * (1 - 2 / (1 + exp(min(2 * score / SOFT_CAP, 80))));
  if (HAS_SLOPES) score -= Floats(buffers[7]).at[head] * float(abs(apart));
  if (BIAS_EXTENT != 0) {
    const int place = int(head) * BIAS_EXTENT + clamp(apart + BIAS_ORIGIN, 0, BIAS_EXTENT - 1);
    score += Floats(buffers[8]).at[token * BIAS_STRIDE + uint(place)];
  }
  return score;
}

// Rows outside [begin, end) may never have been written, and are not read.
void score_page(Sequence owner, int page, uint begin, uint end) {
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
    const float score = adjusted_score(products[i], owner, first + i, page * 64 + int(row));
    scores[(first + i) * 65 + row] = row >= begin && row < end ? score : MINUS_INFINITY;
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

void add_values(Sequence owner, int page, uint begin, uint end) {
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
      // An overflow in one sequence must not reach another's token.
      if (OWN_TOKENS == 1 || weight != 0) sums[i] = fma(value, vec4(weight), sums[i]);
    }
  }
}

void attend(Sequence owner, uint split, int first_position, int last_position) {
  const int begin = WINDOW == 0 ? 0 : max(first_position - WINDOW + 1, 0);
  int end = MODE == CAUSAL  ? last_position + 1
            : MODE == CROSS ? owner.source_length
                            : owner.position + owner.count;
  if (WINDOW != 0) end = min(end - last_position, WINDOW) + last_position;
  for (int page = begin / 64 + int(split); page * 64 < end && begin < end; page += int(SPLITS)) {
    const uint from = uint(max(begin - page * 64, 0)), to = uint(min(end - page * 64, 64));
    score_page(owner, page, from, to);
    barrier();
    weigh_scores();
    barrier();
    add_values(owner, page, from, to);
    barrier();
  }
}

void store_sums(uint split) {
  [[unroll]] for (uint i = 0; i < SUMS_EACH; ++i) {
    const uint query = THREAD / OWN_QUADS * SUMS_EACH + i;
    if (!exists(query) || own_quad >= VALUE_QUADS) continue;
    const uint line = token_of(query) * HEADS + head_of(query), at = partial_index(line, split);
    if (SPLITS == 1) {
      store_attended(line, own_quad, sums[i], highest[query], totals[i]);
    } else {
      PARTIALS.at[at + own_quad] = sums[i];
      if (own_quad == 0) PARTIALS.at[at + VALUE_QUADS] = vec4(highest[query], totals[i], 0, 0);
    }
  }
}

uint take_digit(inout uint number, uint base) {
  const uint digit = number % base;
  number /= base;
  return digit;
}

void main() {
  if (group_index() >= group_count) return;
  // The last tokens have the most keys, and start first.
  uint place = group_count - 1 - group_index();
  const uint split = take_digit(place, SPLITS);
  own_quad = take_digit(place, VALUE_BLOCKS) * OWN_QUADS + THREAD % OWN_QUADS;
  first_head = take_digit(place, HEAD_BLOCKS) * OWN_HEADS;
  cache_head = take_digit(place, CACHE_HEADS);
  first_token = place * OWN_TOKENS;

  for (uint i = THREAD; i < QUERIES * KEY_QUADS; i += THREADS) {
    const uint query = i / KEY_QUADS, line = token_of(query) * HEADS + head_of(query);
    queries[i] = exists(query) ? load_quad(buffers[4], CACHE_SIZE, line, i % KEY_QUADS) : vec4(0);
  }
  if (THREAD < QUERIES) highest[THREAD] = NO_SCORE;
  [[unroll]] for (uint i = 0; i < SUMS_EACH; ++i) {
    sums[i] = vec4(0);
    totals[i] = 0;
  }
  barrier();

  const uint end_token = min(first_token + OWN_TOKENS, TOKEN_COUNT);
  for (uint token = first_token; token < end_token;) {
    const Sequence owner = sequence_of(token);
    const uint next = min(uint(owner.first_token + owner.count), end_token);
    attend(owner, split, position_of(owner, token), position_of(owner, next - 1));
    token = next;
  }
  store_sums(split);
}
