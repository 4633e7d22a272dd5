// Carries a step's draws to the device, and its candidates and tokens back.
#pragma once

#include "backends/cuda/kernels/draw.h"
#include "backends/cuda/runtime.h"
#include "backends/device.h"

namespace myna::cuda {

class Drawer {
 public:
  /// True if `candidates` has moved.
  bool reserve(size_t rows);
  /// Where a step leaves them, on the device.
  int2* candidates() const { return reinterpret_cast<int2*>(candidates_.data()); }

  /// Writes the draws, which may be none. The last launch of this kind must have ended.
  DrawTokens prepare(std::span<const Draw> draws, int rows, int count);
  /// Says where that launch leaves its results.
  static void describe(const DrawTokens& launched, StepResults& results);

 private:
  GrowingDeviceMemory candidates_;
  GrowingPinnedMemory draws_, adjustments_, sent_candidates_, drawn_;
};

}  // namespace myna::cuda
