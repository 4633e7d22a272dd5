#version 450
// A matrix times many lines in 32-bit floats. In each round the 256 threads put a unit of every row
// and line into shared memory, and fetch the next while each sums its quads of rows for every
// sixteenth line.
#include "common.glsl"
#include "panels.glsl"

const uint OWN_QUADS = PANEL_ROWS / 64;
const uint OWN_LINES = BLOCK_LINES / 16;
const uint FETCHES = (BLOCK_LINES + 31) / 32;

shared vec4 panel[8][PANEL_ROWS];
shared vec4 block[8][BLOCK_LINES + 1];

vec4 sums[OWN_QUADS * OWN_LINES];

void multiply_shared(uint quad) {
  vec4 inputs[OWN_LINES];
  [[unroll]] for (uint j = 0; j < OWN_LINES; ++j) inputs[j] = block[quad][THREAD / 16 + 16 * j];
  [[unroll]] for (uint i = 0; i < 4 * OWN_QUADS; ++i) {
    const vec4 weights = panel[quad][THREAD % 16 + 16 * i];
    [[unroll]] for (uint j = 0; j < OWN_LINES; ++j) {
      const uint at = i / 4 * OWN_LINES + j;
      sums[at][i % 4] = add_products(weights, inputs[j], sums[at][i % 4]);
    }
  }
}

void multiply_block(uint first, uint line_count) {
  const uint row = THREAD % PANEL_ROWS;
  const uint64_t tile = panel_tile(row);
  uint sources[FETCHES];
  vec4 quads[FETCHES];
  [[unroll]] for (uint j = 0; j < FETCHES; ++j) {
    sources[j] = own_line(min(first + THREAD / 8 + 32 * j, line_count - 1)) / LINES_FOR_INPUT;
    quads[j] = input_quad(sources[j], THREAD % 8);
  }
  [[unroll]] for (uint i = 0; i < OWN_QUADS * OWN_LINES; ++i) sums[i] = vec4(0);

  Unit got = fetch_unit(tile, row % TILE_ROWS, 0);
  for (uint unit = 0; unit < UNITS; ++unit) {
    const uint next = min(unit + 1, UNITS - 1);
    if (THREAD < PANEL_ROWS) {
      vec4 weights[8];
      decode_unit(got, unit, weights);
      [[unroll]] for (uint i = 0; i < 8; ++i) panel[i][place_of_row(row)] = weights[i];
      got = fetch_unit(tile, row % TILE_ROWS, next);
    }
    [[unroll]] for (uint j = 0; j < FETCHES; ++j) {
      if (THREAD / 8 + 32 * j >= BLOCK_LINES) break;
      block[THREAD % 8][THREAD / 8 + 32 * j] = quads[j];
      quads[j] = input_quad(sources[j], 8 * next + THREAD % 8);
    }
    barrier();
    for (uint quad = 0; quad < 8; ++quad) multiply_shared(quad);
    barrier();
  }

  [[unroll]] for (uint j = 0; j < OWN_LINES; ++j) {
    if (first + THREAD / 16 + 16 * j >= line_count) break;
    const uint line = own_line(first + THREAD / 16 + 16 * j);
    [[unroll]] for (uint i = 0; i < OWN_QUADS; ++i) {
      store_results(own_expert(), line, own_first_row() / 4 + 16 * i + THREAD % 16,
                    sums[i * OWN_LINES + j]);
    }
  }
}

void main() { multiply_own_blocks(); }
