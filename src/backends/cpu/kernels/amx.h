// The instructions of AMX's eight tile registers. They are written out, so that they can live in
// the AVX-512 kernels and be chosen at run time.
#pragma once

#include "backends/cpu/kernels/simd.h"

#if defined(__AVX512VNNI__)
namespace myna::cpu::MYNA_ISA::amx {

/// Shapes this thread's tiles while it lives: 0 to 3 for sums, 4 and 5 for inputs, 6 and 7 for
/// weights. Releasing them spares the system 8 KB at every switch of threads.
class Tiles {
 public:
  MYNA_INLINE explicit Tiles(int inputs) {
    struct alignas(64) {
      uint8_t palette = 1;
      uint8_t reserved[15] = {};
      uint16_t bytes[16] = {};
      uint8_t rows[16] = {};
    } shapes;
    for (int tile = 0; tile < 8; ++tile) {
      shapes.rows[tile] = tile < 6 ? inputs : 16;
      shapes.bytes[tile] = 64;
    }
    asm volatile("ldtilecfg %0" : : "m"(shapes));
  }
  MYNA_INLINE ~Tiles() { asm volatile("tilerelease"); }
  Tiles(const Tiles&) = delete;
  Tiles& operator=(const Tiles&) = delete;
};

template <int Tile>
MYNA_INLINE void load(const void* from, ptrdiff_t stride) {
  asm volatile("tileloadd (%0,%1), %%tmm%c2" : : "r"(from), "r"(stride), "i"(Tile) : "memory");
}

template <int Tile>
MYNA_INLINE void store(void* to, ptrdiff_t stride) {
  asm volatile("tilestored %%tmm%c2, (%0,%1)" : : "r"(to), "r"(stride), "i"(Tile) : "memory");
}

template <int Sums, int Inputs, int Weights>
MYNA_INLINE void add_bf16_product() {
  asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(Sums), "i"(Inputs), "i"(Weights));
}

}  // namespace myna::cpu::MYNA_ISA::amx
#endif
