#version 450
// The indices of a line's largest values. In a short line each thread counts the values that beat
// its own, and may go on to a router's shares; in a long one the group finds the winners one by one.
#include "common.glsl"
#include "group.glsl"

SHAPE(1) uint SIZE = 1;
SHAPE(2) uint WANTED = 1;
// What the softmax that gives the shares is taken over.
const uint NOTHING = 0, CHOSEN = 1, ALL = 2;
SHAPE(3) uint SOFTMAX_OF = 0;

const uint RANKED = SIZE <= THREADS ? SIZE : 1;
#include "ranks.glsl"

float raw_value(uint index) { return Floats(buffers[0]).at[group_index() * SIZE + index]; }

float value_at(uint index) {
  const uint bits = floatBitsToUint(raw_value(index));
  return (bits & 0x7fffffffu) > 0x7f800000u ? MINUS_INFINITY : uintBitsToFloat(bits);
}

bool beats(float a, int a_index, float b, int b_index) {
  return a > b || (a == b && a_index < b_index);
}

void rank_short_line() {
  const float own = raw_value(min(THREAD, SIZE - 1));
  share_orders(buffers[0], group_index());
  barrier();
  const uint rank = rank_of(min(THREAD, SIZE - 1));
  const bool is_chosen = THREAD < SIZE && rank < WANTED;
  if (is_chosen) Integers(buffers[1]).at[group_index() * WANTED + rank] = int64_t(THREAD);
  if (SOFTMAX_OF == NOTHING) return;
  const float weight = exp(own - group_max(own));
  const float total = group_sum((SOFTMAX_OF == ALL ? THREAD < SIZE : is_chosen) ? weight : 0);
  if (is_chosen) Floats(buffers[2]).at[group_index() * WANTED + rank] = weight / total;
}

void search_long_line() {
  float last = -MINUS_INFINITY;
  int last_index = -1;
  for (uint rank = 0; rank < WANTED; ++rank) {
    float best = MINUS_INFINITY;
    int best_index = int(SIZE);
    for (int i = int(THREAD); i < int(SIZE); i += int(THREADS)) {
      const float value = value_at(i);
      if (beats(last, last_index, value, i) && beats(value, i, best, best_index)) {
        best = value;
        best_index = i;
      }
    }
    last = group_max(best);
    last_index = int(-group_max(-float(best == last ? best_index : int(SIZE))));
    if (THREAD == 0) Integers(buffers[1]).at[group_index() * WANTED + rank] = int64_t(last_index);
  }
}

void main() {
  if (SIZE <= THREADS) rank_short_line();
  else search_long_line();
}
