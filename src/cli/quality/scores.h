// How well a model predicts a text, and how far its predictions lie from a base model's.
#pragma once

#include <span>

#include "cli/record.h"
#include "cli/statistics.h"
#include "text/tokenizer.h"

namespace myna::quality {

class Scores {
 public:
  /// Both hold log-probabilities. `base` is empty where there is none.
  void add(Token actual, std::span<const float> predicted, std::span<const float> base);

  /// For progress.
  std::string brief() const;
  std::string report() const;
  Record record() const;

 private:
  RunningMean surprise_, base_surprise_, added_surprise_, divergence_, agreement_, squared_change_;
  std::vector<double> divergences_;
};

}  // namespace myna::quality
