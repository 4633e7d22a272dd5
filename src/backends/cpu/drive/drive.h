// The weights of a plan that stay on the drive: routed experts and lookup tables.
#pragma once

#include <optional>

#include "backends/cpu/drive/drive_table.h"
#include "backends/cpu/drive/expert_cache.h"
#include "graph/program.h"

namespace myna::cpu {

class Drive {
 public:
  /// Takes `bytes` of memory in all. `matrices`, by weight, must outlive it.
  Drive(const Program& program, std::map<int, Matrix>& matrices, size_t bytes);

  ExpertCache& experts() { return *experts_; }
  /// The cache's number for an Experts node.
  int layer(const Graph& graph, const Node& node) const;
  /// For the weight of a Lookup.
  DriveTable& table(const Node& weight) { return tables_.at(weight.as<op::Weight>()->index); }

 private:
  ReadQueue queue_;
  std::map<std::vector<int>, int> layers_;  ///< By their weights.
  std::map<int, DriveTable> tables_;
  std::optional<ExpertCache> experts_;
};

}  // namespace myna::cpu
