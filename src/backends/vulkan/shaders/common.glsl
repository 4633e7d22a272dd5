// What every shader shares. Shapes are specialisation constants, numbered from 1; buffers and the
// counts that change with the batch are push constants, so there are no descriptors.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require

layout(local_size_x_id = 0) in;
#define THREADS gl_WorkGroupSize.x
#define THREAD gl_LocalInvocationID.x
#define SHAPE(id) layout(constant_id = id) const

// `Arguments` of step.h.
layout(push_constant) uniform Arguments {
  uint64_t buffers[13];
  uint counts[5];
  uint group_count;
};

#define ARRAY(Name, Type, bytes) \
  layout(buffer_reference, std430, buffer_reference_align = bytes) buffer Name { Type at[]; }
ARRAY(Floats, float, 4);
ARRAY(FloatQuads, vec4, 16);
ARRAY(Integers, int64_t, 8);
ARRAY(Ints, int, 4);
ARRAY(Words, uint, 4);
ARRAY(WordPairs, uvec2, 8);
ARRAY(WordQuads, uvec4, 16);

#define MINUS_INFINITY uintBitsToFloat(0xff800000u)

// A dispatch is one line of groups, which the host folds to fit the device's limits. The last fold
// may hold groups beyond `group_count`.
uint group_index() { return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x; }
uint item_index() { return group_index() * THREADS + THREAD; }

bool is_within(int64_t index, uint count) { return uint64_t(index) < uint64_t(count); }

// Values 4 * quad and on of a line, with zeros beyond its end.
vec4 load_quad(uint64_t address, uint size, uint line, uint quad) {
  if (size % 4 == 0) {
    return quad < size / 4 ? FloatQuads(address).at[line * (size / 4) + quad] : vec4(0);
  }
  vec4 values = vec4(0);
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    if (4 * quad + i < size) values[i] = Floats(address).at[line * size + 4 * quad + i];
  }
  return values;
}

void store_quad(uint64_t address, uint size, uint line, uint quad, vec4 values) {
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    if (4 * quad + i < size) Floats(address).at[line * size + 4 * quad + i] = values[i];
  }
}

float add_products(vec4 a, vec4 b, float sum) {
  return fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sum))));
}

vec2 unpack_bf16(uint pair) { return uintBitsToFloat(uvec2(pair << 16, pair & 0xffff0000u)); }
