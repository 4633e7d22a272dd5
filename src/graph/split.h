// Cuts a program into parts, one for each device. A value that crosses a cut is a result of one
// entry point and a Given input of a later one.
#pragma once

#include <vector>

#include "graph/program.h"

namespace myna {

/// For each entry point, the part in which each of its nodes runs.
using NodeParts = std::vector<std::vector<int>>;

/// Nodes that follow each other in one part, as an entry point of that part's program.
struct Segment {
  struct Given {
    int crossing;
    int64_t column;
  };

  int part = 0;
  int entry = 0;
  std::vector<Given> given;
  int64_t given_columns = 0;
  std::vector<int> results;  ///< The crossing that each of the entry point's results is.
  bool has_state = false;
  bool takes_embeddings = false;
};

/// The way of one entry point of the whole program through the parts.
struct Route {
  /// Floats that leave a segment. An integer value crosses as one or several.
  struct Crossing {
    Rows rows;
    int64_t width;
    int last_reader = -1;  ///< The last segment that is given it.
  };

  std::vector<Segment> segments;
  std::vector<Crossing> crossings;
  std::vector<int> results;  ///< The crossing that each of the whole entry point's results is.
};

struct SplitProgram {
  /// Each has all the pools, but only its own caches, slots and weights.
  std::vector<Program> parts;
  std::vector<Route> routes;
};

/// Marks the constants, and the light nodes that depend on nothing but tokens and positions. These
/// belong to no part: each segment that needs one computes it.
std::vector<bool> find_repeatable_nodes(const Graph& graph);

/// A cache or a slot exists once, so all nodes that use it go to the part of the first that reads
/// it.
SplitProgram split_program(const Program& program, NodeParts parts, int part_count);

}  // namespace myna
