// A page is [heads, rows] lines of `size` values. A quantized page has all its codes first, and
// then an F16 scale for every 32 of them.
#extension GL_EXT_shader_16bit_storage : require
ARRAY(Shorts, uint16_t, 2);

// The values of TensorType.
const uint F32 = 0, F16 = 1, Q4_0 = 2, Q8_0 = 8, BF16 = 30;

struct Cache {
  uint type;
  uint heads;
  uint size;
  uint rows;  // In a page.
  uint page_bytes;
  uint pool;
  uint piece_pages;
};

SHAPE(32) uint CACHE_TYPE = 0;
SHAPE(33) uint CACHE_HEADS = 1;
SHAPE(34) uint CACHE_SIZE = 1;
SHAPE(35) uint CACHE_ROWS = 1;
SHAPE(36) uint CACHE_PAGE_BYTES = 1;
SHAPE(37) uint CACHE_POOL = 0;
SHAPE(38) uint CACHE_PIECE_PAGES = 0;
#define CACHE                                                                          \
  Cache(CACHE_TYPE, CACHE_HEADS, CACHE_SIZE, CACHE_ROWS, CACHE_PAGE_BYTES, CACHE_POOL, \
        CACHE_PIECE_PAGES)

uint64_t page_address(Cache cache, uint64_t pages, Sequence owner, int index) {
  return block_address(pages, page_of(owner, cache.pool, index), cache.page_bytes,
                       cache.piece_pages);
}

// Counted in shorts from the start of the page.
uint scale_index(Cache cache, uint value) {
  return cache.heads * cache.rows * cache.size / (cache.type == Q8_0 ? 2 : 4) + value / 32;
}

vec4 cache_quad(Cache cache, uint64_t page, uint line, uint quad) {
  if (cache.type == F32) return load_quad(page, cache.size, line, quad);
  const uint first = line * cache.size + 4 * quad;
  if (cache.type == Q8_0 || cache.type == Q4_0) {
    const float scale = unpackHalf2x16(uint(Shorts(page).at[scale_index(cache, first)])).x;
    if (cache.type == Q8_0) {
      return scale * vec4(ivec4(Ints(page).at[first / 4]) << ivec4(24, 16, 8, 0) >> 24);
    }
    const uint codes = uint(Shorts(page).at[first / 4]);
    return scale * (vec4(uvec4(codes) >> uvec4(0, 4, 8, 12) & 15u) - 8);
  }
  uvec2 pairs = uvec2(0);
  if (cache.size % 4 == 0) {
    pairs = WordPairs(page).at[first / 4];
  } else {
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      if (4 * quad + i < cache.size) pairs[i / 2] |= uint(Shorts(page).at[first + i]) << i % 2 * 16;
    }
  }
  return cache.type == F16 ? vec4(unpackHalf2x16(pairs.x), unpackHalf2x16(pairs.y))
                           : vec4(unpack_bf16(pairs.x), unpack_bf16(pairs.y));
}
