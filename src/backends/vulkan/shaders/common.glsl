// What every shader shares. Shapes are specialisation constants, numbered from 1; buffers and the
// counts that change with the batch are push constants, so there are no descriptors.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require

layout(local_size_x_id = 0) in;
#define THREADS gl_WorkGroupSize.x
#ifdef WHOLE_SUBGROUPS
// Neighbouring threads are lanes of one subgroup, whose size the host has fixed.
#extension GL_KHR_shader_subgroup_shuffle : require
layout(constant_id = 31) const uint LANES = 32;
#define LANE gl_SubgroupInvocationID
#define THREAD (gl_SubgroupID * LANES + LANE)
#else
#define THREAD gl_LocalInvocationID.x
#endif
#define SHAPE(id) layout(constant_id = id) const

// `Arguments` of step.h.
layout(push_constant) uniform Arguments {
  uint64_t buffers[13];
  uint counts[5];
  uint first_group;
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

// A step is one line of groups, which the host may cut into several dispatches.
uint group_index() { return first_group + gl_WorkGroupID.x; }
uint item_index() { return group_index() * THREADS + THREAD; }

// A block of a `BlockArray`. Where that is in pieces, `start` is the list of their addresses.
uint64_t block_address(uint64_t start, uint index, uint bytes, uint piece_blocks) {
  if (piece_blocks == 0) return start + uint64_t(index) * uint64_t(bytes);
  return uint64_t(Integers(start).at[index / piece_blocks]) +
         uint64_t(index % piece_blocks) * uint64_t(bytes);
}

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
  if (size % 4 == 0) {
    if (quad < size / 4) FloatQuads(address).at[line * (size / 4) + quad] = values;
    return;
  }
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    if (4 * quad + i < size) Floats(address).at[line * size + 4 * quad + i] = values[i];
  }
}

float add_products(vec4 a, vec4 b, float sum) {
  return fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sum))));
}

float largest_of(vec4 values) { return max(max(values.x, values.y), max(values.z, values.w)); }

// A word that orders as the float does, with NaN as minus infinity.
uint order_of(uint bits) {
  if ((bits & 0x7fffffffu) > 0x7f800000u) bits = 0xff800000u;
  return bits > 0x80000000u ? ~bits : bits | 0x80000000u;
}

uvec2 pack_halves(vec4 values) { return uvec2(packHalf2x16(values.xy), packHalf2x16(values.zw)); }

vec2 unpack_bf16(uint pair) { return uintBitsToFloat(uvec2(pair << 16, pair & 0xffff0000u)); }
