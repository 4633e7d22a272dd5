// Turns the header of an integer block into a float scale, and offset, for each group of codes.
#pragma once

#include "backends/cpu/kernels/bit_planes.h"

namespace myna::cpu::MYNA_ISA {

/// Where the floats of successive groups go, `stride` vectors apart.
struct ScaleTarget {
  Floats* scales;
  Floats* offsets;  ///< Negated, so that they are added.
  int stride;
};

template <int Bits, int Groups, bool Offsets>
MYNA_INLINE void expand_group_fields(const std::byte* fields, Floats scale, Floats offset_scale,
                                     const ScaleTarget& target) {
  constexpr int steps = Groups * (Offsets ? 2 : 1) / 4;
  MYNA_UNROLL
  for (int step = 0; step < steps; ++step) {
    const Words bytes = read_step<Bits>(fields, steps, step);
    MYNA_UNROLL
    for (int i = 0; i < 4; ++i) {
      const int field = step * 4 + i;
      const Floats value = to_floats((Ints)(bytes << (24 - 8 * i)) >> 24);
      if (field < Groups) {
        target.scales[field * target.stride] = value * scale;
      } else {
        target.offsets[(field - Groups) * target.stride] = value * offset_scale;
      }
    }
  }
}

/// Expands the header of a block of `columns` for the rows of one vector. Gives where it ends.
template <int Group, bool Offsets>
MYNA_INLINE const std::byte* expand_scales(const MatrixLayout& layout, const std::byte* block,
                                           int columns, int vector, const ScaleTarget& target) {
  constexpr int scale_bytes = strip_rows * sizeof(uint16_t);
  const auto scale_at = [&](int index) {
    const auto bits = load<Halves>(block + index * scale_bytes + vector * sizeof(Halves));
    return (layout.bf16_scales ? from_bf16(bits) : from_f16(bits)) * layout.factor;
  };
  if (layout.group_scale_bits == 0) {
    const int groups = columns / Group;
    for (int group = 0; group < groups; ++group) {
      target.scales[group * target.stride] = scale_at(group);
      if constexpr (Offsets) target.offsets[group * target.stride] = -scale_at(groups + group);
    }
    return block + groups * (Offsets ? 2 : 1) * scale_bytes;
  }

  constexpr int groups = block_columns / Group;
  const std::byte* fields = block + (Offsets ? 2 : 1) * scale_bytes;
  const std::byte* own_fields = fields + vector * sizeof(Words);
  const Floats scale = scale_at(0);
  const Floats offset_scale = Offsets ? -scale_at(1) : Floats{};
  if (layout.group_scale_bits == 8) {
    expand_group_fields<8, groups, Offsets>(own_fields, scale, offset_scale, target);
  } else if (layout.group_scale_bits == 6) {
    expand_group_fields<6, groups, Offsets>(own_fields, scale, offset_scale, target);
  } else {
    expand_group_fields<4, groups, Offsets>(own_fields, scale, offset_scale, target);
  }
  return fields + plane_bytes(layout.group_scale_bits, groups * (Offsets ? 2 : 1) / 4);
}

}  // namespace myna::cpu::MYNA_ISA
