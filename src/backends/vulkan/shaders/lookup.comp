#version 450
// Rows of a packed matrix, or ready-made embeddings. A thread decodes one unit.
#include "common.glsl"
#include "matrix.glsl"

void main() {
  prepare_codebook();
  if (item_index() >= counts[0]) return;
  const uint line = item_index() / UNITS, unit = item_index() % UNITS;
  const int64_t id = Integers(buffers[1]).at[line];
  if (is_within(id, ROWS)) {
    vec4 values[8];
    const uint64_t tile = tile_address(buffers[0], 0, uint(id) / TILE_ROWS);
    decode_unit(fetch_unit(tile, uint(id) % TILE_ROWS, unit), unit, values);
    for (uint i = 0; i < 8; ++i) store_quad(buffers[2], COLUMNS, line, 8 * unit + i, values[i]);
    return;
  }
  const bool is_supplied = is_within(-1 - id, counts[1]);
  for (uint column = 32 * unit; column < min(32 * unit + 32, COLUMNS); ++column) {
    Floats(buffers[2]).at[line * COLUMNS + column] =
        is_supplied ? Floats(buffers[3]).at[uint(-1 - id) * COLUMNS + column] : 0;
  }
}
