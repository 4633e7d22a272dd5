#version 450
// A matrix times a few lines, bound by memory. A group takes a tile; a thread takes one of its rows
// and every so many units, so that neighbours read neighbouring words and share their inputs.
#include "common.glsl"
#include "product.glsl"

SHAPE(5) uint LINES = 1;  // For each group; 1 with experts.
const uint SPLITS = THREADS / TILE_ROWS;

shared float partial_sums[LINES * THREADS];

void main() {
  if (group_index() >= group_count) return;
  const uint jobs = (LINE_COUNT + LINES - 1) / LINES;
  const uint first_line = group_index() % jobs * LINES, tile = group_index() / jobs;
  uint expert = 0;
  if (EXPERTS != 0) {
    const int64_t choice = Integers(ROUTES).at[first_line];
    if (!is_within(choice, EXPERTS)) return;
    expert = uint(choice);
  }
  prepare_codebook();

  const uint64_t address = tile_address(STACK, expert, tile);
  float sums[LINES];
  [[unroll]] for (uint line = 0; line < LINES; ++line) sums[line] = 0;
  Unit next = fetch_unit(address, THREAD % TILE_ROWS, min(THREAD / TILE_ROWS, UNITS - 1));
  for (uint unit = THREAD / TILE_ROWS; unit < UNITS; unit += SPLITS) {
    const Unit got = next;
    if (unit + SPLITS < UNITS) next = fetch_unit(address, THREAD % TILE_ROWS, unit + SPLITS);
    vec4 weights[8];
    decode_unit(got, unit, weights);
    [[unroll]] for (uint line = 0; line < LINES; ++line) {
      const uint source = min(first_line + line, LINE_COUNT - 1);
      [[unroll]] for (uint i = 0; i < 8; ++i) {
        sums[line] = add_products(weights[i], input_quad(source, 8 * unit + i), sums[line]);
      }
    }
  }

  [[unroll]] for (uint line = 0; line < LINES; ++line) {
    partial_sums[line * THREADS + THREAD] = sums[line];
  }
  barrier();
  const uint line = THREAD / TILE_ROWS, row = tile * TILE_ROWS + THREAD % TILE_ROWS;
  if (line >= LINES || first_line + line >= LINE_COUNT || row >= ROWS) return;
  float sum = 0;
  for (uint split = 0; split < SPLITS; ++split) {
    sum += partial_sums[line * THREADS + split * TILE_ROWS + THREAD % TILE_ROWS];
  }
  store_result(expert, first_line + line, row, sum);
}
