#version 450
// A matrix times the lines of halve_lines.comp, on cooperative matrices. In each round the threads
// decode one or two units of every row into shared memory, and fetch the next while each subgroup
// multiplies some of the rows by some of the lines.
#define WHOLE_SUBGROUPS
#include "common.glsl"
#include "cooperative.glsl"
#include "panels.glsl"

SHAPE(7) uint OWN_ROWS = 32;  // Of a subgroup; a multiple of 32.
SHAPE(8) uint ROUND_UNITS = 2;

// A power of two that brings weights with the range of BF16 into that of F16.
#define WEIGHT_FACTOR uintBitsToFloat(counts[2])

const uint LINE_OCTETS = (COLUMNS + 63) / 64 * 8;
const uint ROUNDS = (UNITS + ROUND_UNITS - 1) / ROUND_UNITS;
const uint OCTETS = 4 * ROUND_UNITS;
const uint STRIDE = OCTETS + 1;  // Spreads the rows over the banks.
const uint STAGE_OCTETS = (PANEL_ROWS + BLOCK_LINES) * STRIDE;
const uint UNIT_FETCHES = (PANEL_ROWS * ROUND_UNITS + THREADS - 1) / THREADS;
const uint LINE_FETCHES = (BLOCK_LINES * OCTETS + THREADS - 1) / THREADS;
const uint ACROSS = PANEL_ROWS / OWN_ROWS;  // Subgroups, as is the next.
const uint ALONG = SUBGROUPS / ACROSS;
const uint ROW_STEPS = OWN_ROWS / N;
const uint LINE_STEPS = BLOCK_LINES / ALONG / M;
const uint TRAY_OCTETS = SUBGROUPS * TRAY_QUADS;

// The panel and then the block. At the end the trays take their place.
shared uvec4 staged[STAGE_OCTETS > TRAY_OCTETS ? STAGE_OCTETS : TRAY_OCTETS];

Sums sums[LINE_STEPS * ROW_STEPS];
uint64_t tiles[UNIT_FETCHES];
Unit units[UNIT_FETCHES];
uint line_starts[LINE_FETCHES];
uvec4 octets[LINE_FETCHES];

uint first_own_row() { return gl_SubgroupID % ACROSS * OWN_ROWS; }
// Subgroups take turns along the lines, so that they share a block that is not full.
uint first_own_line(uint step) { return (step * ALONG + gl_SubgroupID / ACROSS) * M; }

// Two codes in the mantissas of 1024 become halves by one subtraction.
uint decoded_pair(uint codes, f16vec2 factors) {
  precise f16vec2 levels =
      unpackFloat2x16(codes & 0x00ff00ffu | 0x64006400u) - float16_t(1024 + float(ZERO_POINT));
  return packFloat2x16(HAS_OFFSETS ? fma(levels, factors.xx, -factors.yy) : levels * factors.xx);
}

void share_unit(Unit got, uint unit, uint at) {
  uvec2 quads[8];
  if (CODE_BITS == 16 && !IS_BF16) {
    [[unroll]] for (uint i = 0; i < 8; ++i) {
      const uvec2 pairs = i % 2 == 0 ? got.words[i / 2].xy : got.words[i / 2].zw;
      quads[i] = uvec2(pairs.x & 0xffffu | pairs.y << 16, pairs.x >> 16 | pairs.y & 0xffff0000u);
    }
  } else if (IS_BF16 || HAS_CODEBOOK) {
    vec4 values[8];
    decode_unit(got, unit, values);
    [[unroll]] for (uint i = 0; i < 8; ++i) {
      quads[i] = pack_halves(values[i].xzyw * (IS_BF16 ? WEIGHT_FACTOR : 1));
    }
  } else {
    const f16vec2 early = f16vec2(factors_of(got, unit, 0));
    const f16vec2 late = GROUP_VALUES == 16 ? f16vec2(factors_of(got, unit, 1)) : early;
    [[unroll]] for (uint i = 0; i < 8; ++i) {
      const uint codes = codes_of(got, i);
      const f16vec2 factors = i < 4 ? early : late;
      quads[i] = uvec2(decoded_pair(codes, factors), decoded_pair(codes >> 8, factors));
    }
  }
  [[unroll]] for (uint i = 0; i < 4; ++i) staged[at + i] = uvec4(quads[2 * i], quads[2 * i + 1]);
}

// An odd last unit is taken twice, and meets zeros the second time.
uint unit_of(uint item, uint round) {
  return min(ROUND_UNITS * round + item / PANEL_ROWS, UNITS - 1);
}

bool is_item(uint item, uint count) { return count % THREADS == 0 || item < count; }

void fetch_round(uint round) {
  [[unroll]] for (uint i = 0; i < UNIT_FETCHES; ++i) {
    const uint item = THREAD + i * THREADS;
    if (!is_item(item, PANEL_ROWS * ROUND_UNITS)) break;
    units[i] = fetch_unit(tiles[i], item % TILE_ROWS, unit_of(item, round));
  }
  [[unroll]] for (uint i = 0; i < LINE_FETCHES; ++i) {
    octets[i] = WordQuads(buffers[1]).at[line_starts[i] + OCTETS * round];
  }
}

void share_round(uint round) {
  [[unroll]] for (uint i = 0; i < UNIT_FETCHES; ++i) {
    const uint item = THREAD + i * THREADS;
    if (!is_item(item, PANEL_ROWS * ROUND_UNITS)) break;
    share_unit(units[i], unit_of(item, round), item % PANEL_ROWS * STRIDE + item / PANEL_ROWS * 4);
  }
  [[unroll]] for (uint i = 0; i < LINE_FETCHES; ++i) {
    const uint item = THREAD + i * THREADS;
    if (!is_item(item, BLOCK_LINES * OCTETS)) break;
    staged[(PANEL_ROWS + item / OCTETS) * STRIDE + item % OCTETS] = octets[i];
  }
}

void multiply_round() {
  [[unroll]] for (uint octet = 0; octet < OCTETS; octet += K / 8) {
    Right weights[ROW_STEPS];
    [[unroll]] for (uint i = 0; i < ROW_STEPS; ++i) {
      load_columns(weights[i], staged, (first_own_row() + i * N) * STRIDE + octet, STRIDE);
    }
    [[unroll]] for (uint j = 0; j < LINE_STEPS; ++j) {
      Left lines;
      load_rows(lines, staged, (PANEL_ROWS + first_own_line(j)) * STRIDE + octet, STRIDE);
      [[unroll]] for (uint i = 0; i < ROW_STEPS; ++i) {
        sums[j * ROW_STEPS + i] = multiply_add(lines, weights[i], sums[j * ROW_STEPS + i]);
      }
    }
  }
}

void store_tray(uint tray, uint first_index, uint first_row, uint line_count) {
  [[unroll]] for (uint i = 0; i < 8 * M / LANES; ++i) {
    const uint item = i * LANES + LANE;
    if (first_index + item / 8 >= line_count) continue;
    const uint line = own_line(first_index + item / 8);
    float factor = Floats(buffers[6]).at[line / LINES_FOR_INPUT];
    if (IS_BF16) factor /= WEIGHT_FACTOR;
    store_results(own_expert(), line, first_row / 4 + item % 8,
                  factor * uintBitsToFloat(staged[tray + item / 8 * TRAY_STRIDE + item % 8]));
  }
}

void multiply_block(uint first, uint line_count) {
  [[unroll]] for (uint i = 0; i < UNIT_FETCHES; ++i) {
    tiles[i] = panel_tile((THREAD + i * THREADS) % PANEL_ROWS);
  }
  [[unroll]] for (uint i = 0; i < LINE_FETCHES; ++i) {
    const uint item = THREAD + i * THREADS;
    const uint line = own_line(min(first + item / OCTETS, line_count - 1));
    line_starts[i] = line / LINES_FOR_INPUT * LINE_OCTETS + item % OCTETS;
  }
  [[unroll]] for (uint i = 0; i < LINE_STEPS * ROW_STEPS; ++i) sums[i] = Sums(0);

  fetch_round(0);
  [[dont_unroll]] for (uint round = 0; round < ROUNDS; ++round) {
    share_round(round);
    fetch_round(min(round + 1, ROUNDS - 1));
    barrier();
    multiply_round();
    barrier();
  }

  const uint tray = gl_SubgroupID * TRAY_QUADS;
  [[unroll]] for (uint j = 0; j < LINE_STEPS; ++j) {
    [[unroll]] for (uint row = 0; row < OWN_ROWS; row += 32) {
      [[unroll]] for (uint i = 0; i < 32 / N; ++i) {
        store_rows(sums[j * ROW_STEPS + row / N + i], staged, tray + i * N / 4, TRAY_STRIDE);
      }
      subgroupBarrier();
      store_tray(tray, first + first_own_line(j), own_first_row() + first_own_row() + row,
                 line_count);
      subgroupBarrier();
    }
  }
  barrier();
}

void main() { multiply_own_blocks(); }
