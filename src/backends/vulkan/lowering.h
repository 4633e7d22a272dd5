// Turns a graph into steps for batches of given counts, and gives its values their memory.
#pragma once

#include <map>
#include <optional>

#include "backends/vulkan/batch_layout.h"
#include "backends/vulkan/fusion.h"
#include "backends/vulkan/state.h"
#include "backends/vulkan/tiling.h"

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
  std::vector<Step> steps;     ///< In the order of their waves.
  std::vector<Place> results;  ///< The first is of `Candidate`s if the counts ask for them.
  /// What it needs of each buffer of the workspace. There are several where one cannot hold all.
  std::vector<size_t> workspace_bytes;
};

/// The most candidates that shaders/candidates.comp finds.
inline constexpr size_t most_candidates = 256;

/// The workspace starts with the batch. The steps are of use only if it has `workspace_bytes`.
Lowered lower(const Resources& resources, const Graph& graph, const BatchCounts& counts,
              std::span<const Place> workspace);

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

inline Region region_of(const StateArray& array) {
  return {array.blocks.start(), array.blocks.start().address};
}

/// Gives a kernel the constants of shaders/expression.glsl.
void set_expression(Kernel& kernel, const Expression& expression);

/// Gives a kernel the constants of shaders/cooperative.glsl.
void set_matrices(Kernel& kernel, const Hardware& hardware);
/// How much less a multiplication counts as a step's work when cooperative matrices do it.
inline constexpr double cooperative_speedup = 8;

/// The operations are in the files lower_*.cpp.
class Lowering {
 public:
  Lowering(const Resources& resources, const Graph& graph, const BatchCounts& counts,
           std::span<const Place> workspace);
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
  /// Lines as shaders/source.glsl takes them.
  struct Source {
    Region values;
    Region second;
    const op::Norm* norm = nullptr;
    const Expression* activation = nullptr;

    void specialise(Kernel& kernel) const;
  };
  /// Lines in a `LineForm`, and for halves and bytes a factor for each.
  struct Lines {
    Region values;
    Region factors;
  };
  /// As shaders/product.glsl and streamed.glsl take it.
  struct Multiplication {
    ProductShape shape;
    Region result, bias, addend;
    size_t lines_for_input = 1;
    /// The lists of list_routes.comp; or for streaming the choices, or the logits that it `ranks`.
    Region routes;
    // The rest is for streaming.
    bool ranks = false;
    const Expression* activation = nullptr;
    const Matrix* second_matrix = nullptr;
    Region second_bias, shares;
  };

  void emit(ValueId value);
  ValueId id_of(const Node& node) const { return static_cast<ValueId>(&node - nodes_.data()); }
  Region allocate(size_t bytes, ValueId until);
  /// Memory that lasts while the current node runs.
  Region scratch(size_t floats) { return allocate(floats * sizeof(float), current_); }
  /// The memory of the value that is being emitted, for writing.
  Region result() { return result_for(emitted_); }
  Region result_for(ValueId value);
  void alias(Region region);
  /// Emits the input if it has waited until now. No memory for one that was left out.
  Region input(const Node& node, int number);
  /// As `input`, but a constant is repeated for each of the node's rows.
  Region input_rows(const Node& node, int number);
  const Node& source(const Node& node, int number) const { return nodes_[node.inputs[number]]; }
  int64_t row_stride(const Node& node, int number) const;
  const Matrix& matrix(const Node& node, int number);
  size_t rows(const Node& node) const { return counts_.rows(node.rows); }
  size_t elements(const Node& node) const { return rows(node) * node.width(); }
  Region batch(size_t offset = 0) const { return {workspace_[0] + offset}; }

  void add_groups(Kernel kernel, size_t groups, const std::vector<Region>& regions,
                  const std::vector<Word>& counts = {}, double work = 0, std::string detail = {});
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
  /// Says whether the node is a router's shares, which it then computes with the choices.
  bool add_shares(const Node& node);
  Place add_candidates(const Node& logits);
  void add_rope(const Node& node, std::optional<int> cache);
  bool turns_heads(const Node& rope) const;

  /// The lines that are a node's first input, with their norm still to be done if it `may_norm`.
  Source source_of(const Node& node, size_t columns, bool may_norm);
  Lines prepared(const Source& source, size_t count, size_t columns, LineForm form, ValueId until);
  Lines prepared_input(const Node& node, size_t count, size_t columns, LineForm form);
  /// Multiplies the first input of the node.
  void add_product(const Node& node, const Multiplication& job);
  void add_streamed(const Multiplication& job, const Source& source);
  void add_panels(const Multiplication& job, const Lines& lines);
  /// Says whether the Map is an activation of streamed products, which it then computes with them.
  bool add_activated_products(const Node& map);
  Multiplication expert_product(const Node& node, int stack, int bias, Region routes);
  Source add_hidden_lines(const op::Experts& operation, const Node& node, Region routes);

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
  std::span<const Place> workspace_;
  Fusion fusion_;
  Lowered lowered_;

  ValueId current_ = 0;
  ValueId emitted_ = 0;  ///< The current node, or a deferred one that it needs.
  std::vector<std::optional<Region>> values_;
  std::map<std::pair<ValueId, LineForm>, Lines> prepared_inputs_;
  std::vector<Block> blocks_;
  std::map<uint64_t, LastWaves> last_waves_;
};

}  // namespace myna::vulkan
