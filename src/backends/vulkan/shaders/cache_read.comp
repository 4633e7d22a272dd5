#version 450
// Chosen rows of a cache. A thread takes four values.
#include "common.glsl"
#include "batch.glsl"
#include "cache.glsl"

SHAPE(1) uint PICKS = 1;
SHAPE(2) int WINDOW = 0;
const uint QUADS = (CACHE_SIZE + 3) / 4;

void main() {
  if (item_index() >= counts[0]) return;
  const uint line = item_index() / QUADS, quad = item_index() % QUADS;
  const uint pick = line / CACHE_HEADS, token = pick / PICKS;
  const Sequence owner = sequence_of(token);
  const int position = position_of(owner, token), stride = PAGE_TOKENS / int(CACHE_ROWS);
  const int64_t index = Integers(buffers[1]).at[pick];
  const int written_at = (int(index) + 1) * stride - 1;
  vec4 values = vec4(0);
  if (is_within(index, uint((position + 1) / stride)) &&
      (WINDOW == 0 || position - written_at < WINDOW)) {
    values = cache_quad(CACHE, page_address(CACHE, buffers[2], owner, written_at / PAGE_TOKENS),
                        line % CACHE_HEADS * CACHE_ROWS + uint(index) % CACHE_ROWS, quad);
  }
  store_quad(buffers[3], CACHE_SIZE, line, quad, values);
}
