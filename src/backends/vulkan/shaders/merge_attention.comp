#version 450
// Joins the splits of attention.comp. A thread takes four values.
#include "common.glsl"
#include "attention.glsl"

void main() {
  if (item_index() >= counts[0]) return;
  const uint line = item_index() / VALUE_QUADS, quad = item_index() % VALUE_QUADS;
  float highest = NO_SCORE, total = 0;
  vec4 sums = vec4(0);
  for (uint split = 0; split < SPLITS; ++split) {
    const uint at = partial_index(line, split);
    const vec4 summary = PARTIALS.at[at + VALUE_QUADS];
    const float higher = max(highest, summary.x);
    const float kept = exp(highest - higher), share = exp(summary.x - higher);
    sums = kept * sums + share * PARTIALS.at[at + quad];
    total = kept * total + share * summary.y;
    highest = higher;
  }
  store_attended(line, quad, sums, highest, total);
}
