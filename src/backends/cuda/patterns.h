// Recognises the shapes of graph that a kernel computes in one go.
#pragma once

#include <optional>
#include <vector>

#include "backends/cuda/kernels/products.h"
#include "backends/cuda/kernels/recurrences.h"
#include "graph/program.h"

namespace myna::cuda {

/// A graph with its reshapes seen through, since they change no byte.
class GraphIndex {
 public:
  explicit GraphIndex(const Graph& graph);

  const Graph& graph() const { return graph_; }
  const Node& node(ValueId value) const { return graph_.nodes[value]; }
  /// The value that this one is a reshape of, or itself.
  ValueId origin(ValueId value) const { return value == no_value ? value : origins_[value]; }
  /// The node that computes a value.
  const Node& producer(ValueId value) const { return node(origin(value)); }
  /// The nodes that read a value, with `no_value` for each result that it is.
  const std::vector<ValueId>& readers(ValueId value) const { return readers_[origin(value)]; }
  /// The nodes that write, read or attend to a cache, in order.
  const std::vector<ValueId>& cache_users(int cache) const { return cache_users_[cache]; }

 private:
  const Graph& graph_;
  std::vector<ValueId> origins_;
  std::vector<std::vector<ValueId>> readers_;
  std::vector<std::vector<ValueId>> cache_users_;
};

bool is_contiguous_view(const Node& node);
/// Whether a node reads and writes a slot of its own.
bool carries_slot(const Node& node);

/// A function of one or two floats, without its `expression`.
struct ActivationMatch {
  Activation activation;
  bool swapped = false;  ///< The expression's second argument is the activation's first.
};
ActivationMatch match_activation(const Expression& expression);

/// Whether a Map has one or two arguments, all floats of its own width.
bool is_activation(const GraphIndex& index, const Node& map);

/// Whether a Map is an activation of products with one input, which nothing else reads.
bool activates_products(const GraphIndex& index, const Node& map);

/// value * factor * sigmoid(gate), where the gate is one float for the row, or absent.
struct Term {
  ValueId value = no_value;
  float factor = 1;
  ValueId gate = no_value;
};
/// The terms of a Map that only adds such rows up; else none.
std::vector<Term> match_sum(const GraphIndex& index, const Node& map);

/// Whether a value is an RMS norm over lines of `size`, with one scale for all of them.
bool is_plain_norm(const GraphIndex& index, ValueId value, int64_t size);

struct RouterMatch {
  ValueId logits;
  bool shares_among_chosen;
};
std::optional<RouterMatch> match_router(const GraphIndex& index, ValueId choices, ValueId shares);

/// function(x + bias) * factor, with constants of x's width.
struct HeadScalarMatch {
  ValueId x = no_value;
  HeadScalar::Kind kind = HeadScalar::Kind::Plain;
  ValueId bias = no_value;
  ValueId factor = no_value;
};
HeadScalarMatch match_head_scalar(const GraphIndex& index, ValueId value);

}  // namespace myna::cuda
