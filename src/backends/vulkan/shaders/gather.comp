#version 450
// Entries of any number of words, chosen by index: gathers, rows of integer tables, and the
// selection of outputs.
#include "common.glsl"

SHAPE(1) uint ENTRY_WORDS = 1;
SHAPE(2) uint PICKS = 1;         // From each line.
SHAPE(3) uint SOURCE_LINES = 0;  // After which a constant source repeats; 0 if it has rows.

void main() {
  const uint item = item_index(), entries = counts[1];
  if (item >= counts[0]) return;
  const uint pick = item / ENTRY_WORDS;
  const uint line = SOURCE_LINES == 0 ? pick / PICKS : pick / PICKS % max(SOURCE_LINES, 1);
  const int64_t index = Integers(buffers[1]).at[pick];
  uint word = 0;
  if (is_within(index, entries)) {
    word = Words(buffers[0]).at[(line * entries + uint(index)) * ENTRY_WORDS + item % ENTRY_WORDS];
  }
  Words(buffers[2]).at[item] = word;
}
