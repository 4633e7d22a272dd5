// Reading and writing the bit fields of a block.
#pragma once

#include <array>
#include <cstdint>

#include "formats/unaligned.h"

namespace myna::formats {

/// Where a block keeps bits `shift` to `shift + width` of each of `count` small integers.
/// A run of bytes holds consecutive integers in its lowest bits, the next ones above those, and so
/// on. With a run of one byte, that is plain sequential packing.
struct BitField {
  int offset;
  int count;
  int width;
  int run = 1;
  int shift = 0;
};

/// Byte i of the result is bit i of `byte`.
inline uint64_t spread_bits(uint8_t byte) {
  constexpr uint64_t ones = 0x0101010101010101;
  return ((byte * ones & 0x8040201008040201) + 0x7f * ones) >> 7 & ones;
}

/// The field with shift 0 replaces the integers; later ones add their bits.
template <BitField field, class Byte>
void read_bits(const uint8_t* __restrict block, Byte* __restrict integers) {
  constexpr int planes = 8 / field.width;
  const uint8_t* bytes = block + field.offset;
  for (int first = 0; first < field.count; first += field.run * planes, bytes += field.run) {
    if constexpr (field.width == 1 && field.run == 1) {
      const uint64_t low = field.shift == 0 ? 0 : load<uint64_t>(integers + first);
      store(integers + first, low | spread_bits(*bytes) << field.shift);
    } else {
#pragma GCC unroll 8
      for (int plane = 0; plane < planes; ++plane) {
        Byte* out = integers + first + plane * field.run;
#pragma omp simd
        for (int i = 0; i < field.run; ++i) {
          const uint8_t bits = bytes[i] >> plane * field.width & ((1 << field.width) - 1);
          out[i] = (field.shift == 0 ? 0 : out[i]) | bits << field.shift;
        }
      }
    }
  }
}

/// The field's bits in the block must be zero.
template <BitField field, class Byte>
void write_bits(const Byte* __restrict integers, uint8_t* __restrict block) {
  constexpr int planes = 8 / field.width;
  uint8_t* bytes = block + field.offset;
  for (int first = 0; first < field.count; first += field.run * planes, bytes += field.run) {
    for (int plane = 0; plane < planes; ++plane) {
      for (int i = 0; i < field.run; ++i) {
        const int bits = integers[first + plane * field.run + i] >> field.shift;
        bytes[i] |= (bits & ((1 << field.width) - 1)) << plane * field.width;
      }
    }
  }
}

/// Copies bytes, adding a constant modulo 256.
template <int count, class From, class To>
void copy_adding(const From* __restrict from, int addend, To* __restrict to) {
#pragma omp simd
  for (int i = 0; i < count; ++i) to[i] = static_cast<To>(from[i] + addend);
}

/// Six-bit signed scales, stored with 32 added, in two fields.
template <BitField low, BitField high>
struct BiasedScales {
  static void read(const uint8_t* block, int8_t* scales) {
    std::array<uint8_t, low.count> biased;
    read_bits<low>(block, biased.data());
    read_bits<high>(block, biased.data());
    copy_adding<low.count>(biased.data(), -32, scales);
  }

  static void write(const int8_t* scales, uint8_t* block) {
    std::array<uint8_t, low.count> biased;
    copy_adding<low.count>(scales, 32, biased.data());
    write_bits<low>(biased.data(), block);
    write_bits<high>(biased.data(), block);
  }
};

}  // namespace myna::formats
