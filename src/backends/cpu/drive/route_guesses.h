// Guesses which experts the next layer will choose, so that they can be read while this one runs.
#pragma once

#include "graph/program.h"

namespace myna::cpu {

/// The input that `add_route_guesses` appends to an Experts node. It is like `Choices`.
inline constexpr int guesses_input = op::Experts::DownBias + 1;

/// A layer changes the residual stream only a little, so the next layer's router, applied to this
/// layer's stream, names most of its choices. The router's nodes are copied, whatever they are; one
/// that depends on state gets no guess. No result changes.
void add_route_guesses(Graph& graph);

/// The Experts node after `value`, or `no_value`.
ValueId next_experts(const Graph& graph, ValueId value);

}  // namespace myna::cpu
