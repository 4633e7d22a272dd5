// How RoPE makes a value from its own and its partner's.
SHAPE(1) uint WIDTH = 1;
SHAPE(2) uint SIZE = 4;
SHAPE(3) uint PAIRS = 1;
SHAPE(4) uint OFFSET = 0;
SHAPE(5) bool ADJACENT = false;

struct Turn {
  uint partner;  // The value's own place if it does not turn.
  float own, other;
};

Turn turn_of(uint row, uint index) {
  const uint place = index - OFFSET;  // Wraps for the values before the offset.
  if (place >= 2 * PAIRS) return Turn(index, 1, 0);
  const uint angle = row * PAIRS + (ADJACENT ? place / 2 : place % PAIRS);
  const uint apart = ADJACENT ? 1 : PAIRS;
  const float cosine = Floats(buffers[1]).at[angle], sine = Floats(buffers[2]).at[angle];
  const bool is_first = ADJACENT ? place % 2 == 0 : place < PAIRS;
  return Turn(is_first ? index + apart : index - apart, cosine, is_first ? -sine : sine);
}
