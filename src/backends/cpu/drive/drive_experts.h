// What an experts stage needs when its stacks are on the drive.
#pragma once

#include "backends/cpu/drive/drive.h"
#include "backends/cpu/drive/route_guesses.h"
#include "backends/cpu/stage.h"

namespace myna::cpu {

class DriveExperts {
 public:
  DriveExperts(const StageContext& context, ValueId value)
      : cache_(&context.weights.drive()->experts()) {
    const Node& node = context.graph.nodes[value];
    const auto choices_in = [&](int input, const Node& experts) {
      const Operand rows = context.operand(node, input);
      return ExpertCache::Choices{context.weights.drive()->layer(context.graph, experts),
                                  rows.row<int64_t>(0),
                                  static_cast<int64_t>(rows.row_bytes / sizeof(int64_t)),
                                  static_cast<int>(context.input(node, input).width())};
    };
    chosen_ = choices_in(op::Experts::Choices, node);
    const ValueId next = next_experts(context.graph, value);
    if (node.inputs[guesses_input] != no_value && next != no_value)
      guesses_ = choices_in(guesses_input, context.graph.nodes[next]);
  }

  void use(int rows, const ExpertCache::Compute& compute) {
    chosen_.rows = guesses_.rows = rows;
    if (rows > 0) cache_->use(chosen_, guesses_, compute);
  }

 private:
  ExpertCache* cache_;
  ExpertCache::Choices chosen_, guesses_;
};

}  // namespace myna::cpu
