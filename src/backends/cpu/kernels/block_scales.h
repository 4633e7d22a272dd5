// Turns the header of an integer block into a scale, and offset, for each group of codes.
#pragma once

#include "backends/cpu/kernels/bit_planes.h"
#include "backends/cpu/kernels/summing.h"

namespace myna::cpu::MYNA_ISA {

inline constexpr int strip_scale_bytes = strip_rows * sizeof(uint16_t);

constexpr int nested_field_bits(int group, bool offsets) {
  return !offsets ? 8 : group == 16 ? 4 : 6;
}

/// Kernels for nested scales read only headers like those of the K types, which spares them tests.
MYNA_INLINE bool has_nested_header(const MatrixLayout& layout) {
  return layout.group_scale_bits == nested_field_bits(layout.group_values, layout.has_offsets) &&
         !layout.bf16_scales && layout.factor == 1;
}

/// Nested scales come as their block's scale, then the groups' own. Offsets are in its units.
template <class How>
constexpr int block_scale_count = How::nested ? 1 : 0;

/// Where the vectors of successive groups go, `stride` vectors apart. A nested group scale is an
/// integer, in both halves of each word.
struct ScaleTarget {
  Floats* scales;
  Floats* offsets;  ///< Negated, so that they are added.
  int stride;
};

/// Byte `index` of each word, with its sign.
MYNA_INLINE Ints signed_byte(Words bytes, int index) {
  return (Ints)(bytes << (24 - 8 * index)) >> 24;
}

/// The bytes of each word that `choice` numbers, and zero for 0x80.
MYNA_INLINE Words choose_bytes(Words bytes, uint32_t choice) {
  Words indices;
  MYNA_UNROLL
  for (int i = 0; i < lanes; ++i) indices[i] = choice + i % 4 * 0x04040404U;
  return look_up_bytes(bytes, indices);
}

/// Byte `index` of each word in both of its halves. Only fields of 8 bits have signs.
template <int Bits>
MYNA_INLINE Words doubled_byte(Words bytes, int index) {
  using Shorts = int16_t __attribute__((vector_size(lanes * 4)));
  if constexpr (Bits < 8) return choose_bytes(bytes, 0x80008000 + index * 0x00010001);
  return (Words)((Shorts)choose_bytes(bytes, index * 0x01010101) >> 8);
}

template <int Bits, class How>
MYNA_INLINE void expand_group_fields(const std::byte* fields, Floats scale, Floats offset_scale,
                                     const ScaleTarget& target) {
  constexpr int groups = block_columns / How::group;
  constexpr int steps = groups * (How::offsets ? 2 : 1) / 4;
  Words kept = ~Words{};
  if constexpr (How::nested && How::offsets) {
    // A scale of zero is no unit for offsets, so the group scales take the zero instead.
    kept = (Words)(scale != 0);
    scale = kept ? scale : splat(1);
    offset_scale /= scale;
  }
  if constexpr (How::nested) target.scales[0] = scale;
  MYNA_UNROLL
  for (int step = 0; step < steps; ++step) {
    Words bytes = read_step<Bits>(fields, steps, step);
    if (step * 4 < groups) bytes &= kept;
    MYNA_UNROLL
    for (int i = 0; i < 4; ++i) {
      const int field = step * 4 + i;
      const Floats value =
          to_floats(How::nested && Bits < 8 ? (Ints)choose_bytes(bytes, 0x80808000 + i)
                                            : signed_byte(bytes, i));
      if (field >= groups) {
        target.offsets[(field - groups) * target.stride] = value * offset_scale;
      } else if constexpr (How::nested) {
        target.scales[(1 + field) * target.stride] = (Floats)doubled_byte<Bits>(bytes, i);
      } else {
        target.scales[field * target.stride] = value * scale;
      }
    }
  }
}

/// Expands the header of a block of `columns` for the rows of one vector. Gives where it ends.
template <class How>
MYNA_INLINE const std::byte* expand_scales(const MatrixLayout& layout, const std::byte* block,
                                           int columns, int vector, const ScaleTarget& target) {
  constexpr int parts = How::offsets ? 2 : 1;
  const auto scale_at = [&](int index) {
    const auto bits = load<Halves>(block + index * strip_scale_bytes + vector * sizeof(Halves));
    if constexpr (How::nested) return from_f16(bits);
    return (layout.bf16_scales ? from_bf16(bits) : from_f16(bits)) * layout.factor;
  };
  if (!How::nested && layout.group_scale_bits == 0) {
    const int groups = columns / How::group;
    const int sharing = __builtin_ctz(layout.scale_values / How::group);
    const int count = groups >> sharing;
    for (int group = 0; group < groups; ++group) {
      target.scales[group * target.stride] = scale_at(group >> sharing);
      if constexpr (How::offsets) target.offsets[group * target.stride] = -scale_at(count + group);
    }
    return block + count * parts * strip_scale_bytes;
  }

  const std::byte* fields = block + parts * strip_scale_bytes;
  const std::byte* own_fields = fields + vector * sizeof(Words);
  const Floats scale = scale_at(0);
  const Floats offset_scale = How::offsets ? -scale_at(1) : Floats{};
  const int field_bits =
      How::nested ? nested_field_bits(How::group, How::offsets) : layout.group_scale_bits;
  if (field_bits == 8) {
    expand_group_fields<8, How>(own_fields, scale, offset_scale, target);
  } else if (field_bits == 6) {
    expand_group_fields<6, How>(own_fields, scale, offset_scale, target);
  } else {
    expand_group_fields<4, How>(own_fields, scale, offset_scale, target);
  }
  return fields + plane_bytes(field_bits, block_columns / How::group * parts / 4);
}

}  // namespace myna::cpu::MYNA_ISA
