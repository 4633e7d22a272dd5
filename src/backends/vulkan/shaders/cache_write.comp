#version 450
// Encodes each token's row into its page. A thread takes four values.
#include "common.glsl"
#include "cache_rows.glsl"

const uint QUADS = (CACHE_SIZE + 3) / 4;

void write_codes(uint64_t page, uint first, uint source, uint quad, vec4 values) {
  float extreme = 0;
  for (uint i = 0; i < 32; ++i) {
    const float value = Floats(buffers[1]).at[source * CACHE_SIZE + quad / 8 * 32 + i];
    if (abs(value) > abs(extreme)) extreme = value;
  }
  const uint scale_bits = to_f16(CACHE_TYPE == Q8_0 ? abs(extreme) / 127 : extreme / -8);
  const float scale = unpackHalf2x16(scale_bits).x;
  const vec4 levels = roundEven(values * (scale == 0 ? 0 : 1 / scale));
  if (quad % 8 == 0) Shorts(page).at[scale_index(CACHE, first)] = uint16_t(scale_bits);
  if (CACHE_TYPE == Q8_0) {
    const ivec4 codes = (ivec4(clamp(levels, -127, 127)) & 255) << ivec4(0, 8, 16, 24);
    Ints(page).at[first / 4] = codes.x | codes.y | codes.z | codes.w;
  } else {
    const uvec4 codes = uvec4(clamp(levels + 8, 0, 15)) << uvec4(0, 4, 8, 12);
    Shorts(page).at[first / 4] = uint16_t(codes.x | codes.y | codes.z | codes.w);
  }
}

void main() {
  if (item_index() >= counts[0]) return;
  const uint source = item_index() / QUADS, quad = item_index() % QUADS;
  const vec4 values = load_quad(buffers[1], CACHE_SIZE, source, quad);
  uint64_t page;
  uint line;
  if (!find_cache_line(buffers[2], source, page, line)) return;
  if (CACHE_TYPE == Q8_0 || CACHE_TYPE == Q4_0) {
    write_codes(page, line * CACHE_SIZE + 4 * quad, source, quad, values);
  } else {
    write_floats(page, line, quad, values);
  }
}
