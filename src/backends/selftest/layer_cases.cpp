// Cases of whole blocks of layers, written as models write them, since back ends fuse these.
#include <cmath>

#include "backends/selftest/cases.h"
#include "base/error.h"

namespace myna::selftest {
namespace {

constexpr int64_t layer_width = 256;

ValueId sum_of(CaseBuilder& g, ValueId a, ValueId b) { return g.apply(Function::Add, {a, b}); }

ValueId gated_by(CaseBuilder& g, ValueId x, Function function, ValueId gate) {
  return g.apply(Function::Multiply, {x, g.apply(function, {gate})});
}

ValueId rms_normed(CaseBuilder& g, ValueId x, float scale = 1) {
  return g.norm(x, {1e-6F}, g.random({g.node(x).shape.back()}, scale / 10, scale));
}

ValueId projected(CaseBuilder& g, ValueId x, const Shape& shape,
                  TensorType type = TensorType::Q4_K) {
  x = g.reshape(x, {-1});
  return g.reshape(g.linear(x, g.matrix({element_count(shape), g.node(x).width()}, type)), shape);
}

struct AttentionLayer {
  int heads, cache_heads, size, turned;
  op::Rope::Pairs pairs;
  bool normed_and_gated;
};

Values attention_layer(CaseBuilder& g, const AttentionLayer& layer) {
  const ValueId x = rms_normed(g, g.rows({layer_width}));
  const ValueId angles =
      g.apply(Function::Multiply, {g.positions(), g.random({layer.turned / 2}, 0.01F)});
  const auto turned_heads = [&](int heads) {
    const ValueId plain = projected(g, x, {heads, layer.size});
    return g.rope(layer.normed_and_gated ? rms_normed(g, plain) : plain,
                  g.apply(Function::Cos, {angles}), g.apply(Function::Sin, {angles}),
                  {layer.pairs});
  };
  const ValueId query = turned_heads(layer.heads);
  const int keys = g.cached(turned_heads(layer.cache_heads), Cache::Role::Keys);
  const int values = g.cached(projected(g, x, {layer.cache_heads, layer.size}, TensorType::Q6_K),
                              Cache::Role::Values);
  ValueId y = g.attention({query}, {keys, values, 1 / std::sqrt(static_cast<float>(layer.size))});
  if (layer.normed_and_gated)
    y = gated_by(g, y, Function::Sigmoid, projected(g, x, {layer.heads, layer.size}));
  return {projected(g, y, {layer_width})};
}

Values delta_layer(CaseBuilder& g) {
  constexpr int64_t heads = 4, key_heads = 2, size = 128, keys = key_heads * size,
                    channels = 2 * keys + heads * size;
  const ValueId x = rms_normed(g, g.rows({layer_width}));
  const ValueId mixed =
      g.apply(Function::Silu,
              {g.causal_convolution(projected(g, x, {channels}), g.random({channels, 4}, 0.5F))});
  const auto part = [&](int64_t first, int64_t count) {
    return g.reshape(g.slice(mixed, 0, first, count), {-1, size});
  };
  const float unit = 1 / std::sqrt(static_cast<float>(size));
  const ValueId rate = sum_of(g, projected(g, x, {heads}), g.random({heads}));
  const ValueId decay = gated_by(g, g.random({heads}, 0.01F, -0.1F), Function::Softplus, rate);
  const ValueId y = g.delta_rule(
      rms_normed(g, part(0, keys), unit), rms_normed(g, part(keys, keys), unit),
      part(2 * keys, heads * size), decay, g.apply(Function::Sigmoid, {projected(g, x, {heads})}));
  return {projected(g,
                    gated_by(g, rms_normed(g, y), Function::Silu, projected(g, x, {heads, size})),
                    {layer_width})};
}

enum class SharedExpert { None, Gated, Unlike };

Values mixture_layer(CaseBuilder& g, int64_t experts, int64_t used, SharedExpert shared) {
  constexpr int64_t hidden = 256;
  const ValueId residual = g.rows({layer_width}, 0.2F);
  const ValueId x = rms_normed(g, residual);
  const ValueId logits = projected(g, x, {experts}, TensorType::F32);
  GraphBuilder::ExpertInputs inputs{.x = x, .choices = g.top_k(logits, used)};
  inputs.shares = shared == SharedExpert::Unlike ? g.gather(g.softmax(logits), inputs.choices)
                                                 : g.softmax(g.gather(logits, inputs.choices));
  inputs.gate = g.matrix({experts, hidden, layer_width}, TensorType::Q4_0);
  inputs.up = g.matrix({experts, hidden, layer_width}, TensorType::Q4_0);
  inputs.down = g.matrix({experts, layer_width, hidden}, TensorType::Q8_0);
  ValueId y = g.experts(inputs, g.trace(2, [&](std::span<const ValueId> both) {
    return gated_by(g, both[1], Function::Silu, both[0]);
  }));
  if (shared != SharedExpert::None) {
    const Function function = shared == SharedExpert::Gated ? Function::Silu : Function::Gelu;
    ValueId own =
        projected(g, gated_by(g, projected(g, x, {512}), function, projected(g, x, {512})),
                  {layer_width}, TensorType::Q6_K);
    if (shared == SharedExpert::Gated)
      own = gated_by(g, own, Function::Sigmoid, projected(g, x, {1}, TensorType::F32));
    y = sum_of(g, y, own);
  }
  return {sum_of(g, residual, y)};
}

/// Wide enough that a GPU divides each row of a matrix between several of its processors.
Values wide_layer(CaseBuilder& g) {
  const ValueId x = g.rows({2304});
  const ValueId normed = rms_normed(g, x);
  const ValueId hidden =
      gated_by(g, projected(g, normed, {288}), Function::GeluTanh, projected(g, normed, {288}));
  return {sum_of(g, x, rms_normed(g, projected(g, hidden, {2304}, TensorType::Q8_0))),
          g.apply(Function::ToFloat, {g.top_k(g.rows({9000}), 40)})};
}

}  // namespace

void add_layer_cases(std::vector<Case>& cases) {
  using Pairs = op::Rope::Pairs;
  const auto add = [&](std::string_view name, std::vector<int> lengths, auto build) {
    cases.push_back({fmt::format("layer {}", name), Precision::Quantized, build, std::move(lengths),
                     TensorType::F16});
  };
  const std::vector<int> few = {9, 5, 40}, crowd = {3, 4, 5, 3, 4, 5, 3, 4, 5, 3, 4, 5, 9};
  add("attention", {6, 300}, [](CaseBuilder& g) {
    return attention_layer(g, {4, 1, 64, 64, Pairs::Adjacent, false});
  });
  add("attention, 13 sequences", crowd, [](CaseBuilder& g) {
    return attention_layer(g, {4, 2, 128, 128, Pairs::Halves, true});
  });
  add("attention, with drafts", {30, 70}, [](CaseBuilder& g) {
    return attention_layer(g, {4, 1, 128, 128, Pairs::Halves, true});
  });
  cases.back().drafted = 5;
  add("attention, gated", few, [](CaseBuilder& g) {
    return attention_layer(g, {2, 1, 256, 64, Pairs::Halves, true});
  });
  add("delta rule", {9, 5, 90}, delta_layer);
  add("mixture", few, [](CaseBuilder& g) { return mixture_layer(g, 18, 3, SharedExpert::None); });
  add("mixture, shared expert", few,
      [](CaseBuilder& g) { return mixture_layer(g, 9, 8, SharedExpert::Gated); });
  add("mixture, unlike shared expert", crowd,
      [](CaseBuilder& g) { return mixture_layer(g, 5, 2, SharedExpert::Unlike); });
  cases.push_back({"linear F32, 200 tokens",
                   Precision::Single,
                   [](CaseBuilder& g) {
                     const ValueId x = rms_normed(g, g.rows({208}));
                     return Values{
                         projected(g, x, {70}, TensorType::F32),
                         g.apply(Function::Multiply,
                                 {projected(g, g.rows({208}), {3}, TensorType::F32), g.real(0.3F)}),
                         projected(g, x, {1}, TensorType::F32)};
                   },
                   {200}});
  add("wide, 900 tokens", {903}, [](CaseBuilder& g) {
    const ValueId x = g.rows({32});
    const auto part = [&](TensorType type) {
      return g.linear(x, g.matrix({2048, 32}, type), g.random({2048}));
    };
    const ValueId hidden =
        gated_by(g, part(TensorType::Q4_0), Function::Silu, part(TensorType::Q4_0));
    return Values{projected(g, hidden, {16}, TensorType::Q8_0),
                  sum_of(g, g.rows({4128}), projected(g, g.rows({32}), {4128}, TensorType::Q8_0))};
  });
  add("wide", {4, 3, 4, 20}, wide_layer);
}

}  // namespace myna::selftest
