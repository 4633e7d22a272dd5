// A model as devices see it: weights, sequence state, and a graph for each entry point.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/tensor.h"
#include "graph/operations.h"

namespace myna {

/// What a value has one row for.
enum class Rows { None, Tokens, Outputs, Spans };

/// A node's index in its graph, which also names the one value that it gives.
using ValueId = int;
inline constexpr ValueId no_value = -1;

struct Node {
  Operation operation;
  /// Every input that the operation lists, with `no_value` for those left out.
  std::vector<ValueId> inputs;
  Shape shape;  ///< Of one row.
  Rows rows = Rows::None;
  Element element = Element::Float;
  int layer = -1;  ///< For profiles and placement; -1 outside the layers.

  int64_t width() const { return element_count(shape); }

  template <class Op>
  const Op* as() const {
    return std::get_if<Op>(&operation);
  }
};

/// Nodes run in order, so a cache is written before a later node attends to it.
struct Graph {
  std::string name;
  std::vector<Node> nodes;
  std::vector<ValueId> results;  ///< Floats, with rows.
};

/// Positions in a page of any cache.
inline constexpr int page_tokens = 64;

/// The tokens whose positions a cache follows: the sequence's own, or those that an encoder read.
enum class Timeline { Own, Source };

/// Caches whose pages are handed out together: one page number stands for a page of each.
struct PagePool {
  Timeline timeline = Timeline::Own;
  int window = 0;  ///< If not 0, a token never reads positions this far before its own.
  bool operator==(const PagePool&) const = default;
};

/// Paged rows of [heads, size].
struct Cache {
  /// Chooses the stored type: `-ctk`, `-ctv`, or F32 always.
  enum class Role { Keys, Values, Exact };
  int heads = 0;
  int size = 0;
  Role role = Role::Keys;
  int pool = 0;
  int stride = 1;  ///< Tokens for each row; divides `page_tokens`.
};

/// State of a fixed size. One slot number stands for an instance of each of a program's slots.
struct Slot {
  Shape shape;
  Element element = Element::Float;
};

struct NamedTensor {
  std::string name;
  Tensor tensor;
};

struct Program {
  std::vector<NamedTensor> weights;
  std::vector<PagePool> pools;
  std::vector<Cache> caches;
  std::vector<Slot> slots;
  std::vector<Graph> entries;

  /// The index of the entry point, or -1.
  int find_entry(std::string_view name) const;
};

/// In snake case, as "selective_scan".
std::string_view operation_name(const Operation& operation);

/// True where a row of the result depends only on the same row of the inputs, and not on state.
bool is_row_local(const Operation& operation);

/// The weight bytes that one token reads in an entry point: a row of a table, its share of experts.
size_t weight_bytes_per_token(const Program& program, int entry);

}  // namespace myna
