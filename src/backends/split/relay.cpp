#include "backends/split/relay.h"

#include <algorithm>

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
  crossings_.resize(route.crossings.size());
  for (std::vector<float>& crossing : crossings_) crossing.clear();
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
  given_.resize(segment.given_columns * rows);
  for (const auto& [crossing, column] : segment.given) {
    std::vector<float>& values = crossings_[crossing];
    std::copy(values.begin(), values.end(), given_.begin() + column * rows);
    const bool is_result = std::count(route_->results.begin(), route_->results.end(), crossing) > 0;
    if (route_->crossings[crossing].last_reader == next_ && !is_result)
      values = std::vector<float>();
  }
  batch_.embeddings = given_;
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
  for (size_t i = 0; i < segment.results.size(); ++i) {
    crossings_[segment.results[i]].assign(results.values[i].begin(), results.values[i].end());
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
