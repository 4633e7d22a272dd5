// Decodes the tiles that packing.h describes. One decoder serves every tensor type: the driver
// folds away what a matrix's constants rule out.
SHAPE(32) uint ROWS = 1;
SHAPE(33) uint COLUMNS = 1;
SHAPE(34) uint TILE_BYTES = 0;
SHAPE(35) uint CODE_BITS = 0;
SHAPE(36) bool IS_BF16 = false;  // The values if they have 16 bits, else the scales.
SHAPE(37) uint ZERO_POINT = 0;
SHAPE(38) uint GROUP_VALUES = 32;
SHAPE(39) uint SCALE_VALUES = 32;
SHAPE(40) bool HAS_GROUP_SCALES = false;
SHAPE(41) bool HAS_OFFSETS = false;
SHAPE(42) float FACTOR = 1;
SHAPE(43) uint SCALES_START = 0;
SHAPE(44) uint GROUPS_START = 0;
SHAPE(45) bool HAS_CODEBOOK = false;
SHAPE(46) uint LEVELS_0 = 0;
SHAPE(47) uint LEVELS_1 = 0;
SHAPE(48) uint LEVELS_2 = 0;
SHAPE(49) uint LEVELS_3 = 0;
SHAPE(50) uint PIECE_TILES = 0;

const uint TILE_ROWS = 16;
const uint UNITS = (COLUMNS + 31) / 32;
const uint TILES = (ROWS + TILE_ROWS - 1) / TILE_ROWS;

shared float codebook[16];
shared uint codebook_bytes[16];

// Every thread of the group calls this before it decodes.
void prepare_codebook() {
  if (!HAS_CODEBOOK) return;
  if (THREAD < 16) {
    const uint word = uvec4(LEVELS_0, LEVELS_1, LEVELS_2, LEVELS_3)[THREAD / 4];
    codebook[THREAD] = float(bitfieldExtract(int(word), int(THREAD % 4 * 8), 8));
    codebook_bytes[THREAD] = word >> THREAD % 4 * 8 & 255;
  }
  barrier();
}

uint64_t tile_address(uint64_t stack, uint expert, uint tile) {
  return block_address(stack, expert * TILES + tile, TILE_BYTES, PIECE_TILES);
}

// Four codes, one a byte. A byte placed in the mantissa of a power of two becomes a float by one
// subtraction, which is quicker than a conversion.
vec4 levels_of(uint codes) {
  if (HAS_CODEBOOK) {
    const uvec4 at = uvec4(codes) >> uvec4(0, 8, 16, 24) & 15u;
    return vec4(codebook[at.x], codebook[at.y], codebook[at.z], codebook[at.w]);
  }
  const uvec4 bits = uvec4(codes, codes, codes >> 16, codes >> 16) & uvec2(0xff, 0xff00).xyxy;
  precise vec4 levels = uintBitsToFloat(bits | uvec2(0x4b000000, 0x47000000).xyxy) -
                        (vec2(8388608, 32768).xyxy + float(ZERO_POINT));
  return levels;
}

// The 32 values from column 32 * unit of one of a tile's rows, as they are stored. Fetching is
// apart from decoding so that a shader can work while the next unit is on its way.
struct Unit {
  uvec4 words[8];
  uvec2 twos;
  uint ones;
  uint scales[2];  // For each half of the unit, as are the next.
  uint group_scales[2];
};

const uint FACTOR_ENTRIES = HAS_OFFSETS ? 2 : 1;

uint scale_bit(uint column) { return column / SCALE_VALUES * FACTOR_ENTRIES * 16; }
uint group_scale_bit(uint column) { return column / GROUP_VALUES * FACTOR_ENTRIES * 8; }

uint section_word(uint64_t tile, uint start, uint row, uint bit) {
  return Words(tile).at[start / 4 + bit / 32 * TILE_ROWS + row];
}

Unit fetch_unit(uint64_t tile, uint row, uint unit) {
  Unit got;
  [[unroll]] for (uint i = 0; i < 8; ++i) {
    got.words[i] = uvec4(0);
    if (i < CODE_BITS / 4) {
      got.words[i] = WordQuads(tile).at[(unit * (CODE_BITS / 4) + i) * TILE_ROWS + row];
    }
  }
  const uint plane_words = UNITS * TILE_ROWS, at = unit * TILE_ROWS + row;
  got.twos = uvec2(0);
  got.ones = 0;
  if ((CODE_BITS & 2) != 0) got.twos = WordPairs(tile).at[(CODE_BITS & 4) / 2 * plane_words + at];
  if ((CODE_BITS & 1) != 0) got.ones = Words(tile).at[(CODE_BITS & 6) * plane_words + at];
  [[unroll]] for (uint i = 0; i < 2; ++i) {
    const uint column = 32 * unit + (GROUP_VALUES == 16 ? 16 * i : 0);
    got.scales[i] = got.group_scales[i] = 0;
    if (CODE_BITS <= 8) got.scales[i] = section_word(tile, SCALES_START, row, scale_bit(column));
    if (HAS_GROUP_SCALES) {
      got.group_scales[i] = section_word(tile, GROUPS_START, row, group_scale_bit(column));
    }
  }
  return got;
}

// The scale and the offset of one half of a unit.
vec2 factors_of(Unit got, uint unit, uint part) {
  const uint column = 32 * unit + 16 * part;
  const uint halves = got.scales[part] >> scale_bit(column) % 32;
  vec2 factors = unpackHalf2x16(halves);
  if (IS_BF16) factors.x = unpack_bf16(halves).x;
  if (HAS_GROUP_SCALES) {
    const int bytes = int(got.group_scales[part] >> group_scale_bit(column) % 32);
    factors *= vec2(bitfieldExtract(bytes, 0, 8), bitfieldExtract(bytes, 8, 8));
  }
  return vec2(factors.x * FACTOR, HAS_OFFSETS ? factors.y : 0);
}

// The codes of columns 4 * quad and on, one a byte.
uint codes_of(Unit got, uint quad) {
  if (CODE_BITS == 8) return got.words[quad / 4][quad % 4];
  return (got.words[0][quad / 2] >> quad % 2 * 4 & 0x0f0f0f0fu) |
         (got.twos[quad / 4] >> quad % 4 * 2 & 0x03030303u) << (CODE_BITS & 4) |
         (got.ones >> quad & 0x01010101u) << (CODE_BITS & 6);
}

void decode_unit(Unit got, uint unit, out vec4 values[8]) {
  const vec2 early = factors_of(got, unit, 0);
  const vec2 late = GROUP_VALUES == 16 ? factors_of(got, unit, 1) : early;
  [[unroll]] for (uint i = 0; i < 8; ++i) {
    if (CODE_BITS == 32) {
      values[i] = uintBitsToFloat(got.words[i]);
    } else if (CODE_BITS == 16) {
      const uvec2 pairs = i % 2 == 0 ? got.words[i / 2].xy : got.words[i / 2].zw;
      values[i] = IS_BF16 ? vec4(unpack_bf16(pairs.x), unpack_bf16(pairs.y))
                          : vec4(unpackHalf2x16(pairs.x), unpackHalf2x16(pairs.y));
    } else {
      const vec2 factors = i < 4 ? early : late;
      values[i] = fma(levels_of(codes_of(got, i)), factors.xxxx, -factors.yyyy);
    }
  }
}
