#include "backends/split/relay.h"

#include <algorithm>
#include <utility>

#include "backends/split/copy_floats.h"
#include "base/error.h"

namespace myna {

void Relay::start(const Route& route, const Batch& batch) {
  route_ = &route;
  next_ = 0;
  batch_ = batch;
  wanted_candidates_ = batch.candidates;
  embeddings_.assign(batch.embeddings.begin(), batch.embeddings.end());
  size_t table = 0;
  for (SequenceStep& sequence : batch_.sequences) {
    for (std::span<const int32_t>& pages : sequence.pages) {
      if (table == page_tables_.size()) page_tables_.emplace_back();
      page_tables_[table].assign(pages.begin(), pages.end());
      pages = page_tables_[table++];
    }
  }
  for (int crossing = 0; crossing < std::ssize(crossings_); ++crossing) recycle(crossing);
  crossings_.resize(route.crossings.size());
  candidates_.clear();
  skip_idle_segments();
}

/// Such as the output's, for a piece of a prompt from which no logits are wanted.
void Relay::skip_idle_segments() {
  const auto has_rows = [&](int crossing) {
    return row_count(batch_, route_->crossings[crossing].rows) > 0;
  };
  while (!is_done() && !next().has_state &&
         std::none_of(next().results.begin(), next().results.end(), has_rows)) {
    ++next_;
  }
}

void Relay::give_inputs(const Segment& segment) {
  if (segment.given.empty()) {
    batch_.embeddings = segment.takes_embeddings ? embeddings_ : std::span<const float>();
    return;
  }
  if (segment.takes_embeddings && !embeddings_.empty())
    fail(ErrorKind::Unsupported, "ready-made embeddings cannot enter a model after a cut in it");
  const int64_t rows = given_rows(batch_);
  const size_t count = segment.given_columns * rows;
  if (const auto& only = crossings_[segment.given[0].crossing]; only.size() == count) {
    batch_.embeddings = only;
    return;
  }
  const bool fits = count <= gathering_memory_.size();
  if (!fits && given_.size() < count) given_.resize(count);
  float* gathered = fits ? gathering_memory_.data() : given_.data();
  for (const auto& [crossing, column] : segment.given)
    copy_floats(crossings_[crossing], gathered + column * rows);
  batch_.embeddings = {gathered, count};
}

void Relay::keep(int crossing, std::span<const float> values) {
  std::vector<float>& kept = crossings_[crossing];
  if (!spare_.empty() && !values.empty()) {
    // One of the same size needs no filling.
    const auto same = std::find_if(spare_.begin(), spare_.end() - 1,
                                   [&](const auto& one) { return one.size() == values.size(); });
    kept = std::move(*same);
    spare_.erase(same);
  }
  kept.resize(values.size());
  copy_floats(values, kept.data());
}

void Relay::recycle(int crossing) {
  if (!crossings_[crossing].empty()) spare_.push_back(std::exchange(crossings_[crossing], {}));
}

bool Relay::gives_candidates(const Segment& segment) const {
  const std::vector<int>& results = route_->results;
  return !results.empty() && !segment.results.empty() && segment.results[0] == results[0] &&
         route_->crossings[results[0]].last_reader < 0 &&
         std::count(results.begin(), results.end(), results[0]) == 1;
}

void Relay::run_next(Plan& plan) {
  run_next([&](int entry, const Batch& batch) { return plan.run(entry, batch); });
}

void Relay::run_next(const std::function<StepResults(int entry, const Batch&)>& run) {
  const Segment& segment = next();
  give_inputs(segment);
  batch_.candidates = gives_candidates(segment) ? wanted_candidates_ : 0;
  const StepResults results = run(segment.entry, batch_);
  if (batch_.candidates > 0)
    candidates_.assign(results.candidates.begin(), results.candidates.end());
  for (size_t i = 0; i < segment.results.size(); ++i) keep(segment.results[i], results.values[i]);
  for (const auto& [crossing, column] : segment.given) {
    const bool is_result = std::count(route_->results.begin(), route_->results.end(), crossing) > 0;
    if (route_->crossings[crossing].last_reader == next_ && !is_result) recycle(crossing);
  }
  ++next_;
  skip_idle_segments();
}

StepResults Relay::results() const {
  StepResults results{.candidates = candidates_};
  for (const int crossing : route_->results) results.values.emplace_back(crossings_[crossing]);
  return results;
}

}  // namespace myna
