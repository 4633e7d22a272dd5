#version 450
// A quantized matrix times the lines of quantize_lines.comp, by integer dot products. In each round
// the 256 threads put two units of every row and line into shared memory, and fetch the next while
// each sums its quads of rows for every sixteenth line.
#define WHOLE_SUBGROUPS
#include "common.glsl"
#include "panels.glsl"
#include "bytes.glsl"

const uint OWN_QUADS = PANEL_ROWS / 64;
const uint OWN_LINES = BLOCK_LINES / 16;
const uint ROUNDS = (UNITS + 1) / 2;

// The three parts of a ByteUnit, for each of the two units.
shared uvec4 panel[6][PANEL_ROWS];
shared uvec4 block[6][BLOCK_LINES];

#define SHARED_UNIT(array, unit, at) \
  ByteUnit(array[3 * unit][at], array[3 * unit + 1][at], uintBitsToFloat(array[3 * unit + 2][at]))

vec4 sums[OWN_QUADS * OWN_LINES];

void multiply_shared(uint unit) {
  ByteUnit lines[OWN_LINES];
  [[unroll]] for (uint j = 0; j < OWN_LINES; ++j) {
    lines[j] = SHARED_UNIT(block, unit, THREAD / 16 + 16 * j);
  }
  [[unroll]] for (uint i = 0; i < 4 * OWN_QUADS; ++i) {
    const ByteUnit weights = SHARED_UNIT(panel, unit, THREAD % 16 + 16 * i);
    [[unroll]] for (uint j = 0; j < OWN_LINES; ++j) {
      const uint at = i / 4 * OWN_LINES + j;
      sums[at][i % 4] = add_unit(weights, lines[j], sums[at][i % 4]);
    }
  }
}

void multiply_block(uint first, uint line_count) {
  const uint row = THREAD / 2 % PANEL_ROWS, index = THREAD / 2 % BLOCK_LINES, side = THREAD % 2;
  const uint64_t tile = panel_tile(row);
  const uint source = own_line(min(first + index, line_count - 1)) / LINES_FOR_INPUT;
  [[unroll]] for (uint i = 0; i < OWN_QUADS * OWN_LINES; ++i) sums[i] = vec4(0);

  Unit got;
  uvec4 parts[3];
  for (uint round = 0; round <= ROUNDS; ++round) {
    if (round > 0 && THREAD < 2 * PANEL_ROWS) {
      const ByteUnit weights = decode_bytes(got, min(2 * round - 2 + side, UNITS - 1));
      panel[3 * side][place_of_row(row)] = weights.early;
      panel[3 * side + 1][place_of_row(row)] = weights.late;
      panel[3 * side + 2][place_of_row(row)] = floatBitsToUint(weights.factors);
    }
    const uint next = min(2 * round + side, UNITS - 1);
    got = fetch_unit(tile, row % TILE_ROWS, next);
    [[unroll]] for (uint i = 0; i < 3; ++i) {
      if (THREAD >= 2 * BLOCK_LINES) break;
      if (round > 0) block[3 * side + i][index] = parts[i];
      parts[i] = WordQuads(buffers[1]).at[3 * (source * UNITS + next) + i];
    }
    barrier();
    if (round > 0) {
      multiply_shared(0);
      if (2 * round <= UNITS) multiply_shared(1);
    }
    barrier();
  }

  [[unroll]] for (uint j = 0; j < OWN_LINES; ++j) {
    if (first + THREAD / 16 + 16 * j >= line_count) break;
    const uint line = own_line(first + THREAD / 16 + 16 * j);
    const float factor = Floats(buffers[6]).at[line / LINES_FOR_INPUT];
    [[unroll]] for (uint i = 0; i < OWN_QUADS; ++i) {
      store_results(own_expert(), line, own_first_row() / 4 + 16 * i + THREAD % 16,
                    factor * sums[i * OWN_LINES + j]);
    }
  }
}

void main() { multiply_own_blocks(); }
