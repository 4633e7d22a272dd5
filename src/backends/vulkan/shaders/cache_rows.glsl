// Where a token's row goes in a cache, and how floats are written there.
#include "batch.glsl"
#include "cache.glsl"

// Drivers may truncate when they pack, so the rounding is done first.
uint rounded_bits(float value, uint dropped) {
  const uint bits = floatBitsToUint(value);
  return (bits + (1u << dropped - 1) - 1 + (bits >> dropped & 1)) >> dropped << dropped;
}

uint to_f16(float value) { return packHalf2x16(vec2(uintBitsToFloat(rounded_bits(value, 13)), 0)); }

// `source` counts the heads of all tokens. False for a token that ends no row of the cache.
bool find_cache_line(uint64_t pages, uint source, out uint64_t page, out uint line) {
  const uint token = source / CACHE_HEADS, stride = PAGE_TOKENS / CACHE_ROWS;
  const Sequence owner = sequence_of(token);
  const uint position = uint(position_of(owner, token));
  page = page_address(CACHE, pages, owner, int(position) / PAGE_TOKENS);
  line = source % CACHE_HEADS * CACHE_ROWS + position % PAGE_TOKENS / stride;
  return (position + 1) % stride == 0;
}

void write_floats(uint64_t page, uint line, uint quad, vec4 values) {
  if (CACHE_TYPE == F32) {
    store_quad(page, CACHE_SIZE, line, quad, values);
    return;
  }
  const uint first = line * CACHE_SIZE + 4 * quad;
  uvec4 bits;
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    bits[i] = CACHE_TYPE == F16 ? to_f16(values[i]) : rounded_bits(values[i], 16) >> 16;
    if (CACHE_SIZE % 4 != 0 && 4 * quad + i < CACHE_SIZE) {
      Shorts(page).at[first + i] = uint16_t(bits[i]);
    }
  }
  if (CACHE_SIZE % 4 == 0) WordPairs(page).at[first / 4] = bits.xz | bits.yw << 16;
}
