// Cases for products with weights, over every tensor type.
#include "backends/selftest/cases.h"
#include "base/error.h"

namespace myna::selftest {
namespace {

Precision precision_of(TensorType type) {
  return format_of(type).block_values == 1 ? Precision::Half : Precision::Quantized;
}

Values linear_and_lookup(CaseBuilder& g, const Format& format) {
  // Beyond two panels, and as far from a round number as the blocks allow.
  const int64_t columns = (549 / format.block_values + 1) * format.block_values;
  const ValueId matrix = g.matrix({83, columns}, format.type);
  const ValueId x = g.rows({columns});
  return {g.linear(x, matrix, g.random({83})), g.linear(x, g.matrix({1, columns}, format.type)),
          g.lookup(matrix, g.integer_rows({2}, 0, 82))};
}

Values feed_forward(CaseBuilder& g, TensorType inner, TensorType outer) {
  const ValueId x = g.rows({256});
  const ValueId normed = g.norm(x, {1e-5F}, g.random({256}, 0.1F, 1));
  const ValueId gate = g.apply(Function::Silu, {g.linear(normed, g.matrix({512, 256}, inner))});
  const ValueId hidden =
      g.apply(Function::Multiply, {gate, g.linear(normed, g.matrix({512, 256}, outer))});
  const ValueId down = g.linear(hidden, g.matrix({256, 512}, outer), g.random({256}));
  const ValueId y = g.apply(Function::Add, {x, g.apply(Function::Multiply, {down, g.real(0.7F)})});
  return {g.select_outputs(g.linear(y, g.matrix({131, 256}, inner))), y};
}

Values odd_products(CaseBuilder& g) {
  const ValueId x = g.rows({96});
  const auto of_x = [&](TensorType type) { return g.linear(x, g.matrix({40, 96}, type)); };
  const ValueId shared = of_x(TensorType::Q8_0);
  const ValueId three = g.apply(
      Function::Select, {g.apply(Function::Less, {g.rows({1}), g.real(0)}), of_x(TensorType::F16),
                         g.apply(Function::Add, {of_x(TensorType::Q4_0), of_x(TensorType::BF16)})});
  return {g.linear(g.rows({3, 64}), g.matrix({21, 64}, TensorType::Q5_0), g.random({21})),
          g.linear(g.rows({2, 7}), g.matrix({5, 7}, TensorType::BF16)),
          g.apply(Function::Multiply, {shared, shared}),
          g.apply(Function::Add, {shared, of_x(TensorType::Q5_1)}),
          three,
          g.apply(Function::Multiply, {of_x(TensorType::F32), g.positions()})};
}

struct ExpertsShape {
  TensorType type;
  int experts;
  int used;
  int width;
  int hidden;
  bool gated = true;
  bool biased = false;
};

Values routed_experts(CaseBuilder& g, const ExpertsShape& shape) {
  const ValueId scores = g.softmax(g.rows({shape.experts}));
  GraphBuilder::ExpertInputs inputs{.x = g.rows({shape.width})};
  inputs.choices =
      shape.biased ? g.integer_rows({shape.used}, -1, shape.experts) : g.top_k(scores, shape.used);
  inputs.shares = g.gather(scores, inputs.choices);
  if (shape.gated) inputs.gate = g.matrix({shape.experts, shape.hidden, shape.width}, shape.type);
  inputs.up = g.matrix({shape.experts, shape.hidden, shape.width}, shape.type);
  inputs.down = g.matrix({shape.experts, shape.width, shape.hidden}, shape.type);
  if (shape.biased) {
    if (shape.gated) inputs.gate_bias = g.random({shape.experts, shape.hidden});
    inputs.up_bias = g.random({shape.experts, shape.hidden});
    inputs.down_bias = g.random({shape.experts, shape.width});
  }
  const Expression activation = g.trace(shape.gated ? 2 : 1, [&](std::span<const ValueId> x) {
    if (!shape.gated) return g.apply(Function::Gelu, {x[0]});
    const ValueId gate = shape.biased ? g.apply(Function::Min, {x[0], g.real(1.5F)}) : x[0];
    return g.apply(Function::Multiply, {g.apply(Function::Silu, {gate}), x[1]});
  });
  return {g.experts(inputs, activation)};
}

}  // namespace

void add_matrix_cases(std::vector<Case>& cases) {
  using enum TensorType;
  const size_t first = cases.size();
  for (const Format* format : all_formats()) {
    if (holds_integers(format->type)) continue;
    cases.push_back({fmt::format("linear {}", format->name),
                     precision_of(format->type),
                     [format](CaseBuilder& g) { return linear_and_lookup(g, *format); },
                     {9, 5, 27}});
  }
  for (const auto& types : {std::pair{Q4_K, Q6_K}, {Q8_0, Q8_0}, {BF16, F16}, {F32, Q4_0}}) {
    cases.push_back({fmt::format("feed-forward {} {}", format_of(types.first).name,
                                 format_of(types.second).name),
                     precision_of(types.second), [types](CaseBuilder& g) {
                       return feed_forward(g, types.first, types.second);
                     }});
  }
  cases.push_back({"linear odd shapes, 700 tokens", Precision::Quantized, odd_products, {700, 4}});

  const auto add_experts = [&](const ExpertsShape& shape, std::vector<int> lengths) {
    cases.push_back({fmt::format("experts {} {} of {}, {}x{}", format_of(shape.type).name,
                                 shape.used, shape.experts, shape.hidden, shape.width),
                     precision_of(shape.type),
                     [shape](CaseBuilder& g) { return routed_experts(g, shape); },
                     std::move(lengths)});
  };
  add_experts({Q4_K, 4, 2, 256, 256}, {9, 5, 40});
  add_experts({Q6_K, 3, 2, 256, 256}, {9, 5, 40});
  add_experts({Q8_0, 128, 8, 64, 32}, {580});
  add_experts({F16, 2, 2, 24, 70, false}, {400});
  add_experts({F32, 5, 3, 37, 21, true, true}, {9, 5, 40});
  add_experts({Q4_0, 5, 1, 96, 160, false, true}, {9, 5, 40});
  // With F32 caches, a device may leave its usual kernels for exact ones.
  for (size_t i = first; i < cases.size(); ++i) cases[i].cache_type = F16;
  cases.push_back({"linear BF16, F32 cache",
                   Precision::Half,
                   [](CaseBuilder& g) {
                     return Values{
                         g.linear(g.rows({1058}), g.matrix({83, 1058}, BF16)),
                         g.linear(g.rows({6}), g.matrix({200, 6}, BF16), g.random({200}))};
                   },
                   {9, 5, 27}});
}

}  // namespace myna::selftest
