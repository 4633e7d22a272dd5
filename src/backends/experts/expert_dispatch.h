// Decides, for one layer and one step, which experts the GPU computes. It touches no tensor.
#pragma once

#include <span>
#include <vector>

#include "backends/experts/expert_use.h"

namespace myna {

/// Where the GPU has an expert: in the layer's cache, or in the stack that layers borrow in turn.
struct ExpertPlace {
  enum class Kind { Cpu, Cached, Staged } kind = Kind::Cpu;
  int slot = -1;
};

class ExpertDispatch {
 public:
  /// The cache starts with the first experts. `must_pack`: whether the CPU has to convert an expert
  /// before it can be sent.
  ExpertDispatch(int experts, int slots, bool must_pack);

  /// Takes how many of a step's `rows` chose each expert, and gives those that must be sent to
  /// their places. The bus and the CPU work at the same time, so it sends the experts with the most
  /// rows until both have as much to do.
  std::vector<int> decide(std::span<const int> choosers, int rows, int staging_slots);

  /// For the step that was last decided.
  ExpertPlace place(int expert) const { return places_[expert]; }
  /// Empties the place of an expert that could not be sent.
  void revoke(int expert);

 private:
  /// The slot whose expert is least likely to be chosen again, of those that this step can spare.
  int spare_slot(std::span<const int> choosers) const;
  float chance_in(int slot) const { return cached_[slot] < 0 ? -1 : use_.chance(cached_[slot]); }

  ExpertUse use_;
  float packing_time_;
  std::vector<int> cached_;  ///< The expert in each slot, or -1.
  std::vector<ExpertPlace> places_;
};

}  // namespace myna
