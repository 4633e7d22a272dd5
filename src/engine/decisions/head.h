// A decision model's head, compiled for the engine's device. It holds one sequence.
#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "backends/device.h"
#include "model/decision_model.h"
#include "model/decisions/script.h"

namespace myna {

class DecisionHead {
 public:
  /// `backbone` gives the longest prompt and the types of the caches.
  DecisionHead(const DecisionModel& model, Device& device, const PlanOptions& backbone);

  /// Only on the engine's thread. Rows that attend to each other run in one step, and others in as
  /// many as it takes. An entry point that writes the source's caches starts them afresh.
  std::vector<decisions::Matrix> run(const std::string& entry, std::span<const Token> tokens,
                                     const decisions::Matrix& rows);

  /// A request holds this from its first run to its last, since runs leave state for each other.
  std::mutex& turn() { return turn_; }

 private:
  const Program& program_;
  PlanOptions limits_;
  std::vector<int32_t> pages_;
  std::unique_ptr<Plan> plan_;
  int source_length_ = 0;
  std::mutex turn_;
};

/// Null if the model has none.
std::unique_ptr<DecisionHead> compile_decision_head(const Model& model, Device& device,
                                                    const PlanOptions& backbone);

}  // namespace myna
