#include "backends/experts/expert_dispatch.h"

#include <algorithm>
#include <numeric>

namespace myna {
namespace {

// Times are in units of the CPU reading one expert from its memory. These ratios vary little from
// machine to machine, and fixed ones keep a run repeatable.
constexpr float cpu_time_for_row = 1.F / 12;
constexpr float bus_time_for_expert = 1.5F;
constexpr float copying_time_for_row = 0.05F;  ///< Of its request and its reply.
constexpr float cpu_time_for_packing = 24;
/// The tokens within which an expert that is sent only for the future should repay that.
constexpr float repayment_tokens = 256;
constexpr int slots_for_each_visitor = 12;

float cpu_time_for(int rows) { return 1 + cpu_time_for_row * static_cast<float>(rows); }

}  // namespace

ExpertDispatch::ExpertDispatch(int experts, int slots, bool must_pack)
    : use_(experts),
      packing_time_(must_pack ? cpu_time_for_packing : 0),
      cached_(slots),
      places_(experts) {
  std::iota(cached_.begin(), cached_.end(), 0);
  for (int slot = 0; slot < slots; ++slot) places_[slot] = {ExpertPlace::Kind::Cached, slot};
}

std::vector<int> ExpertDispatch::decide(std::span<const int> choosers, int rows,
                                        int staging_slots) {
  use_.record(choosers, rows);
  std::vector<int> missing, sent;
  float cpu_time = copying_time_for_row * static_cast<float>(rows), bus_time = 0;
  for (int expert = 0; expert < std::ssize(places_); ++expert) {
    if (places_[expert].kind == ExpertPlace::Kind::Cached) continue;
    places_[expert] = {};
    if (choosers[expert] == 0) continue;
    missing.push_back(expert);
    cpu_time += cpu_time_for(choosers[expert]);
  }
  std::stable_sort(missing.begin(), missing.end(), [&](int a, int b) {
    return std::pair(choosers[a], use_.chance(a)) > std::pair(choosers[b], use_.chance(b));
  });

  // Without staging, an expert may visit the least useful slots, and so be the next to leave.
  const auto most_visitors = std::ssize(cached_) / slots_for_each_visitor;
  int staged = 0, visitors = 0;
  for (const int expert : missing) {
    const float cpu_after = cpu_time - cpu_time_for(choosers[expert]) + packing_time_;
    const float bus_after = bus_time + bus_time_for_expert;
    const float delay = std::max(cpu_after, bus_after) - std::max(cpu_time, bus_time);
    const int slot = spare_slot(choosers);
    const float gain = slot < 0 ? 0 : (use_.chance(expert) - chance_in(slot)) * repayment_tokens;
    // A step is held up for the future's sake by one expert at most.
    const bool is_welcome = gain > 0 && (delay <= 0 || (sent.empty() && gain > delay));
    if (!is_welcome && delay >= 0) continue;
    if (!is_welcome && staged < staging_slots) {
      places_[expert] = {ExpertPlace::Kind::Staged, staged++};
    } else if (is_welcome || (slot >= 0 && visitors++ < most_visitors)) {
      if (cached_[slot] >= 0) places_[cached_[slot]] = {};
      cached_[slot] = expert;
      places_[expert] = {ExpertPlace::Kind::Cached, slot};
    } else {
      continue;
    }
    sent.push_back(expert);
    cpu_time = cpu_after;
    bus_time = bus_after;
  }
  return sent;
}

void ExpertDispatch::revoke(int expert) {
  if (places_[expert].kind == ExpertPlace::Kind::Cached) cached_[places_[expert].slot] = -1;
  places_[expert] = {};
}

int ExpertDispatch::spare_slot(std::span<const int> choosers) const {
  int found = -1;
  for (int slot = 0; slot < std::ssize(cached_); ++slot) {
    if (cached_[slot] >= 0 && choosers[cached_[slot]] > 0) continue;
    if (found < 0 || chance_in(slot) < chance_in(found)) found = slot;
  }
  return found;
}

}  // namespace myna
