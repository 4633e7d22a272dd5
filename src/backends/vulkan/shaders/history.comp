#version 450
// A window over a sequence's recent rows, written out or convolved. A thread takes one word of the
// row through all of the sequence's tokens, and then updates that word's column of the slot.
#include "common.glsl"
#include "batch.glsl"

SHAPE(1) uint WORDS = 1;
SHAPE(2) uint EARLIER = 0;
SHAPE(3) uint SLOT_BYTES = 0;
SHAPE(4) bool CONVOLVES = false;
SHAPE(5) uint PIECE_SLOTS = 0;

void main() {
  if (item_index() >= counts[0]) return;
  const uint column = item_index() % WORDS;
  const Sequence owner = sequence_at(item_index() / WORDS);
  Words slot = Words(block_address(buffers[1], owner.slot, SLOT_BYTES, PIECE_SLOTS));
  uint window[EARLIER + 1];
  for (uint i = 0; i < EARLIER; ++i) {
    window[i] = owner.position == 0 ? 0 : slot.at[i * WORDS + column];
  }
  for (uint token = owner.first_token; token < owner.first_token + owner.count; ++token) {
    window[EARLIER] = Words(buffers[2]).at[token * WORDS + column];
    float sum = 0;
    for (uint i = 0; i <= EARLIER; ++i) {
      if (CONVOLVES) {
        sum += Floats(buffers[4]).at[column * (EARLIER + 1) + i] * uintBitsToFloat(window[i]);
      } else {
        Words(buffers[3]).at[(token * (EARLIER + 1) + i) * WORDS + column] = window[i];
      }
    }
    if (CONVOLVES) Floats(buffers[3]).at[token * WORDS + column] = sum;
    for (uint i = 0; i < EARLIER; ++i) window[i] = window[i + 1];
  }
  for (uint i = 0; i < EARLIER; ++i) slot.at[i * WORDS + column] = window[i];
}
