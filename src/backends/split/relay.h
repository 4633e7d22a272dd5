// Carries one batch along a route: it keeps what each segment gives until the later ones have read
// it.
#pragma once

#include <functional>
#include <vector>

#include "backends/device.h"
#include "graph/split.h"

namespace myna {

class Relay {
 public:
  /// Copies the batch, with all that it points to. The route must last until the next start.
  void start(const Route& route, const Batch& batch);

  /// Gathers the inputs of segments here, if they fit: a GPU reads pinned memory much faster.
  void gather_in(std::span<float> memory) { gathering_memory_ = memory; }

  bool is_done() const { return next_ == std::ssize(route_->segments); }
  const Segment& next() const { return route_->segments[next_]; }
  /// `plan` is that of the next segment's part.
  void run_next(Plan& plan);
  /// For a part that the host answers itself, as `Plan::run` would.
  void run_next(const std::function<StepResults(int entry, const Batch&)>& run);

  /// Once it is done, and until the next start.
  StepResults results() const;

 private:
  void give_inputs(const Segment& segment);
  void keep(int crossing, std::span<const float> values);
  void recycle(int crossing);
  bool gives_candidates(const Segment& segment) const;
  void skip_idle_segments();

  const Route* route_ = nullptr;
  int next_ = 0;
  Batch batch_;
  int wanted_candidates_ = 0;
  std::vector<std::vector<int32_t>> page_tables_;
  std::vector<float> embeddings_;
  std::vector<float> given_;
  std::span<float> gathering_memory_;
  std::vector<std::vector<float>> crossings_;
  /// Memory that is new costs a fault for each page, which is several times a copy.
  std::vector<std::vector<float>> spare_;
  std::vector<Candidate> candidates_;
};

}  // namespace myna
