// Brings weights into the forms that the matrix kernels read.
#include "backends/cpu/kernels/bit_planes.h"
#include "backends/cpu/kernels/matrix_loops.h"
#include "backends/cpu/kernels/routines.h"

namespace myna::cpu::MYNA_ISA {
namespace {

using Step = Words[strip_vectors];
constexpr int steps_at_once = 16;

/// Writes bits `First` to `First + Bits` of the steps' bytes as one plane.
template <int Bits, int First>
MYNA_INLINE std::byte* write_plane(const Step* steps, int count, std::byte* out) {
  constexpr int sharing = 8 / Bits;
  for (int step = 0; step < count; step += sharing) {
    for (int v = 0; v < strip_vectors; ++v, out += sizeof(Words)) {
      Words merged{};
      MYNA_UNROLL
      for (int i = 0; i < sharing; ++i)
        merged |= (steps[step + i][v] >> First & mask_of_bytes(Bits)) << i * Bits;
      store(out, merged);
    }
  }
  return out;
}

MYNA_INLINE std::byte* write_six_bits(const Step* steps, int count, std::byte* out) {
  for (int step = 0; step < count; step += 4, out += 3 * strip_step_bytes) {
    for (int v = 0; v < strip_vectors; ++v) {
      const auto field = [&](int i) { return steps[step + i][v] & mask_of_bytes(6); };
      const Words tops = field(3) ^ overlay(field(0), field(1), field(2));
      MYNA_UNROLL
      for (int i = 0; i < 3; ++i) {
        store(out + i * strip_step_bytes + v * sizeof(Words),
              field(i) | (tops >> 2 * i & mask_of_bytes(2)) << 6);
      }
    }
  }
  return out;
}

MYNA_INLINE std::byte* write_halves(const Step* steps, int count, std::byte* out) {
  for (int half = 0; half < 2 * count; ++half) {
    for (int v = 0; v < strip_vectors; ++v, out += sizeof(Halves)) {
      store(out, __builtin_convertvector(steps[half / 2][v] >> half % 2 * 16, Halves));
    }
  }
  return out;
}

template <int Bits>
MYNA_INLINE std::byte* write_run(const Step* steps, int count, std::byte* out) {
  constexpr int low = low_plane_bits(Bits);
  if constexpr (Bits == 16) {
    return write_halves(steps, count, out);
  } else if constexpr (Bits == 6) {
    return write_six_bits(steps, count, out);
  } else if constexpr (Bits == low) {
    return write_plane<low, 0>(steps, count, out);
  } else {
    return write_plane<Bits - low, low>(steps, count, write_plane<low, 0>(steps, count, out));
  }
}

template <int Bits>
void interleave_bits(const std::byte* rows, size_t stride, int steps, int run_steps,
                     std::byte* out) {
  for (int first = 0; first < steps; first += steps_at_once) {
    Step turned[steps_at_once];
    for (int v = 0; v < strip_vectors; ++v) {
      for (int step = 0; step < steps_at_once; step += lanes) {
        Words square[lanes];
        MYNA_UNROLL
        for (int i = 0; i < lanes; ++i)
          square[i] = load<Words>(rows + (v * lanes + i) * stride + (first + step) * 4);
        transpose(square);
        MYNA_UNROLL
        for (int i = 0; i < lanes; ++i) turned[step + i][v] = square[i];
      }
    }
    for (int step = 0; step < least(steps_at_once, steps - first); step += run_steps) {
      out = write_run<Bits>(turned + step, run_steps, out);
    }
  }
}

}  // namespace

void interleave(const std::byte* rows, size_t stride, int steps, int run_steps, int bits,
                std::byte* out) {
  if (bits == 16) return interleave_bits<16>(rows, stride, steps, run_steps, out);
  using Interleave = void (*)(const std::byte*, size_t, int, int, std::byte*);
  constexpr Interleave by_bits[] = {nullptr,
                                    interleave_bits<1>,
                                    interleave_bits<2>,
                                    interleave_bits<3>,
                                    interleave_bits<4>,
                                    interleave_bits<5>,
                                    interleave_bits<6>,
                                    nullptr,
                                    interleave_bits<8>};
  by_bits[bits](rows, stride, steps, run_steps, out);
}

}  // namespace myna::cpu::MYNA_ISA
