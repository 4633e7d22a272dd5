// Builds one graph, checking every shape. A mistake throws an Error that names the operation and
// the shapes; operations.h says what each operation takes. Equal nodes are made once.
#pragma once

#include <functional>
#include <map>
#include <span>

#include "graph/program.h"

namespace myna {

int add_weight(Program& program, std::string name, Tensor tensor);
/// Sets `cache.pool` to the pool that equals `pool`, which is added if it is new.
int add_cache(Program& program, Cache cache, const PagePool& pool = {});

class GraphBuilder {
 public:
  /// Slots and constants are added to `program`, which must outlive the builder.
  GraphBuilder(Program& program, std::string name);

  /// The reference lasts until the next node is added.
  const Node& node(ValueId value) const;
  /// Labels the nodes that follow.
  void set_layer(int layer) { layer_ = layer; }

  ValueId token_ids();
  ValueId positions();
  ValueId weight(int index);
  ValueId constant(Tensor tensor);
  /// Constants of shape [], which broadcast to anything.
  ValueId real(float value);
  ValueId integer(int64_t value);

  /// Integers become floats where they meet a float, or a function that takes only floats.
  ValueId apply(Function function, std::vector<ValueId> operands);
  /// The expression that `body` makes of its float arguments through `apply`, `real` and `integer`.
  Expression trace(int arguments, const std::function<ValueId(std::span<const ValueId>)>& body);

  // Axes count from 0, or from the end when negative.
  ValueId reduce(op::Reduce::Kind kind, ValueId x);
  ValueId view(ValueId x, Shape shape, Shape strides, int64_t offset);
  /// One length may be -1.
  ValueId reshape(ValueId x, Shape shape);
  ValueId slice(ValueId x, int axis, int64_t first, int64_t count, int64_t step = 1);
  ValueId transpose(ValueId x, int axis, int other_axis);
  ValueId broadcast(ValueId x, const Shape& shape);
  ValueId concat(std::vector<ValueId> parts, int axis);
  ValueId lookup(ValueId table, ValueId ids, bool takes_embeddings = false);
  ValueId gather(ValueId x, ValueId indices);
  ValueId scatter(ValueId x, ValueId indices, ValueId values);
  ValueId top_k(ValueId x, int64_t count);
  ValueId product(ValueId a, ValueId b);
  ValueId select_outputs(ValueId x);
  ValueId pool_spans(ValueId x);

  void write_cache(int cache, ValueId x);
  ValueId read_cache(int cache, ValueId indices);
  /// This and the three recurrences below each add a slot to the program.
  ValueId history(ValueId x, int64_t earlier_tokens);

  ValueId linear(ValueId x, ValueId matrix, ValueId bias = no_value);

  struct ExpertInputs {
    ValueId x = no_value, choices = no_value, shares = no_value;
    ValueId gate = no_value, up = no_value, down = no_value;
    ValueId gate_bias = no_value, up_bias = no_value, down_bias = no_value;
  };
  ValueId experts(const ExpertInputs& inputs, Expression activation);

  struct AttentionInputs {
    ValueId query = no_value, sinks = no_value, slopes = no_value, bias = no_value;
    int value_size = 0;  ///< 0: the whole head of the value cache.
  };
  ValueId attention(const AttentionInputs& inputs, const op::Attention& attention);

  ValueId causal_convolution(ValueId x, ValueId kernel);
  ValueId selective_scan(ValueId x, ValueId step, ValueId a, ValueId b, ValueId c);
  ValueId delta_rule(ValueId query, ValueId key, ValueId value, ValueId decay, ValueId beta);

  ValueId norm(ValueId x, const op::Norm& norm, ValueId scale = no_value, ValueId shift = no_value);
  ValueId softmax(ValueId x);
  ValueId rope(ValueId x, ValueId cos, ValueId sin, const op::Rope& rope);

  /// Adds a node as it is, unchecked. For rewrites.
  ValueId add(Node node);

  /// Adds the graph to the program as an entry point, and gives its index.
  int finish(std::vector<ValueId> results);

 private:
  /// Works out the rows from the inputs.
  ValueId add(Operation operation, std::vector<ValueId> inputs, Shape shape,
              Element element = Element::Float);
  int add_slot(Shape shape, Element element = Element::Float);

  Program& program_;
  Graph graph_;
  int layer_ = -1;
  std::multimap<size_t, ValueId> by_hash_;
};

}  // namespace myna
