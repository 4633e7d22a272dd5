#version 450
// RoPE over heads that fit a group, with the RMS norm before it and the cache write after it. A
// thread takes four values.
#include "common.glsl"
#include "cache_rows.glsl"
#include "rope.glsl"

SHAPE(6) bool WRITES_CACHE = false;
SHAPE(20) bool IS_NORMED = false;
SHAPE(21) float EPSILON = 0;
SHAPE(22) bool HAS_SCALE = false;

const uint QUADS = SIZE / 4;
const uint LINES = THREADS / QUADS;

shared vec4 quads[THREADS];
shared float squares[THREADS];

void main() {
  const uint wanted = group_index() * LINES + THREAD / QUADS, line = min(wanted, counts[0] - 1);
  const uint quad = THREAD % QUADS, first = THREAD - quad;
  vec4 values = load_quad(buffers[4], SIZE, line, quad);
  squares[THREAD] = dot(values, values);
  if (HAS_SCALE) values *= load_quad(buffers[5], SIZE, 0, quad);
  quads[THREAD] = values;
  Turn turns[4];
  [[unroll]] for (uint i = 0; i < 4; ++i) turns[i] = turn_of(line * SIZE / WIDTH, 4 * quad + i);
  uint64_t page;
  uint cache_line;
  const bool is_cached = WRITES_CACHE && find_cache_line(buffers[3], line, page, cache_line);
  barrier();
  if (wanted != line || THREAD >= LINES * QUADS) return;

  [[unroll]] for (uint i = 0; i < 4; ++i) {
    const uint partner = turns[i].partner;
    if (partner == 4 * quad + i) continue;
    values[i] = values[i] * turns[i].own + quads[first + partner / 4][partner % 4] * turns[i].other;
  }
  if (IS_NORMED) {
    float sum = 0;
    [[unroll]] for (uint i = 0; i < QUADS; ++i) sum += squares[first + i];
    values *= inversesqrt(sum / float(SIZE) + EPSILON);
  }
  if (is_cached) write_floats(page, cache_line, quad, values);
  if (!WRITES_CACHE) store_quad(buffers[3], SIZE, line, quad, values);
}
