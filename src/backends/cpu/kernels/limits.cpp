// Loops that do nothing but read memory, or multiply, to measure what the machine can do.
#include "backends/cpu/kernels/matrix_loops.h"
#include "backends/cpu/kernels/routines.h"

namespace myna::cpu::MYNA_ISA {
namespace {

template <int Streams>
uint32_t read_streams(const std::byte* data, size_t size) {
  const size_t length = size / Streams / cache_line * cache_line;
  Words seen{};
  for (size_t at = 0; at < length; at += cache_line) {
    for (int stream = 0; stream < Streams; ++stream) {
      const std::byte* line = data + stream * length + at;
      __builtin_prefetch(line + (Streams == 1 ? lone_prefetch_distance : prefetch_distance));
      seen ^= load<Words>(line);
    }
  }
  return sum_of_lanes(seen);
}

/// Runs the widest instruction that multiplies bytes, and gives how many products that makes.
MYNA_INLINE int multiply_once([[maybe_unused]] Ints& sums, [[maybe_unused]] Ints bytes) {
#if defined(__AVX512VNNI__)
  asm volatile("vpdpbusd %1, %1, %0" : "+v"(sums) : "v"(bytes));
  return 64;
#elif defined(__AVX2__)
  asm volatile("vpmaddubsw %1, %0, %0" : "+x"(sums) : "x"(bytes));
  return 32;
#elif defined(__ARM_FEATURE_MATMUL_INT8)
  asm volatile("smmla %0.4s, %1.16b, %1.16b" : "+w"(sums) : "w"(bytes));
  return 32;
#elif defined(__ARM_FEATURE_DOTPROD)
  asm volatile("sdot %0.4s, %1.16b, %1.16b" : "+w"(sums) : "w"(bytes));
  return 16;
#else
  return 0;
#endif
}

}  // namespace

uint32_t read_memory(const std::byte* data, size_t size, int streams) {
  return streams == 1 ? read_streams<1>(data, size) : read_streams<most_streams>(data, size);
}

int64_t multiply_bytes(int rounds) {
  // Enough sums that none waits for its last instruction.
  constexpr int chains = registers * 3 / 4;
  Ints sums[chains] = {};
  int64_t products = 0;
  for (int round = 0; round < rounds; ++round) {
    MYNA_UNROLL
    for (int i = 0; i < chains; ++i) products += multiply_once(sums[i], splat_int(0x01020304));
  }
  return products;
}

}  // namespace myna::cpu::MYNA_ISA
