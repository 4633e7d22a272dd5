// What the shaders that score keys share. A group's queries are some heads of some tokens of one
// sequence that read one cache head, so a key is fetched once for all of them. With few tokens the
// keys are dealt out to several groups, whatever the length of the context.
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
SHAPE(14) uint OWN_QUADS = 1;  // Of the values.

SHAPE(39) uint VALUES_TYPE = 0;
SHAPE(40) uint VALUES_HEADS = 1;
SHAPE(41) uint VALUES_SIZE = 1;
SHAPE(42) uint VALUES_ROWS = 1;
SHAPE(43) uint VALUES_PAGE_BYTES = 1;
SHAPE(44) uint VALUES_POOL = 0;
SHAPE(45) uint VALUES_PIECE_PAGES = 0;
#define VALUES                                                                               \
  Cache(VALUES_TYPE, VALUES_HEADS, VALUES_SIZE, VALUES_ROWS, VALUES_PAGE_BYTES, VALUES_POOL, \
        VALUES_PIECE_PAGES)

#define GROUP_COUNT counts[1]
#define SEQUENCE_COUNT counts[2]

const uint SHARING = HEADS / CACHE_HEADS;
const uint HEAD_BLOCKS = (SHARING + OWN_HEADS - 1) / OWN_HEADS;
const uint VALUE_BLOCKS = (VALUE_QUADS + OWN_QUADS - 1) / OWN_QUADS;

Sequence owner;
uint own_split, first_quad, first_head, cache_head, first_token, end_token;

uint take_digit(inout uint number, uint base) {
  const uint digit = number % base;
  number /= base;
  return digit;
}

// Blocks of tokens are numbered with a gap after each sequence, so that none lies in two.
uint first_block_of(uint sequence) {
  return uint(sequence_at(sequence).first_token) / OWN_TOKENS + sequence;
}

// False for a group that falls into a gap.
bool find_own_queries() {
  // The last tokens have the most keys, and start first.
  uint place = GROUP_COUNT - 1 - group_index();
  own_split = take_digit(place, SPLITS);
  first_quad = take_digit(place, VALUE_BLOCKS) * OWN_QUADS;
  first_head = take_digit(place, HEAD_BLOCKS) * OWN_HEADS;
  cache_head = take_digit(place, CACHE_HEADS);
  if (OWN_TOKENS == 1) {
    owner = sequence_of(place);
    first_token = place;
  } else {
    uint low = 0;
    for (uint high = SEQUENCE_COUNT; high - low > 1;) {
      const uint middle = (low + high) / 2;
      if (first_block_of(middle) <= place) low = middle;
      else high = middle;
    }
    owner = sequence_at(low);
    first_token = uint(owner.first_token) + (place - first_block_of(low)) * OWN_TOKENS;
  }
  end_token = min(first_token + OWN_TOKENS, uint(owner.first_token + owner.count));
  return first_token < end_token;
}

uint token_of(uint query) { return first_token + query / OWN_HEADS; }
uint head_of(uint query) { return cache_head * SHARING + first_head + query % OWN_HEADS; }
uint line_of(uint query) { return token_of(query) * HEADS + head_of(query); }

bool exists(uint query) {
  return token_of(query) < end_token && first_head + query % OWN_HEADS < SHARING;
}

// The first key that a token sees, and the one after its last.
ivec2 keys_seen_by(uint token) {
  const int position = position_of(owner, token);
  const int end = MODE == CAUSAL  ? position + 1
                  : MODE == CROSS ? owner.source_length
                                  : owner.position + owner.count;
  if (WINDOW == 0) return ivec2(0, end);
  return ivec2(max(position - WINDOW + 1, 0), min(end - position, WINDOW) + position);
}

// Rows outside these may never have been written, and are not read.
ivec2 keys_of_group() { return ivec2(keys_seen_by(first_token).x, keys_seen_by(end_token - 1).y); }

// For a query that exists.
float adjusted_score(float product, uint query, int key) {
  const uint token = token_of(query), head = head_of(query);
  const int apart = position_of(owner, token) - key;
  float score = SCALE * product;
  if (SOFT_CAP != 0) score = SOFT_CAP * (1 - 2 / (1 + exp(min(2 * score / SOFT_CAP, 80))));
  if (HAS_SLOPES) score -= Floats(buffers[7]).at[head] * float(abs(apart));
  if (BIAS_EXTENT != 0) {
    const int place = int(head) * BIAS_EXTENT + clamp(apart + BIAS_ORIGIN, 0, BIAS_EXTENT - 1);
    score += Floats(buffers[8]).at[token * BIAS_STRIDE + uint(place)];
  }
  return score;
}

void store_sums(uint query, uint quad, vec4 sums, float highest, float total) {
  if (!exists(query) || quad >= VALUE_QUADS) return;
  if (SPLITS == 1) {
    store_attended(line_of(query), quad, sums, highest, total);
    return;
  }
  const uint at = partial_index(line_of(query), own_split);
  PARTIALS.at[at + quad] = sums;
  if (quad == 0) PARTIALS.at[at + VALUE_QUADS] = vec4(highest, total, 0, 0);
}
