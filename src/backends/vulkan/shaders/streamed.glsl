// A matrix times a few lines, bound by memory. A group takes a few slabs, each a tile; a thread
// takes one row of a slab and every so many of its units, so that neighbours read neighbouring
// words and share their inputs. The first weights are on their way while the lines are prepared.
//
// The slabs are neighbouring tiles; or the same tiles of two matrices, whose results an activation
// joins; or the same tile of each of a token's experts, whose results are mixed.
#extension GL_KHR_shader_subgroup_arithmetic : require
#include "product.glsl"
#include "source.glsl"

SHAPE(5) uint LINES = 1;  // For each group; 1 with experts.
SHAPE(6) uint OWN_TILES = 1;
SHAPE(7) uint PARTS = 1;  // Slabs for each tile.
SHAPE(8) bool MIXES = false;
SHAPE(9) uint AHEAD = 1;  // Units that a thread has on their way.
SHAPE(10) bool RANKS = false;  // The routes are the router's logits, not its choices.

#define SECOND_STACK buffers[7]
#define SECOND_BIAS buffers[8]
#define SHARES Floats(buffers[9])

const uint SLABS = OWN_TILES * PARTS;
const uint SPLITS = THREADS / TILE_ROWS / SLABS;
const uint ROUNDS = (UNITS + SPLITS - 1) / SPLITS;
const uint INPUTS = MIXES ? PARTS : LINES;
const uint RANKED = RANKS ? EXPERTS : 1;
// Subgroups have at least four lanes.
const uint MOST_SUBGROUPS = THREADS / 4;

shared float partial_sums[LINES * THREADS];
shared float subgroup_squares[IS_NORMED ? LINES * MOST_SUBGROUPS : 1];
shared uint ranked_expert;

#include "ranks.glsl"

#ifdef INTEGERS
#include "bytes.glsl"
#define Weights ByteUnit
#define decode_weights decode_bytes

shared uvec2 line_bytes[INPUTS * UNITS * 4];
shared vec4 line_factors[INPUTS * UNITS];

// Lines that follow one another are one run of units.
float stage_lines(uint first_input, uint count, uint source) {
  float squares = 0;
  const uint octets = 4 * UNITS * count;
  [[unroll]] for (uint first = 0; first < octets; first += THREADS) {
    const uint item = first + THREAD, line = source + min(item / (4 * UNITS), count - 1);
    const uint octet = item < octets ? item % (4 * UNITS) : 4 * UNITS;
    const vec4 low = scaled_quad(line, 2 * octet, squares);
    vec4 factors;
    const uvec2 bytes = quantize_octet(low, scaled_quad(line, 2 * octet + 1, squares), factors);
    if (item < octets) {
      line_bytes[4 * UNITS * first_input + item] = bytes;
      if (item % 4 == 0) line_factors[UNITS * first_input + item / 4] = factors;
    }
  }
  return squares;
}

float add_line(Weights weights, uint index, uint source, uint unit, float sum) {
  const uint at = 4 * (index * UNITS + unit);
  const ByteUnit line = ByteUnit(uvec4(line_bytes[at], line_bytes[at + 1]),
                                 uvec4(line_bytes[at + 2], line_bytes[at + 3]),
                                 line_factors[index * UNITS + unit]);
  return add_unit(weights, line, sum);
}
#else
struct Weights {
  vec4 quads[8];
};

// Lines without a norm are read where they lie.
shared vec4 line_quads[IS_NORMED ? INPUTS * UNITS * 8 : 1];

Weights decode_weights(Unit got, uint unit) {
  Weights weights;
  decode_unit(got, unit, weights.quads);
  return weights;
}

float stage_lines(uint first_input, uint count, uint source) {
  float squares = 0;
  for (uint quad = THREAD; IS_NORMED && quad < 8 * UNITS; quad += THREADS) {
    line_quads[8 * UNITS * first_input + quad] = scaled_quad(source, quad, squares);
  }
  return squares;
}

float add_line(Weights weights, uint index, uint source, uint unit, float sum) {
  [[unroll]] for (uint i = 0; i < 8; ++i) {
    const vec4 line = IS_NORMED ? line_quads[8 * (index * UNITS + unit) + i]
                                : input_quad(source, 8 * unit + i);
    sum = add_products(weights.quads[i], line, sum);
  }
  return sum;
}
#endif

uint first_line, first_tile;

uint source_of(uint index) {
  if (MIXES) return first_line * PARTS + index;
  return min(first_line + index, LINE_COUNT - 1) / LINES_FOR_INPUT;
}

void stage_inputs() {
  [[unroll]] for (uint line = 0; line < LINES; ++line) {
    const float own = stage_lines(line, MIXES ? PARTS : 1, source_of(line));
    if (!IS_NORMED) continue;
    const float squares = subgroupAdd(own);
    if (subgroupElect()) subgroup_squares[line * MOST_SUBGROUPS + gl_SubgroupID] = squares;
  }
}

// The expert that top_k.comp gives this line.
uint rank_experts() {
  share_orders(ROUTES, source_of(0));
  stage_inputs();
  barrier();
  for (uint expert = THREAD; expert < RANKED; expert += THREADS) {
    if (rank_of(expert) == first_line % LINES_FOR_INPUT) ranked_expert = expert;
  }
  barrier();
  return ranked_expert;
}

float slab_sum(uint line, uint slab, uint row) {
  float sum = 0;
  [[unroll]] for (uint split = 0; split < SPLITS; ++split) {
    sum += partial_sums[line * THREADS + (split * SLABS + slab) * TILE_ROWS + row];
  }
  return sum;
}

float finished(uint expert, uint line, uint tile, uint row) {
  const uint bias = expert * ROWS + (first_tile + tile) * TILE_ROWS + row;
  vec2 sums = vec2(0);
  [[unroll]] for (uint part = 0; part < PARTS; ++part) {
    sums[MIXES ? 0 : part] += slab_sum(line, tile * PARTS + part, row);
  }
  if (IS_NORMED) {
    float squares = 0;
    for (uint i = 0; i < gl_NumSubgroups; ++i) {
      squares += subgroup_squares[line * MOST_SUBGROUPS + i];
    }
    sums *= norm_factor(squares);
  }
  if (HAS_BIAS && !MIXES) {
    sums += vec2(Floats(buffers[3]).at[bias], PARTS == 2 ? Floats(SECOND_BIAS).at[bias] : 0);
  }
  return HAS_ACTIVATION ? activated(sums.x, PARTS == 2 ? sums.y : sums.x) : sums.x;
}

void main() {
  const uint jobs = (LINE_COUNT + LINES - 1) / LINES;
  first_line = group_index() % jobs * LINES;
  first_tile = group_index() / jobs * OWN_TILES;
  const uint row = THREAD % TILE_ROWS, slab = THREAD / TILE_ROWS % SLABS, part = slab % PARTS;
  const uint split = THREAD / TILE_ROWS / SLABS;
  const uint tile = min(first_tile + slab / PARTS, TILES - 1);
  prepare_codebook();

  uint expert = 0;
  bool is_chosen = true;
  if (RANKS) {
    expert = rank_experts();
  } else if (EXPERTS != 0) {
    const int64_t choice = Integers(ROUTES).at[MIXES ? source_of(part) : first_line];
    is_chosen = is_within(choice, EXPERTS);
    if (!is_chosen && !MIXES) return;
    expert = is_chosen ? uint(choice) : 0;
  }
  const uint64_t address = tile_address(!MIXES && part == 1 ? SECOND_STACK : STACK, expert, tile);
  Unit coming[AHEAD];
  [[unroll]] for (uint i = 0; i < AHEAD; ++i) {
    coming[i] = fetch_unit(address, row, min(split + i * SPLITS, UNITS - 1));
  }

  // The thread that will finish a result asks for its addend now.
  const uint last_tile = THREAD / TILE_ROWS % OWN_TILES, last_line = THREAD / TILE_ROWS / OWN_TILES;
  const uint last_row = (first_tile + last_tile) * TILE_ROWS + row;
  const uint place = (first_line + last_line) * ROWS + last_row;
  const bool finishes = last_line < LINES && first_line + last_line < LINE_COUNT && last_row < ROWS;
  const float addend = HAS_ADDEND && finishes ? Floats(buffers[4]).at[place] : 0;
  const float share = MIXES ? SHARES.at[source_of(part)] : 1;
  if (!RANKS) {
    stage_inputs();
    barrier();
  }

  float sums[LINES];
  [[unroll]] for (uint line = 0; line < LINES; ++line) sums[line] = 0;
  for (uint round = 0; round < ROUNDS; round += AHEAD) {
    [[unroll]] for (uint i = 0; i < AHEAD; ++i) {
      const uint unit = split + (round + i) * SPLITS;
      const Unit got = coming[i];
      if (AHEAD < ROUNDS && unit + AHEAD * SPLITS < UNITS) {
        coming[i] = fetch_unit(address, row, unit + AHEAD * SPLITS);
      }
      if (unit >= UNITS) continue;
      const Weights weights = decode_weights(got, unit);
      [[unroll]] for (uint line = 0; line < LINES; ++line) {
        const uint index = MIXES ? part : line;
        sums[line] = add_line(weights, index, source_of(index), unit, sums[line]);
      }
    }
  }
  if (MIXES) {
    if (HAS_BIAS && split == 0) {
      sums[0] += Floats(buffers[3]).at[expert * ROWS + min(tile * TILE_ROWS + row, ROWS - 1)];
    }
    sums[0] = is_chosen ? share * sums[0] : 0;
  }
  [[unroll]] for (uint line = 0; line < LINES; ++line) {
    partial_sums[line * THREADS + THREAD] = sums[line];
  }
  barrier();
  if (!finishes) return;
  Floats(buffers[2]).at[place] = finished(expert, last_line, last_tile, row) + addend;
}
