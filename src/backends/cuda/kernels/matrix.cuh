// Decodes the blocks of matrix.h in registers, into operands for the tensor cores.
#pragma once

#include "backends/cuda/kernels/common.cuh"
#include "backends/cuda/kernels/matrix.h"

namespace myna::cuda {

/// A lane's part of 16 rows by 64 columns: four pairs for each of four steps.
using Quarter = uint32_t[4][4];

/// Weights should not push activations out of the L1 cache.
__device__ __forceinline__ uint4 load_streaming(const std::byte* address) {
  uint4 words;
  asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
               : "l"(address));
  return words;
}

struct ScaleRecord {
  uint4 record;
  uint2 factors;

  __device__ __forceinline__ void load(const Encoding& encoding, const std::byte* records,
                                       int lane) {
    if (encoding.record_bytes == 16) {
      record = reinterpret_cast<const uint4*>(records)[lane];
    } else {
      const uint2 words = reinterpret_cast<const uint2*>(records)[lane];
      record.x = words.x;
      record.y = words.y;
    }
    if (encoding.byte_scales) {
      factors = reinterpret_cast<const uint2*>(records + 32 * encoding.record_bytes)[lane / 4];
    }
  }

  /// Calls `use(first step, steps, scales, offsets)` for each group, with the two rows as x and y.
  template <class Use>
  __device__ __forceinline__ void for_each_group(const Encoding& encoding, Use use) const {
    const uint32_t words[4] = {record.x, record.y, record.z, record.w};
    const auto reals = [&](uint32_t word) {
      if (encoding.bf16_scales) {
        return float2{__uint_as_float(word << 16), __uint_as_float(word & 0xffff0000U)};
      }
      return float2{half_value(word), half_value(word >> 16)};
    };
    const auto bytes = [&](int pair, float2 factor) {
      // A biased byte in the low bits of 2^23 is a float, at a quarter of the cost of converting.
      const auto level = [&](int byte) {
        return __uint_as_float(
                   __byte_perm(words[pair / 2], 0x4b000000U, 0x7540 + pair % 2 * 2 + byte)) -
               (0x1p23F + 128);
      };
      return float2{factor.x * level(0), factor.y * level(1)};
    };
    const float2 none{0, 0};
    if (encoding.byte_scales) {
      const float2 scale = reals(factors.x), offset = reals(factors.y);
      if (!encoding.groups_of_16) {
#pragma unroll
        for (int i = 0; i < 2; ++i) use(2 * i, 2, bytes(i, scale), bytes(2 + i, offset));
      } else if (encoding.has_offsets) {
#pragma unroll
        for (int i = 0; i < 4; ++i) use(i, 1, bytes(i, scale), bytes(4 + i, offset));
      } else {
#pragma unroll
        for (int i = 0; i < 4; ++i) use(i, 1, bytes(i, scale), none);
      }
    } else if (encoding.groups_of_16) {
#pragma unroll
      for (int i = 0; i < 4; ++i) use(i, 1, reals(words[i]), none);
    } else {
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        use(2 * i, 2, reals(words[i]), encoding.has_offsets ? reals(words[2 + i]) : none);
      }
    }
  }
};

/// As `__byte_perm`, which spends an instruction on clearing the top bit of each nibble.
__device__ __forceinline__ uint32_t pick_bytes(uint32_t low, uint32_t high, uint32_t nibbles) {
  uint32_t bytes;
  asm("prmt.b32 %0, %1, %2, %3;" : "=r"(bytes) : "r"(low), "r"(high), "r"(nibbles));
  return bytes;
}

/// The eight codes of a word as levels plus 128, laid out as `Codes::Bytes`.
__device__ __forceinline__ uint2 codebook_levels(const uint32_t (&levels)[4], uint32_t word) {
  const uint32_t index = word & 0x77777777U;
  const uint32_t upper = (word >> 1 & 0x44444444U) | 0x32103210U;
  const auto four = [&](int shift) {
    return pick_bytes(pick_bytes(levels[0], levels[1], index >> shift),
                      pick_bytes(levels[2], levels[3], index >> shift), upper >> shift);
  };
  return {four(0), four(16)};
}

/// Three words of `Codes::Sixes` as four of `Codes::Bytes`, but for stray top bits.
__device__ __forceinline__ uint4 spread_sixes(uint32_t a, uint32_t b, uint32_t c) {
  return {a, b, c, (a >> 6 & 0x03030303U) | (b >> 4 & 0x0c0c0c0cU) | (c >> 2 & 0x30303030U)};
}

__device__ __forceinline__ void set_step(uint32_t (&pairs)[4], uint4 words) {
  pairs[0] = words.x;
  pairs[1] = words.y;
  pairs[2] = words.z;
  pairs[3] = words.w;
}

/// The pairs of one step, from its word of `Codes::Nibbles`.
template <uint32_t code_mask>
__device__ __forceinline__ uint4 pairs_of_nibbles(uint32_t word) {
  constexpr uint32_t mask = code_mask * 0x10001;
  return {word & mask, word & mask << 4, word >> 8 & mask, word >> 8 & mask << 4};
}

/// Likewise, from its two words of `Codes::Bytes`.
template <Codes codes>
__device__ __forceinline__ uint4 pairs_of_bytes(uint32_t first, uint32_t second) {
  const auto odd = [](uint32_t word) {
    if (codes == Codes::Floats) return (word >> 1 & 0x3f803f80U) | (word & 0x80008000U);
    return codes == Codes::Sixes ? word >> 8 & 0x003f003fU : __byte_perm(word, 0, 0x4341);
  };
  const auto even = [&](uint32_t word) {
    if (codes == Codes::Floats) return odd(word << 8);
    return word & (codes == Codes::Sixes ? 0x003f003fU : 0x00ff00ffU);
  };
  return {even(first), odd(first), even(second), odd(second)};
}

/// Three words of `Codes::Threes` as four of `Codes::Codebook`, but for stray top bits.
__device__ __forceinline__ uint4 spread_threes(uint32_t a, uint32_t b, uint32_t c) {
  return {a, b, c, (a >> 3 & 0x11111111U) | (b >> 2 & 0x22222222U) | (c >> 1 & 0x44444444U)};
}

__device__ __forceinline__ uint32_t word_of(uint4 words, int index) {
  return index == 0 ? words.x : index == 1 ? words.y : index == 2 ? words.z : words.w;
}

/// Quarter `index` of a block, whose units `take` gives once each. `straddling` keeps what a unit
/// holds of later quarters.
template <Codes codes, class Take>
__device__ __forceinline__ void unpack_quarter(const Encoding& encoding, int index, Take take,
                                               uint4& straddling, Quarter& quarter) {
  const auto for_steps = [&](auto pairs_of) {
#pragma unroll
    for (int step = 0; step < 4; ++step) set_step(quarter[step], pairs_of(step));
  };
  if constexpr (codes == Codes::Halves) {
    for_steps([&](int step) { return take(index * 4 + step); });
  } else if constexpr (units_in_block(codes) >= 6) {
    uint4 low, high;
    if constexpr (codes != Codes::Sixes) {
      low = take(index * 2);
      high = take(index * 2 + 1);
    } else if (index % 2 == 0) {
      const uint4 words = take(index / 2 * 3);
      straddling = take(index / 2 * 3 + 1);
      low = spread_sixes(words.x, words.y, words.z);
      high = spread_sixes(words.w, straddling.x, straddling.y);
    } else {
      const uint4 words = take(index / 2 * 3 + 2);
      low = spread_sixes(straddling.z, straddling.w, words.x);
      high = spread_sixes(words.y, words.z, words.w);
    }
    for_steps([&](int step) {
      const uint4 words = step < 2 ? low : high;
      return pairs_of_bytes<codes>(word_of(words, step % 2 * 2), word_of(words, step % 2 * 2 + 1));
    });
  } else if constexpr (codes == Codes::Twos) {
    if (index % 2 == 0) straddling = take(index / 2);
    for_steps([&](int step) {
      return pairs_of_nibbles<3>(word_of(straddling, index % 2 * 2 + step / 2) >> step % 2 * 2);
    });
  } else if constexpr (codes == Codes::Threes) {
    const uint4 unit = index < 3 ? take(index) : straddling;
    straddling = {straddling.y, straddling.z, unit.w, 0};
    const uint4 words = spread_threes(unit.x, unit.y, unit.z);
    for_steps([&](int step) {
      const uint32_t word = word_of(words, step) & 0x77777777U;
      return pairs_of_bytes<codes>(pick_bytes(encoding.levels[0], encoding.levels[1], word),
                                   pick_bytes(encoding.levels[0], encoding.levels[1], word >> 16));
    });
  } else {
    if (codes == Codes::Fives && index == 0) straddling = take(4);
    const uint4 words = take(index);
    for_steps([&](int step) {
      if constexpr (codes == Codes::Codebook) {
        const uint2 levels = codebook_levels(encoding.levels, word_of(words, step));
        return pairs_of_bytes<codes>(levels.x, levels.y);
      }
      const uint4 low = pairs_of_nibbles<15>(word_of(words, step));
      const uint32_t tops = codes == Codes::Fives ? word_of(straddling, index) : 0;
      const uint32_t first = tops << (4 - step), second = tops >> (4 + step);
      return uint4{low.x | (first & 0x00100010U), low.y | (first & 0x01000100U),
                   low.z | (second & 0x00100010U), low.w | (second & 0x01000100U)};
    });
  }
}

/// Calls `use(index, quarter)` four times with the bare codes of a block.
template <Codes codes, class Use>
__device__ __forceinline__ void read_block(const Encoding& encoding, const std::byte* block,
                                           Use use) {
  const auto take = [&](int unit) {
    return reinterpret_cast<const uint4*>(block + unit * unit_bytes)[lane_index()];
  };
  uint4 straddling{};
#pragma unroll
  for (int index = 0; index < 4; ++index) {
    Quarter quarter;
    unpack_quarter<codes>(encoding, index, take, straddling, quarter);
    use(index, quarter);
  }
}

/// Reads consecutive blocks for one warp. Each register is loaded again as soon as it has been
/// decoded, which keeps 2 KB a warp in flight with no shared memory and no barrier.
class BlockReader {
 public:
  /// The same for every encoding, so that it can run before a kernel's code branches.
  __device__ __forceinline__ void start(const Encoding& encoding, const std::byte* block) {
    at_ = block + lane_index() * 16;
#pragma unroll
    for (int i = 0; i < 4; ++i)
      units_[i] = load_streaming(at_ + min(i, units_in_block(encoding.codes) - 1) * unit_bytes);
    if (encoding.codes != Codes::Halves) {
      scales_.load(encoding, block + encoding.records_offset(), lane_index());
    }
  }

  __device__ __forceinline__ const std::byte* block() const { return at_ - lane_index() * 16; }

  /// Those of the block that is read next.
  __device__ __forceinline__ const ScaleRecord& scales() const { return scales_; }

  /// Calls `use(index, quarter)` four times with bare codes, and moves on to the next block if
  /// there is one.
  template <Codes codes, class Use>
  __device__ __forceinline__ void read(const Encoding& encoding, int block_bytes, bool has_next,
                                       Use use) {
    constexpr int units = units_in_block(codes), ring = units % 3 == 0 ? 3 : std::min(units, 4);
    if constexpr (codes != Codes::Halves) {
      if (has_next)
        scales_.load(encoding, block() + block_bytes + units * unit_bytes, lane_index());
    }
    const auto take = [&](int unit) {
      // The top bits of Fives have no place in the ring.
      if (unit >= units / ring * ring) return load_streaming(at_ + unit * unit_bytes);
      const uint4 words = units_[unit % ring];
      if (unit + ring < units / ring * ring) {
        units_[unit % ring] = load_streaming(at_ + (unit + ring) * unit_bytes);
      } else if (has_next) {
        units_[unit % ring] = load_streaming(at_ + block_bytes + unit % ring * unit_bytes);
      }
      return words;
    };
    uint4 straddling{};
#pragma unroll
    for (int index = 0; index < 4; ++index) {
      Quarter quarter;
      unpack_quarter<codes>(encoding, index, take, straddling, quarter);
      use(index, quarter);
    }
    at_ += block_bytes;
  }

 private:
  const std::byte* at_;
  uint4 units_[4];
  ScaleRecord scales_;
};

/// Turns the codes of a block into values. Each lane decodes its own record, and the warp exchanges
/// them through this, in shared memory.
class ScaleExchange {
 public:
  template <Codes codes>
  __device__ __forceinline__ void share(const Encoding& encoding, const ScaleRecord& record) {
    const float boost = encoding.boost, lower_boost = raises_lower_row(codes) ? boost / 16 : boost;
    const float shrink = -0x1p-24F * boost;
    uint32_t scales[4], offsets[4];
    record.for_each_group(encoding, [&](int step, int steps, float2 scale, float2 offset) {
      scales[step] = scales[step + steps - 1] = pack_halves(scale.x * boost, scale.y * lower_boost);
      offsets[step] = offsets[step + steps - 1] =
          pack_halves(encoding.lowering(scale.x, offset.x) * shrink,
                      encoding.lowering(scale.y, offset.y) * shrink);
    });
    __syncwarp();
    scales_[slot(lane_index() % 4)] = {scales[0], scales[1], scales[2], scales[3]};
    offsets_[slot(lane_index() % 4)] = {offsets[0], offsets[1], offsets[2], offsets[3]};
    __syncwarp();
  }

  __device__ __forceinline__ void apply(int index, Quarter& quarter) const {
    const uint4 scale_words = scales_[slot(index)], offset_words = offsets_[slot(index)];
    const auto* scales = reinterpret_cast<const __half2*>(&scale_words);
    const auto* offsets = reinterpret_cast<const __half2*>(&offset_words);
#pragma unroll
    for (int step = 0; step < 4; ++step) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        auto& pair = reinterpret_cast<__half2&>(quarter[step][i]);
        pair = i % 2 ? __hfma2(pair, __high2half2(scales[step]), __high2half2(offsets[step]))
                     : __hfma2(pair, __low2half2(scales[step]), __low2half2(offsets[step]));
      }
    }
  }

 private:
  /// Free of bank conflicts both when lanes write their own and when four read the same.
  static __device__ __forceinline__ int slot(int quarter) {
    return quarter * 8 + (lane_index() / 4 ^ quarter * 2);
  }

  uint4 scales_[warp_lanes];
  uint4 offsets_[warp_lanes];
};

/// Calls `use(index, quarter)` four times with the values of a block.
template <Codes codes, class Use>
__device__ __forceinline__ void read_values(const Encoding& encoding, const std::byte* block,
                                            ScaleExchange& exchange, Use use) {
  if constexpr (codes != Codes::Halves) {
    ScaleRecord record;
    record.load(encoding, block + units_in_block(codes) * unit_bytes, lane_index());
    exchange.share<codes>(encoding, record);
  }
  read_block<codes>(encoding, block, [&](int index, Quarter& quarter) {
    if constexpr (codes != Codes::Halves) exchange.apply(index, quarter);
    use(index, quarter);
  });
}

template <Codes value, bool usual = false>
struct CodesConstant {
  static constexpr Codes codes = value;
  static constexpr bool is_usual = usual;
};

/// Calls `body(CodesConstant, encoding)`, with as much of the encoding known at compile time as its
/// codes settle.
template <class Body>
__device__ __forceinline__ void with_encoding(const Encoding& encoding, Body body) {
  const auto fixed = [&](auto kind, Encoding known) __attribute__((always_inline)) {
    known.codes = decltype(kind)::codes;
    known.record_bytes = 8;
    known.block_bytes = known.records_offset() + 32 * 8 + (known.byte_scales ? 64 : 0);
    known.boost = encoding.boost;
    body(kind, known);
  };
  const auto varied = [&](auto kind) __attribute__((always_inline)) {
    constexpr Codes codes = decltype(kind)::codes;
    Encoding known = encoding;
    known.codes = codes;
    known.usual = Usual::No;
    if (codes == Codes::Codebook || codes == Codes::Threes) known.has_offsets = false;
    if (codes != Codes::Codebook) known.bf16_scales = false;
    body(kind, known);
  };
  if (encoding.usual == Usual::Q4K) {
    fixed(CodesConstant<Codes::Nibbles, true>{},
          {.byte_scales = true, .has_offsets = true, .usual = Usual::Q4K});
  } else if (encoding.usual == Usual::Q6K) {
    fixed(CodesConstant<Codes::Sixes, true>{},
          {.groups_of_16 = true, .byte_scales = true, .usual = Usual::Q6K, .zero_point = 32});
  } else if (encoding.usual == Usual::Q8) {
    fixed(CodesConstant<Codes::Bytes, true>{}, {.usual = Usual::Q8, .zero_point = 128});
  } else if (encoding.codes == Codes::Halves) {
    body(CodesConstant<Codes::Halves>{}, encoding);
  } else if (encoding.codes == Codes::Floats) {
    fixed(CodesConstant<Codes::Floats>{}, {.bf16_scales = true});
  } else if (encoding.codes == Codes::Nibbles) {
    varied(CodesConstant<Codes::Nibbles>{});
  } else if (encoding.codes == Codes::Codebook) {
    varied(CodesConstant<Codes::Codebook>{});
  } else if (encoding.codes == Codes::Fives) {
    varied(CodesConstant<Codes::Fives>{});
  } else if (encoding.codes == Codes::Threes) {
    varied(CodesConstant<Codes::Threes>{});
  } else {
    varied(CodesConstant<Codes::Twos>{});
  }
}

}  // namespace myna::cuda
