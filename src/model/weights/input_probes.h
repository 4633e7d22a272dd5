// Measures an importance matrix on any device, by making the inputs of a model's matrices results.
#pragma once

#include "backends/batch.h"
#include "checkpoint/importance.h"
#include "graph/program.h"

namespace myna {

class InputProbes {
 public:
  /// Rewrites the entry point "generate", which no longer gives logits.
  explicit InputProbes(Program& program);

  /// Adds the results of one step.
  void record(const StepResults& results, ImportanceMatrix& matrix) const;

 private:
  class Rewriter;

  struct Probe {
    std::string weight;
    int64_t columns;
    size_t inputs;  ///< A result with one row of inputs for each token, or for each of its choices.
    int64_t experts = 0;
    size_t choices = 0;  ///< For a stack, the result that holds them.
  };

  std::vector<Probe> probes_;
};

}  // namespace myna
