// Turns a graph into steps for batches of given counts, and gives its values their memory.
#pragma once

#include <map>

#include "backends/vulkan/batch_layout.h"
#include "backends/vulkan/state.h"
#include "backends/vulkan/weights.h"

namespace myna::vulkan {

/// What a plan holds for all of its batches.
struct Resources {
  const Context& context;
  const Program& program;
  const PlanOptions& options;
  Weights& weights;
  const State& state;
};

struct Lowered {
  std::vector<Step> steps;  ///< In the order of their waves.
  std::vector<Place> results;
  size_t workspace_bytes = 0;
};

/// The workspace starts with the batch. The steps are of use only if it has `workspace_bytes`.
Lowered lower(const Resources& resources, const Graph& graph, const BatchCounts& counts,
              Place workspace);

/// Memory that a step reads, unless it is `written`.
struct Region {
  Place place;
  /// Regions that may overlap have the same owner, which is 0 for what no step writes.
  uint64_t owner = 0;
  bool is_written = false;
};

inline Region written(Region region) {
  region.is_written = true;
  return region;
}

/// The operations are in lower_maps.cpp, lower_rows.cpp, lower_products.cpp and lower_state.cpp.
class Lowering {
 public:
  Lowering(const Resources& resources, const Graph& graph, const BatchCounts& counts,
           Place workspace);
  Lowered run() &&;

 private:
  struct Block {
    Region region;
    size_t bytes;
    ValueId busy_until;
  };
  struct LastWaves {
    int read = -1;
    int written = -1;
  };
  /// How a map reads or writes a value, in elements.
  struct Strided {
    Region region;
    Shape strides;
    int64_t row_stride;
    int64_t offset = 0;
  };
  struct Multiplication;

  void find_last_uses();
  /// The product that this node only adds to another value, or `no_value`.
  ValueId product_added_by(const Node& node, const std::vector<int>& uses) const;
  Region allocate(size_t bytes, ValueId until);
  /// Memory that lasts while the current node runs.
  Region scratch(size_t floats) { return allocate(floats * sizeof(float), current_); }
  /// The memory of the current node's value, for writing.
  Region result();
  void alias(Region region);
  /// No memory for an input that was left out.
  Region input(const Node& node, int number);
  /// As `input`, but a constant is repeated for each of the node's rows.
  Region input_rows(const Node& node, int number);
  const Node& source(const Node& node, int number) const { return nodes_[node.inputs[number]]; }
  int64_t row_stride(const Node& node, int number) const;
  const Matrix& matrix(const Node& node, int number);
  size_t rows(const Node& node) const { return counts_.rows(node.rows); }
  size_t elements(const Node& node) const { return rows(node) * node.width(); }
  Region batch(size_t offset = 0) const { return {workspace_ + offset}; }

  void add_groups(Kernel kernel, size_t groups, const std::vector<Region>& regions,
                  const std::vector<Word>& counts = {}, double work = 0);
  /// A thread for each item. The number of items is the shader's first count.
  void add_items(Kernel kernel, size_t items, const std::vector<Region>& regions,
                 std::vector<Word> counts = {});
  /// The first operand is the result. Only it and the next may have an offset.
  void add_map(const Expression& expression, const Shape& shape, size_t row_count,
               const std::vector<Strided>& operands);
  void add_copy(const Node& part, size_t row_count, const Strided& to, const Strided& from);
  void add_lines(const Node& node, const std::vector<Word>& shapes,
                 const std::vector<Region>& factors = {});
  void add_gather(const Node& node, Region indices, size_t entries, size_t entry_values,
                  size_t picks);
  void add_multiplication(const Multiplication& job);
  /// The lines as shaders/halve_lines.comp writes them.
  Region halved(Region lines, size_t count, size_t columns);
  void add_history(const Node& node, int slot, bool convolves);
  void add_recurrence(const Node& node, int slot, const std::vector<int>& inputs, int64_t rates);
  std::vector<Word> cache_constants(int cache) const;

  void lower(const op::Input& operation, const Node& node);
  void lower(const op::Weight&, const Node&) {}
  void lower(const op::Map& operation, const Node& node);
  void lower(const op::View& operation, const Node& node);
  void lower(const op::Concat& operation, const Node& node);
  void lower(const op::Reduce& operation, const Node& node);
  void lower(const op::Norm& operation, const Node& node);
  void lower(const op::Softmax& operation, const Node& node);
  void lower(const op::Rope& operation, const Node& node);
  void lower(const op::Gather& operation, const Node& node);
  void lower(const op::Scatter& operation, const Node& node);
  void lower(const op::TopK& operation, const Node& node);
  void lower(const op::Product& operation, const Node& node);
  void lower(const op::SelectOutputs& operation, const Node& node);
  void lower(const op::PoolSpans& operation, const Node& node);
  void lower(const op::Lookup& operation, const Node& node);
  void lower(const op::Linear& operation, const Node& node, Region addend = {});
  void lower(const op::Experts& operation, const Node& node, Region addend = {});
  void lower(const op::CacheWrite& operation, const Node& node);
  void lower(const op::CacheRead& operation, const Node& node);
  void lower(const op::Attention& operation, const Node& node);
  void lower(const op::History& operation, const Node& node);
  void lower(const op::CausalConvolution& operation, const Node& node);
  void lower(const op::SelectiveScan& operation, const Node& node);
  void lower(const op::DeltaRule& operation, const Node& node);

  const Resources& resources_;
  const Graph& graph_;
  const std::vector<Node>& nodes_;
  BatchCounts counts_;
  BatchLayout layout_;
  Place workspace_;
  Lowered lowered_;

  ValueId current_ = 0;
  std::vector<Region> values_;
  std::vector<ValueId> last_uses_;
  /// For a product, the sum at which it is computed; else `no_value`.
  std::vector<ValueId> added_at_;
  std::vector<Block> blocks_;
  std::map<uint64_t, LastWaves> last_waves_;
};

}  // namespace myna::vulkan
