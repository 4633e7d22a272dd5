// Quantized products for prompts on AMX. The tiles make each group's exact sums while the vector
// units scale those of an earlier group, so the bits are the same as without AMX.
#pragma once

#include "backends/cpu/kernels/amx.h"
#include "backends/cpu/kernels/integer_sums.h"

#if defined(__AVX512VNNI__)
namespace myna::cpu::MYNA_ISA {

template <class Panel>
struct AmxPanel;

template <class How>
struct AmxPanel<IntegerPanel<How>> : IntegerPanel<How> {
  using Plain = IntegerPanel<How>;
  /// With two vectors of rows, their sums take 24 registers.
  static constexpr int tile_inputs = 12;
  static constexpr int group = How::group;

  template <int Inputs>
  void add_tile(const MatrixLayout& layout, const void* const* inputs, int first, int count,
                float* sums, int stride) const {
    if constexpr (Inputs < tile_inputs) {
      Plain::template add_tile<Inputs>(layout, inputs, first, count, sums, stride);
    } else {
      add_whole_tile(inputs, first / run_columns, count / run_columns, sums, stride);
    }
  }

 private:
  static constexpr int parts = run_columns / group;
  static constexpr int panel_runs = Plain::columns / run_columns;

  __attribute__((noinline)) void add_whole_tile(const void* const* inputs, int first_run, int runs,
                                                float* sums, int stride) const {
    const auto row = [&](int i) { return static_cast<const QuantizedRun*>(inputs[i]) + first_run; };
    const QuantizedRun* x = row(0);
    ptrdiff_t spacing = row(1) - x;
    bool even = true;
    for (int i = 2; i < tile_inputs; ++i) even &= row(i) - row(i - 1) == spacing;
    // A tile is loaded with one stride, and an expert's inputs lie anywhere.
    QuantizedRun gathered[tile_inputs * panel_runs];
    if (!even) {
      for (int i = 0; i < tile_inputs; ++i) {
        __builtin_memcpy(gathered + i * panel_runs, row(i), runs * sizeof(QuantizedRun));
      }
      x = gathered;
      spacing = panel_runs;
    }
    add_groups(x, spacing, runs * parts, sums, stride);
  }

  /// Tile registers are not renamed, so groups take turns with two sets of them.
  template <int Set>
  MYNA_INLINE void start_group(const QuantizedRun* x, ptrdiff_t spacing, int index) const {
    amx::load<4 + Set>(x[index / parts].codes + index % parts * group,
                       spacing * ptrdiff_t{sizeof(QuantizedRun)});
    amx::load<6>(&this->codes[index * group / 4][0], sizeof this->codes[0]);
    amx::multiply_bytes<2 * Set, 4 + Set, 6>();
    amx::load<7>(&this->codes[index * group / 4][1], sizeof this->codes[0]);
    amx::multiply_bytes<2 * Set + 1, 4 + Set, 7>();
  }

  MYNA_INLINE void add_groups(const QuantizedRun* x, ptrdiff_t spacing, int groups, float* sums,
                              int stride) const {
    Ints exact[2][2][tile_inputs];
    SumTile<2, tile_inputs> tile(sums, stride);
    // Starts one group, stores the one before, and adds the one before that.
    const auto advance = [&](auto set, int index) __attribute__((always_inline)) {
      constexpr int other = 1 - set.value;
      if (index >= 1 && index <= groups) {
        amx::store<2 * other>(exact[other][0], sizeof(Ints));
        amx::store<2 * other + 1>(exact[other][1], sizeof(Ints));
      }
      if (index < groups) start_group<set.value>(x, spacing, index);
      if (index < 2 || index >= groups + 2) return;
      const int done = index - 2;
      constexpr int part = set.value % parts;
      const QuantizedRun* run = x + done / parts;
      const Floats scales[2] = {this->scales[2 * done], this->scales[2 * done + 1]};
      MYNA_UNROLL
      for (int i = 0; i < tile_inputs; ++i, run += spacing) {
        const int32_t correction = How::corrected ? run->corrections[parts == 1 ? 2 : part] : 0;
        MYNA_UNROLL
        for (int v = 0; v < 2; ++v) {
          add_group<How>(exact[set.value][v][i] + correction, scales[v],
                         this->offsets + 2 * done + v, *run, part, tile.sums[i][v]);
        }
        // One pointer that moves takes fewer registers than twelve.
        asm("" : "+r"(run));
      }
    };
    for (int index = 0; index < groups + 2; index += 2) {
      advance(Count<0>{}, index);
      advance(Count<1>{}, index + 1);
    }
    tile.write(sums, stride);
  }
};

}  // namespace myna::cpu::MYNA_ISA
#endif
