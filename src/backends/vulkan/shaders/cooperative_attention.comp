#version 450
// Fused attention on cooperative matrices. In each round the threads put 32 keys and their values
// into shared memory as F16, and fetch the next while each subgroup scores M queries. The scores go
// through its tray to its lanes, which keep the running softmax. OWN_QUADS is a multiple of 8.
#define WHOLE_SUBGROUPS
#extension GL_KHR_shader_subgroup_vote : require
#include "common.glsl"
#include "cooperative.glsl"
#include "scores.glsl"

const uint KEYS = 32;
const uint KEY_OCTETS = (CACHE_SIZE + 15) / 16 * 2;
const uint VALUE_OCTETS = OWN_QUADS / 2;
const uint KEY_STRIDE = KEY_OCTETS + 1, VALUE_STRIDE = VALUE_OCTETS + 1;
const uint KEY_FETCHES = (KEYS * KEY_OCTETS + THREADS - 1) / THREADS;
const uint VALUE_FETCHES = (KEYS * VALUE_OCTETS + THREADS - 1) / THREADS;
const uint KEY_STEPS = 8 * KEY_OCTETS / K, VALUE_STEPS = 4 * OWN_QUADS / N;
const uint PARTS = LANES / M;  // Lanes that share a query.
const uint OWN_KEY_QUADS = KEYS / 4 / PARTS;
const uint QUERY_FETCHES = (KEY_OCTETS + PARTS - 1) / PARTS;

// Sums are rescaled only when a score passes the reference by this much. F16 holds e^8.
const float SLACK = 8;

shared uvec4 keys[KEYS * KEY_STRIDE];
shared uvec4 values[KEYS * VALUE_STRIDE];
shared uvec4 trays[SUBGROUPS * TRAY_QUADS];

Left queries[KEY_STEPS];
Sums sums[VALUE_STEPS];
uvec4 fetched_keys[KEY_FETCHES], fetched_values[VALUE_FETCHES];
float highest = NO_SCORE, total = 0;

#define TRAY (gl_SubgroupID * TRAY_QUADS)
#define OWN_TRAY_ROW (TRAY + LANE % M * TRAY_STRIDE)
#define OWN_QUERY (gl_SubgroupID * M + LANE % M)
#define PART (LANE / M)

uvec4 cache_octet(Cache cache, uint64_t page, uint line, uint octet) {
  if (cache.type == F16 && cache.size % 32 == 0) {
    return WordQuads(page).at[line * (cache.size / 8) + min(octet, cache.size / 8 - 1)];
  }
  uvec4 halves = uvec4(0);
  if (8 * octet < cache.size) halves.xy = pack_halves(cache_quad(cache, page, line, 2 * octet));
  if (8 * octet + 4 < cache.size) {
    halves.zw = pack_halves(cache_quad(cache, page, line, 2 * octet + 1));
  }
  return halves;
}

// A key outside `range` is replaced by one inside, and gets no weight.
void fetch_round(int first, ivec2 range) {
  const uint64_t key_page = page_address(CACHE, buffers[5], owner, first / PAGE_TOKENS);
  const uint64_t value_page = page_address(VALUES, buffers[6], owner, first / PAGE_TOKENS);
  const int last = min(range.y, first + int(KEYS)) - 1;
  [[unroll]] for (uint i = 0; i < KEY_FETCHES; ++i) {
    const uint item = THREAD + i * THREADS;
    const uint row = uint(clamp(first + int(item / KEY_OCTETS), range.x, last)) % 64;
    fetched_keys[i] = cache_octet(CACHE, key_page, cache_head * 64 + row, item % KEY_OCTETS);
  }
  [[unroll]] for (uint i = 0; i < VALUE_FETCHES; ++i) {
    const uint item = THREAD + i * THREADS;
    const uint row = uint(clamp(first + int(item / VALUE_OCTETS), range.x, last)) % 64;
    fetched_values[i] = cache_octet(VALUES, value_page, cache_head * 64 + row,
                                    first_quad / 2 + item % VALUE_OCTETS);
  }
}

void share_round() {
  [[unroll]] for (uint i = 0; i < KEY_FETCHES; ++i) {
    const uint item = THREAD + i * THREADS, key = item / KEY_OCTETS;
    if (KEYS * KEY_OCTETS % THREADS != 0 && key >= KEYS) break;
    keys[key * KEY_STRIDE + item % KEY_OCTETS] = fetched_keys[i];
  }
  [[unroll]] for (uint i = 0; i < VALUE_FETCHES; ++i) {
    const uint item = THREAD + i * THREADS, key = item / VALUE_OCTETS;
    if (KEYS * VALUE_OCTETS % THREADS != 0 && key >= KEYS) break;
    values[key * VALUE_STRIDE + item % VALUE_OCTETS] = fetched_values[i];
  }
}

uvec2 query_quad(uint line, uint quad) {
  return pack_halves(clamp(load_quad(buffers[4], CACHE_SIZE, line, quad), -65504, 65504));
}

// A query that does not exist repeats the first.
void load_queries() {
  const uint line = line_of(exists(OWN_QUERY) ? OWN_QUERY : 0);
  uvec4 octets[QUERY_FETCHES];
  [[unroll]] for (uint i = 0; i < QUERY_FETCHES; ++i) {
    const uint octet = i * PARTS + PART;
    octets[i] = uvec4(query_quad(line, 2 * octet), query_quad(line, 2 * octet + 1));
  }
  [[unroll]] for (uint first = 0; first < KEY_OCTETS; first += 8) {
    [[unroll]] for (uint octet = 0; octet < 8; octet += PARTS) {
      if (first + octet >= KEY_OCTETS) break;
      trays[OWN_TRAY_ROW + octet + PART] = octets[(first + octet) / PARTS];
    }
    subgroupBarrier();
    [[unroll]] for (uint octet = 0; octet < 8; octet += K / 8) {
      if (first + octet >= KEY_OCTETS) break;
      load_rows(queries[(first + octet) * 8 / K], trays, TRAY + octet, TRAY_STRIDE);
    }
    subgroupBarrier();
  }
}

void score_round() {
  Sums scores[KEYS / N];
  [[unroll]] for (uint j = 0; j < KEYS / N; ++j) scores[j] = Sums(0);
  [[unroll]] for (uint i = 0; i < KEY_STEPS; ++i) {
    [[unroll]] for (uint j = 0; j < KEYS / N; ++j) {
      Right some;
      load_columns(some, keys, j * N * KEY_STRIDE + i * K / 8, KEY_STRIDE);
      scores[j] = multiply_add(queries[i], some, scores[j]);
    }
  }
  [[unroll]] for (uint j = 0; j < KEYS / N; ++j) {
    store_rows(scores[j], trays, TRAY + j * N / 4, TRAY_STRIDE);
  }
  subgroupBarrier();
}

// Which lane holds which sum is not known, so the factors are loaded as a matrix of the same kind.
void rescale(float higher) {
  const float kept = exp(highest - higher);
  highest = higher;
  total *= kept;
  for (uint quad = PART; quad < N / 4; quad += PARTS) {
    trays[OWN_TRAY_ROW + quad] = uvec4(floatBitsToUint(kept));
  }
  subgroupBarrier();
  Sums factors;
  load_rows(factors, trays, TRAY, TRAY_STRIDE);
  [[unroll]] for (uint j = 0; j < VALUE_STEPS; ++j) {
    [[unroll]] for (int i = 0; i < factors.length(); ++i) sums[j][i] *= factors[i];
  }
  subgroupBarrier();
}

// Turns the scores in the tray into weights as F16.
void weigh_round(int first, ivec2 seen) {
  const uint query = exists(OWN_QUERY) ? OWN_QUERY : 0;
  const bool sees_all = subgroupAll(seen.x <= first && first + int(KEYS) <= seen.y);
  first += int(4 * OWN_KEY_QUADS * PART);
  vec4 scores[OWN_KEY_QUADS], highs = vec4(NO_SCORE);
  [[unroll]] for (uint i = 0; i < OWN_KEY_QUADS; ++i) {
    scores[i] = uintBitsToFloat(trays[OWN_TRAY_ROW + PART * OWN_KEY_QUADS + i]);
    [[unroll]] for (uint j = 0; j < 4; ++j) {
      scores[i][j] = adjusted_score(scores[i][j], query, first + int(4 * i + j));
    }
  }
  if (!sees_all) {
    [[unroll]] for (uint i = 0; i < 4 * OWN_KEY_QUADS; ++i) {
      const int key = first + int(i);
      if (key < seen.x || key >= seen.y) scores[i / 4][i % 4] = MINUS_INFINITY;
    }
  }
  [[unroll]] for (uint i = 0; i < OWN_KEY_QUADS; ++i) highs = max(highs, scores[i]);
  float high = largest_of(highs);
  [[unroll]] for (uint apart = M; apart < LANES; apart *= 2) {
    high = max(high, subgroupShuffleXor(high, apart));
  }
  subgroupBarrier();
  if (subgroupAny(high > highest + SLACK)) rescale(max(high, highest));
  [[unroll]] for (uint i = 0; i < OWN_KEY_QUADS; i += 2) {
    const vec4 early = exp(scores[i] - highest), late = exp(scores[i + 1] - highest);
    total += dot(early + late, vec4(1));
    trays[OWN_TRAY_ROW + (PART * OWN_KEY_QUADS + i) / 2] =
        uvec4(pack_halves(early), pack_halves(late));
  }
  subgroupBarrier();
}

void add_values() {
  [[unroll]] for (uint key = 0; key < KEYS; key += K) {
    Left weights;
    load_rows(weights, trays, TRAY + key / 8, TRAY_STRIDE);
    [[unroll]] for (uint j = 0; j < VALUE_STEPS; ++j) {
      Right some;
      load_rows(some, values, key * VALUE_STRIDE + j * N / 8, VALUE_STRIDE);
      sums[j] = multiply_add(weights, some, sums[j]);
    }
  }
}

void store_own_sums() {
  [[unroll]] for (uint apart = M; apart < LANES; apart *= 2) {
    total += subgroupShuffleXor(total, apart);
  }
  [[unroll]] for (uint quad = 0; quad < OWN_QUADS; quad += 8) {
    [[unroll]] for (uint j = 0; j < 32 / N; ++j) {
      store_rows(sums[quad * 4 / N + j], trays, TRAY + j * N / 4, TRAY_STRIDE);
    }
    subgroupBarrier();
    [[unroll]] for (uint i = 0; i < 8; i += PARTS) {
      store_sums(OWN_QUERY, first_quad + quad + i + PART,
                 uintBitsToFloat(trays[OWN_TRAY_ROW + i + PART]), highest, total);
    }
    subgroupBarrier();
  }
}

void main() {
  if (!find_own_queries()) return;
  const ivec2 range = keys_of_group();
  const int start = (range.x / int(KEYS) + int(own_split)) * int(KEYS), step = int(SPLITS * KEYS);
  const bool has_keys = start < range.y && range.x < range.y;
  if (SPLITS > 1 && !has_keys) {
    if (PART == 0) store_sums(OWN_QUERY, 0, vec4(0), NO_SCORE, 0);
    return;
  }
  if (has_keys) fetch_round(start, range);
  const bool has_queries = token_of(gl_SubgroupID * M) < end_token;
  if (has_queries) load_queries();
  [[unroll]] for (uint j = 0; j < VALUE_STEPS; ++j) sums[j] = Sums(0);
  const ivec2 seen = keys_seen_by(min(token_of(OWN_QUERY), end_token - 1));

  for (int first = start; has_keys && first < range.y; first += step) {
    share_round();
    if (first + step < range.y) fetch_round(first + step, range);
    barrier();
    if (has_queries) {
      score_round();
      weigh_round(first, seen);
      add_values();
    }
    barrier();
  }
  if (has_queries) store_own_sums();
}
