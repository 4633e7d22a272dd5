#version 450
// A matrix times many lines on NVIDIA's tensor cores, from the lines of halve_lines.comp. In each
// round the 256 threads decode 64 columns of 128 rows into shared memory, and fetch the next while
// each of the eight subgroups multiplies 32 rows by half of the block's lines.
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_NV_cooperative_matrix : require
#pragma use_vulkan_memory_model
#include "common.glsl"
#include "panels.glsl"

SHAPE(5) uint BLOCK_LINES = 64;
const uint ROUNDS = (COLUMNS + 63) / 64;
const uint LINE_OCTETS = ROUNDS * 8 + 1;
const uint FETCHES = BLOCK_LINES / 32;  // Also the squares of lines for each subgroup.
const uint STRIDE = 9;                  // Eight octets, and one that spreads rows over the banks.

#define Halves fcoopmatNV<16, gl_ScopeSubgroup, 16, 16>
#define Sums fcoopmatNV<32, gl_ScopeSubgroup, 16, 16>

shared uvec4 panel[PANEL_ROWS * STRIDE];
shared uvec4 block[BLOCK_LINES * STRIDE];
shared float squares[8 * 256];

Sums sums[FETCHES * 2];

uint first_own_row() { return gl_SubgroupID % 4 * 32; }
uint first_own_line() { return gl_SubgroupID / 4 * (BLOCK_LINES / 2); }

void share_unit(Unit got, uint unit) {
  vec4 weights[8];
  decode_unit(got, unit, weights);
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    const vec4 a = weights[2 * i], b = weights[2 * i + 1];
    panel[THREAD % PANEL_ROWS * STRIDE + THREAD / PANEL_ROWS * 4 + i] =
        uvec4(packHalf2x16(a.xy), packHalf2x16(a.zw), packHalf2x16(b.xy), packHalf2x16(b.zw));
  }
}

void multiply_shared() {
  [[unroll]] for (uint octet = 0; octet < 8; octet += 2) {
    Halves low, high, lines;
    coopMatLoadNV(low, panel, first_own_row() * STRIDE + octet, STRIDE, true);
    coopMatLoadNV(high, panel, (first_own_row() + 16) * STRIDE + octet, STRIDE, true);
    [[unroll]] for (uint j = 0; j < FETCHES; ++j) {
      coopMatLoadNV(lines, block, (first_own_line() + 16 * j) * STRIDE + octet, STRIDE, false);
      sums[2 * j] = coopMatMulAddNV(lines, low, sums[2 * j]);
      sums[2 * j + 1] = coopMatMulAddNV(lines, high, sums[2 * j + 1]);
    }
  }
}

void store_square(uint first_index, uint first_row, uint line_count) {
  const uint row = first_row + gl_SubgroupInvocationID % 16;
  [[unroll]] for (uint i = 0; i < 8; ++i) {
    const uint at = 32 * i + gl_SubgroupInvocationID, index = first_index + at / 16;
    if (index >= line_count || row >= ROWS) continue;
    const uint line = own_line(index);
    const float factor = Floats(buffers[1]).at[(line / LINES_FOR_INPUT + 1) * LINE_OCTETS * 4 - 4];
    store_result(own_expert(), line, row, factor * squares[gl_SubgroupID * 256 + at]);
  }
}

// An odd last unit is taken twice, and meets zeros the second time.
uint own_unit(uint round) { return min(2 * round + THREAD / PANEL_ROWS, UNITS - 1); }

void multiply_block(uint first, uint line_count) {
  const uint64_t tile = panel_tile(THREAD % PANEL_ROWS);
  WordQuads inputs = WordQuads(buffers[1]);
  uint starts[FETCHES];
  uvec4 octets[FETCHES];
  [[unroll]] for (uint j = 0; j < FETCHES; ++j) {
    const uint line = own_line(min(first + THREAD / 8 + 32 * j, line_count - 1));
    starts[j] = line / LINES_FOR_INPUT * LINE_OCTETS + THREAD % 8;
    octets[j] = inputs.at[starts[j]];
    sums[2 * j] = sums[2 * j + 1] = Sums(0);
  }
  Unit got = fetch_unit(tile, THREAD % TILE_ROWS, own_unit(0));
  for (uint round = 0; round < ROUNDS; ++round) {
    share_unit(got, own_unit(round));
    const uint next = min(round + 1, ROUNDS - 1);
    got = fetch_unit(tile, THREAD % TILE_ROWS, own_unit(next));
    [[unroll]] for (uint j = 0; j < FETCHES; ++j) {
      block[(THREAD / 8 + 32 * j) * STRIDE + THREAD % 8] = octets[j];
      octets[j] = inputs.at[starts[j] + 8 * next];
    }
    barrier();
    if (first + first_own_line() < line_count) multiply_shared();
    barrier();
  }
  [[unroll]] for (uint i = 0; i < 2 * FETCHES; ++i) {
    coopMatStoreNV(sums[i], squares, gl_SubgroupID * 256, 16, false);
    subgroupBarrier();
    store_square(first + first_own_line() + i / 2 * 16,
                 own_first_row() + first_own_row() + i % 2 * 16, line_count);
    subgroupBarrier();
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
