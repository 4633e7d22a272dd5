#version 450
// For each expert, a count and then the lines that chose it. Their order changes no result.
#include "common.glsl"

shared uint found;

void main() {
  const uint expert = group_index(), lines = counts[0];
  Words lists = Words(buffers[1]);
  if (THREAD == 0) found = 0;
  barrier();
  for (uint line = THREAD; line < lines; line += THREADS) {
    if (Integers(buffers[0]).at[line] == int64_t(expert)) {
      const uint place = atomicAdd(found, 1);
      lists.at[expert * (lines + 1) + 1 + place] = line;
    }
  }
  barrier();
  if (THREAD == 0) lists.at[expert * (lines + 1)] = found;
}
