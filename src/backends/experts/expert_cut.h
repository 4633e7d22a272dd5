// Cuts a program at its routed experts. At each, the GPU hands a request to the host and goes on
// with the reply. A row of each holds, as floats:
//
//     request   x, choices, shares
//     reply     the sum over the CPU's experts; for each choice its slot in the cache, or -1; and
//     in
//               a long step, likewise its slot in the staging stack
#pragma once

#include "backends/experts/expert_layers.h"
#include "graph/split.h"

namespace myna {

/// One Experts node, in the route for short steps or in that for long ones.
struct ExpertExchange {
  int layer;
  int cpu_entry;  ///< Takes requests as the tokens' rows, and gives their sums.
  Rows rows;
  int in_width, out_width, used;
  bool stages;

  int request_width() const { return in_width + 2 * used; }
  int reply_width() const { return out_width + (stages ? 2 : 1) * used; }
};

struct ExpertCut {
  /// The parts of the routes. The host's has no program: its entry points are `exchanges`.
  enum Part { Gpu, Cpu, Host };

  /// The weights of the GPU's program that stand for those of an ExpertLayer.
  struct Stacks {
    std::vector<int> cached, staged;
  };

  Program gpu, cpu;
  std::vector<Route> short_routes, long_routes;
  std::vector<ExpertExchange> exchanges;
  std::vector<Stacks> stacks;  ///< For each layer.
};

/// Lookup tables of this size or more are on the CPU too.
inline constexpr size_t least_cpu_table_bytes = size_t{32} << 20;

/// The program's constants must be folded.
ExpertCut cut_at_experts(const Program& program, const std::vector<ExpertLayer>& layers);

}  // namespace myna
