#version 450
// The indices of a line's largest values. In a short line each thread counts the values that beat
// its own; in a long one the group finds the winners one by one.
#include "common.glsl"
#include "group.glsl"

SHAPE(1) uint SIZE = 1;
SHAPE(2) uint WANTED = 1;

shared float short_line[THREADS];

float value_at(uint index) {
  const uint bits = Words(buffers[0]).at[group_index() * SIZE + index];
  return (bits & 0x7fffffffu) > 0x7f800000u ? MINUS_INFINITY : uintBitsToFloat(bits);
}

bool beats(float a, int a_index, float b, int b_index) {
  return a > b || (a == b && a_index < b_index);
}

void rank_short_line() {
  const float own = value_at(min(THREAD, SIZE - 1));
  short_line[THREAD] = own;
  barrier();
  uint rank = 0;
  for (int i = 0; i < int(SIZE); ++i) rank += uint(beats(short_line[i], i, own, int(THREAD)));
  if (THREAD < SIZE && rank < WANTED) {
    Integers(buffers[1]).at[group_index() * WANTED + rank] = int64_t(THREAD);
  }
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
  if (group_index() >= group_count) return;
  if (SIZE <= THREADS) rank_short_line();
  else search_long_line();
}
