// Cases for the operations on paged rows and on slots.
#include <cmath>

#include "backends/selftest/cases.h"
#include "base/error.h"

namespace myna::selftest {
namespace {

using Mode = op::Attention::Mode;

struct AttentionShape {
  int heads = 4;
  int cache_heads = 2;
  int key_size = 64;
  int value_size = 64;
  Mode mode = Mode::Causal;
  int window = 0;
  float soft_cap = 0;
  bool sinks = false;
  bool slopes = false;
  bool constant_bias = false;
  bool row_bias = false;
  bool latent = false;  ///< The values are the start of the keys.
  bool coarse = false;  ///< Keys and values that Q4_0 holds exactly, since its encoders may differ.
};

/// Sixteen levels, with the lowest at the start of each block.
ValueId coarsened(CaseBuilder& g, ValueId x) {
  std::vector<float> highest(g.node(x).shape.back(), 7);
  for (size_t i = 0; i < highest.size(); i += 32) highest[i] = -8;
  const ValueId levels = g.apply(
      Function::Max,
      {g.apply(Function::Floor, {g.apply(Function::Multiply, {x, g.real(4)})}), g.real(-7)});
  const ValueId limits = g.constant(tensor_from_floats({std::ssize(highest)}, highest));
  return g.apply(Function::Multiply, {g.apply(Function::Min, {levels, limits}), g.real(0.25F)});
}

Values attend(CaseBuilder& g, const AttentionShape& shape) {
  const PagePool pool{shape.mode == Mode::Cross ? Timeline::Source : Timeline::Own, shape.window};
  // Equal tokens at different positions get different keys.
  const ValueId drift =
      g.apply(Function::Sin, {g.apply(Function::Multiply, {g.positions(), g.real(0.375F)})});
  const ValueId key = g.apply(Function::Add, {g.rows({shape.cache_heads, shape.key_size}),
                                              g.apply(Function::Floor, {drift})});
  const auto cached = [&](ValueId x, Cache::Role role) {
    return g.cached(shape.coarse ? coarsened(g, x) : x, role, pool);
  };
  const int keys = cached(key, Cache::Role::Keys);
  const int values =
      shape.latent ? keys
                   : cached(g.rows({shape.cache_heads, shape.value_size}), Cache::Role::Values);
  GraphBuilder::AttentionInputs inputs{.query = g.rows({shape.heads, shape.key_size}, 1.5F),
                                       .value_size = shape.value_size};
  if (shape.sinks) inputs.sinks = g.random({shape.heads}, 2, 2);
  if (shape.slopes) inputs.slopes = g.apply(Function::Abs, {g.random({shape.heads}, 0.05F)});
  if (shape.constant_bias) inputs.bias = g.random({shape.heads, 31});
  if (shape.row_bias) inputs.bias = g.rows({shape.heads, 12});
  return {g.attention(inputs,
                      {keys, values, 1 / std::sqrt(static_cast<float>(shape.key_size)), shape.mode,
                       shape.window, shape.soft_cap, shape.constant_bias ? 15 : 0})};
}

void add_attention_cases(std::vector<Case>& cases) {
  const auto add = [&](std::string_view name, const AttentionShape& shape,
                       TensorType type = TensorType::F16, std::vector<int> lengths = {23, 5, 70}) {
    cases.push_back({fmt::format("attention {}, {} cache", name, format_of(type).name),
                     Precision::Half, [shape](CaseBuilder& g) { return attend(g, shape); },
                     std::move(lengths), type});
  };
  for (const TensorType type :
       {TensorType::F32, TensorType::F16, TensorType::BF16, TensorType::Q8_0, TensorType::Q4_0}) {
    add("grouped", {.coarse = type == TensorType::Q4_0}, type);
  }
  add("heads of 128", {.heads = 8, .key_size = 128, .value_size = 128});
  add("heads of 256", {.heads = 3, .cache_heads = 1, .key_size = 256, .value_size = 256});
  add("odd sizes", {.heads = 3, .cache_heads = 3, .key_size = 21, .value_size = 37});
  add("odd sizes", {.heads = 7, .cache_heads = 1, .key_size = 80, .value_size = 6},
      TensorType::F32);
  add("long", {.heads = 2, .cache_heads = 1}, TensorType::F16, {300, 4, 600});
  add("long window", {.heads = 2, .cache_heads = 1, .window = 150}, TensorType::F16, {600});
  // Drafts that straddle a tile of keys and a page, and one that is split between blocks.
  add("window, with drafts", {.window = 3}, TensorType::F16, {24, 70});
  cases.back().drafted = 4;
  add("long, with drafts", {.heads = 3, .cache_heads = 1}, TensorType::F16, {24, 70, 420});
  cases.back().drafted = 4;
  add("window", {.window = 9});
  add("large group, long", {.heads = 11, .cache_heads = 1, .sinks = true}, TensorType::F16,
      {4, 420});
  add("soft cap and sinks", {.soft_cap = 2, .sinks = true});
  add("slopes", {.slopes = true});
  add("bias for each token", {.row_bias = true});
  add("latent", {.heads = 6, .cache_heads = 1, .key_size = 96, .latent = true});
  add("bidirectional with bias", {.mode = Mode::Bidirectional, .constant_bias = true});
  add("bidirectional window", {.mode = Mode::Bidirectional, .window = 11, .slopes = true});
  add("cross", {.mode = Mode::Cross});
}

Values cache_reads(CaseBuilder& g) {
  const ValueId x = g.rows({2, 32});
  const ValueId indices = g.integer_rows({6}, -1, 20);
  return {g.read_cache(g.cached(x, Cache::Role::Keys), indices),
          g.read_cache(g.cached(x, Cache::Role::Exact, {}, 4), indices),
          g.read_cache(g.cached(x, Cache::Role::Values, {.window = 10}, 2), indices)};
}

Values recent_tokens(CaseBuilder& g) {
  return {g.history(g.rows({2, 3}), 1),
          g.history(g.rows({5}), 7),
          g.apply(Function::ToFloat, {g.history(g.token_ids(), 3)}),
          g.apply(Function::Silu, {g.causal_convolution(g.rows({150}), g.random({150, 4}))}),
          g.causal_convolution(g.rows({3}), g.random({3, 9})),
          g.causal_convolution(g.rows({3}), g.random({3, 1}))};
}

ValueId negative(CaseBuilder& g, ValueId x) {
  return g.apply(Function::Negate, {g.apply(Function::Softplus, {x})});
}

Values scan(CaseBuilder& g, const Shape& x, int64_t groups, int64_t state, int64_t rates) {
  const ValueId step = g.apply(Function::Softplus, {g.rows({x[0]}, 1, -2)});
  const ValueId a = negative(g, g.random({x[0], rates}));
  const ValueId b = g.rows({groups, state});
  const ValueId c = g.rows({groups, state});
  return {g.selective_scan(g.rows(x), step, a, b, c)};
}

Values delta(CaseBuilder& g, const Shape& keys, const Shape& values) {
  const auto unit_rows = [&] {
    return g.apply(Function::Multiply, {g.norm(g.rows(keys), {1e-6F}),
                                        g.real(1 / std::sqrt(static_cast<float>(keys[1])))});
  };
  const ValueId query = unit_rows();
  const ValueId key = unit_rows();
  const ValueId decay = negative(g, g.rows({values[0]}, 2, -3));
  const ValueId beta = g.apply(Function::Sigmoid, {g.rows({values[0]})});
  return {g.delta_rule(query, key, g.rows(values), decay, beta)};
}

}  // namespace

void add_state_cases(std::vector<Case>& cases) {
  add_attention_cases(cases);
  const auto add = [&](std::string name, Precision precision, auto build) {
    // With F32 caches, a device keeps to F32 in its recurrences too.
    cases.push_back(
        {.name = std::move(name),
         .precision = precision,
         .build = build,
         .cache_type = precision == Precision::Half ? TensorType::F16 : TensorType::F32});
  };
  add("cache_read", Precision::Single, cache_reads);
  add("history and causal_convolution", Precision::Single, recent_tokens);
  for (const int state : {16, 23, 64, 128, 256, 1100}) {
    add(fmt::format("selective_scan, state {}", state), Precision::Half, [=](CaseBuilder& g) {
      return scan(g, {4, state % 16 != 0 ? 21 : 32}, 2, state, 1);
    });
    add(fmt::format("delta_rule, state {}", state), Precision::Half, [=](CaseBuilder& g) {
      return delta(g, {state < 128 ? 2 : 1, state},
                   {state < 128 ? 4 : 2, state == 23   ? 85
                                         : state > 256 ? 20
                                                       : std::min(state, 128)});
    });
  }
  add("selective_scan, a rate for each value", Precision::Half, [](CaseBuilder& g) {
    return scan(g, {150, 1}, 2, 16, 16);
  });
}

}  // namespace myna::selftest
