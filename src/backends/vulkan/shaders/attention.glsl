// What attention and the merging of its splits share.
SHAPE(1) uint HEADS = 1;
SHAPE(2) uint VALUE_SIZE = 1;
SHAPE(3) bool HAS_SINKS = false;
SHAPE(15) uint SPLITS = 1;

const uint VALUE_QUADS = (VALUE_SIZE + 3) / 4;
const float NO_SCORE = -1e30;

#define RESULT buffers[1]
#define SINKS buffers[2]
// For each line (a head of a token) and split: the sums, then the highest score and the total.
#define PARTIALS FloatQuads(buffers[3])

uint partial_index(uint line, uint split) { return (line * SPLITS + split) * (VALUE_QUADS + 1); }

void store_attended(uint line, uint quad, vec4 sums, float highest, float total) {
  if (HAS_SINKS) total += exp(Floats(SINKS).at[line % HEADS] - highest);
  store_quad(RESULT, VALUE_SIZE, line, quad, total > 0 ? sums / total : vec4(0));
}
