#version 450
// A matrix times many lines, bound by arithmetic. Half of the 256 threads decode a unit of each of
// 128 rows into shared memory while the others fetch 64 lines; then each sums 8 rows by 4 lines.
#include "common.glsl"
#include "panels.glsl"

const uint BLOCK_LINES = 64;

shared vec4 panel[8][PANEL_ROWS];
shared vec4 block[8][BLOCK_LINES + 1];

void multiply_block(uint first, uint line_count) {
  const uint across = THREAD % 16, along = THREAD / 16, fetcher = THREAD % PANEL_ROWS;
  const uint64_t tile = panel_tile(fetcher);
  uint fetched[4];
  vec4 sums[8];
  [[unroll]] for (uint j = 0; j < 4; ++j) {
    fetched[j] = own_line(min(first + fetcher / 8 + 16 * j, line_count - 1));
  }
  [[unroll]] for (uint i = 0; i < 8; ++i) sums[i] = vec4(0);

  for (uint unit = 0; unit < UNITS; ++unit) {
    if (THREAD < PANEL_ROWS) {
      vec4 weights[8];
      decode_unit(fetch_unit(tile, fetcher % TILE_ROWS, unit), unit, weights);
      [[unroll]] for (uint quad = 0; quad < 8; ++quad) panel[quad][fetcher] = weights[quad];
    } else {
      [[unroll]] for (uint j = 0; j < 4; ++j) {
        block[fetcher % 8][fetcher / 8 + 16 * j] = input_quad(fetched[j], 8 * unit + fetcher % 8);
      }
    }
    barrier();
    for (uint quad = 0; quad < 8 && first + along < line_count; ++quad) {
      vec4 inputs[4];
      [[unroll]] for (uint j = 0; j < 4; ++j) inputs[j] = block[quad][along + 16 * j];
      [[unroll]] for (uint i = 0; i < 8; ++i) {
        const vec4 weights = panel[quad][across + 16 * i];
        [[unroll]] for (uint j = 0; j < 4; ++j) {
          sums[i][j] = add_products(weights, inputs[j], sums[i][j]);
        }
      }
    }
    barrier();
  }

  for (uint j = 0; j < 4 && first + along + 16 * j < line_count; ++j) {
    const uint line = own_line(first + along + 16 * j);
    [[unroll]] for (uint i = 0; i < 8; ++i) {
      const uint row = own_first_row() + across + 16 * i;
      if (row < ROWS) store_result(own_expert(), line, row, sums[i][j]);
    }
  }
}

void main() {
  if (group_index() >= group_count) return;
  prepare_codebook();
  const uint line_count = own_line_count();
  for (uint first = own_block() * BLOCK_LINES; first < line_count;
       first += BLOCKS_AT_ONCE * BLOCK_LINES) {
    multiply_block(first, line_count);
  }
}
