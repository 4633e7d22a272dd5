// Rewrites that keep a program's results. A back end applies those that suit it to its own copy.
#pragma once

#include <functional>

#include "graph/program.h"

namespace myna {

/// Replaces each composite that `keep` rejects by the primitives that define it.
void decompose(Program& program, const std::function<bool(const Node&)>& keep);

/// Selects output rows as early as possible, so that what follows the last operation with state
/// runs only for the tokens whose results are wanted.
void hoist_output_selection(Graph& graph);

/// Merges each Map into the Map that alone uses it, and inlines scalar constants.
void fuse_maps(Graph& graph);

/// Drops the nodes that neither a result nor any state depends on.
void remove_dead_nodes(Graph& graph);

/// How many inputs and results refer to each node.
std::vector<int> count_uses(const Graph& graph);

/// Replaces each value `v` by `moved[v]`, leaving `no_value` as it is.
void renumber(std::vector<ValueId>& values, const std::vector<ValueId>& moved);

}  // namespace myna
