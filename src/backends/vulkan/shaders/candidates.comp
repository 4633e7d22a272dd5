#version 450
// One round of finding the largest logits: a group sorts a chunk of a row, and keeps its best. The
// first round reads logits and the last writes `Candidate`s; between them are keys, whose high word
// orders the logits and whose low word prefers the lower token.
#include "common.glsl"

SHAPE(1) uint VOCABULARY = 1;
SHAPE(2) bool IS_FIRST = false;
const uint CHUNK = 4 * THREADS;

#define LENGTH counts[0]
#define WANTED counts[1]
#define LOGITS Words(buffers[0])

shared uint64_t keys[CHUNK];

void main() {
  const uint chunks = (LENGTH + CHUNK - 1) / CHUNK, row = group_index() / chunks;
  [[unroll]] for (uint i = THREAD, n = 0; n < 4; i += THREADS, ++n) {
    const uint index = group_index() % chunks * CHUNK + i, at = row * LENGTH + index;
    keys[i] = index >= LENGTH ? 0ul
              : IS_FIRST      ? packUint2x32(uvec2(~index, order_of(LOGITS.at[at])))
                              : uint64_t(Integers(buffers[1]).at[at]);
  }
  barrier();
  // A bitonic sort, descending.
  for (uint run = 2; run <= CHUNK; run *= 2) {
    for (uint apart = run / 2; apart > 0; apart /= 2) {
      [[unroll]] for (uint pair = THREAD, n = 0; n < 2; pair += THREADS, ++n) {
        const uint low = 2 * pair - (pair & apart - 1);
        const uint64_t a = keys[low], b = keys[low + apart];
        if ((a < b) == ((low & run) == 0)) {
          keys[low] = b;
          keys[low + apart] = a;
        }
      }
      barrier();
    }
  }
  if (THREAD >= WANTED) return;
  uvec2 kept = unpackUint2x32(keys[THREAD]);
  if (chunks == 1) kept = uvec2(~kept.x, LOGITS.at[row * VOCABULARY + ~kept.x]);
  WordPairs(buffers[2]).at[group_index() * WANTED + THREAD] = kept;
}
