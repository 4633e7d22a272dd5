#version 450
// Joins the splits of attention. A group takes 32 quads of a line; a thread takes one of them for
// every so many splits, so that all are fetched at once.
#include "common.glsl"
#include "attention.glsl"

const uint SHARERS = THREADS / 32;
const uint EACH = SPLITS / SHARERS;
const uint BLOCKS = (VALUE_QUADS + 31) / 32;

shared vec4 shared_sums[THREADS];
shared vec2 summaries[SHARERS];

vec4 sums = vec4(0);
float highest = NO_SCORE, total = 0;

void join(vec4 part, vec2 summary) {
  const float higher = max(highest, summary.x);
  const float kept = exp(highest - higher), share = exp(summary.x - higher);
  sums = kept * sums + share * part;
  total = kept * total + share * summary.y;
  highest = higher;
}

void main() {
  const uint line = group_index() / BLOCKS, quad = group_index() % BLOCKS * 32 + THREAD % 32;
  vec2 own_summaries[EACH];
  vec4 parts[EACH];
  [[unroll]] for (uint i = 0; i < EACH; ++i) {
    own_summaries[i] = PARTIALS.at[partial_index(line, i * SHARERS + THREAD / 32) + VALUE_QUADS].xy;
  }
  [[unroll]] for (uint i = 0; i < EACH; ++i) {
    parts[i] = vec4(0);
    // A split without keys need not write its sums.
    if (own_summaries[i].y != 0 && quad < VALUE_QUADS) {
      parts[i] = PARTIALS.at[partial_index(line, i * SHARERS + THREAD / 32) + quad];
    }
  }
  [[unroll]] for (uint i = 0; i < EACH; ++i) join(parts[i], own_summaries[i]);
  shared_sums[THREAD] = sums;
  if (THREAD % 32 == 0) summaries[THREAD / 32] = vec2(highest, total);
  barrier();
  if (THREAD >= 32) return;
  [[unroll]] for (uint i = 1; i < SHARERS; ++i) join(shared_sums[32 * i + THREAD], summaries[i]);
  store_attended(line, quad, sums, highest, total);
}
