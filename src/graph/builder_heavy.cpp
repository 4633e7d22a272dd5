// The builder's operations on weight matrices and on sequence state.
#include "base/error.h"
#include "graph/builder.h"
#include "graph/checks.h"

namespace myna {
namespace {

const Cache& cache_at(const Program& program, int index) {
  require(index >= 0 && index < std::ssize(program.caches), "the cache does not exist");
  return program.caches[index];
}

void check_attention_caches(const Program& program, const op::Attention& attention) {
  const Cache& keys = cache_at(program, attention.keys);
  const Cache& values = cache_at(program, attention.values);
  require(keys.heads == values.heads && keys.pool == values.pool,
          "attention: keys and values must have the same heads and window");
  require(keys.stride == 1 && values.stride == 1,
          "attention: a cache with a stride can only be read with read_cache");
  const PagePool& pool = program.pools[keys.pool];
  const bool cross = attention.mode == op::Attention::Mode::Cross;
  require(!cross || (pool.timeline == Timeline::Source && attention.window == 0),
          "attention: cross-attention reads a cache of the source, without a window");
  require(attention.window >= 0 && attention.soft_cap >= 0,
          "attention: the window and the soft cap cannot be negative");
  require(pool.window == 0 || (attention.window > 0 && attention.window <= pool.window),
          "attention: it looks further back than the cache's window of {}", pool.window);
}

}  // namespace

int GraphBuilder::add_slot(Shape shape, Element element) {
  program_.slots.push_back({std::move(shape), element});
  return static_cast<int>(program_.slots.size()) - 1;
}

void GraphBuilder::write_cache(int cache, ValueId x) {
  const Cache& target = cache_at(program_, cache);
  InputCheck("write_cache", "the row", node(x))
      .floats()
      .per_token()
      .shaped({target.heads, target.size});
  add(op::CacheWrite{cache}, {x}, {});
}

ValueId GraphBuilder::read_cache(int cache, ValueId indices) {
  const Cache& source = cache_at(program_, cache);
  const Shape count = InputCheck("read_cache", "the indices", node(indices))
                          .integers()
                          .per_token()
                          .shaped({-1})
                          .shape();
  return add(op::CacheRead{cache}, {indices}, {count[0], source.heads, source.size});
}

ValueId GraphBuilder::history(ValueId x, int64_t earlier_tokens) {
  Shape shape = InputCheck("history", "the input", node(x)).per_token().shape();
  require(earlier_tokens >= 1 && earlier_tokens <= 1 << 16, "history: cannot keep {} tokens",
          earlier_tokens);
  shape.insert(shape.begin(), earlier_tokens);
  const int slot = add_slot(shape, node(x).element);
  ++shape[0];
  return add(op::History{slot}, {x}, std::move(shape), node(x).element);
}

ValueId GraphBuilder::linear(ValueId x, ValueId matrix, ValueId bias) {
  Shape shape = InputCheck("linear", "the input", node(x)).floats().min_rank(1).shape();
  shape.back() = InputCheck("linear", "the matrix", node(matrix))
                     .floats()
                     .weight()
                     .shaped({-1, shape.back()})
                     .shape()[0];
  if (bias != no_value) {
    InputCheck("linear", "the bias", node(bias)).floats().constant().shaped({shape.back()});
  }
  return add(op::Linear{}, {x, matrix, bias}, std::move(shape));
}

ValueId GraphBuilder::experts(const ExpertInputs& inputs, Expression activation) {
  const auto check = [&](std::string_view role, ValueId value) {
    return InputCheck("experts", role, node(value));
  };
  const int64_t width = check("the input", inputs.x).floats().shaped({-1}).shape()[0];
  const Shape used = check("the choices", inputs.choices).integers().shaped({-1}).shape();
  check("the shares", inputs.shares).floats().shaped(used);
  const Shape up = check("up", inputs.up).floats().weight().shaped({-1, -1, width}).shape();
  const Shape down =
      check("down", inputs.down).floats().weight().shaped({up[0], -1, up[1]}).shape();
  const bool gated = inputs.gate != no_value;
  if (gated) check("the gate", inputs.gate).floats().weight().shaped(up);
  require(gated || inputs.gate_bias == no_value, "experts: the gate has a bias but no matrix");
  const auto check_bias = [&](ValueId bias, const Shape& matrix) {
    if (bias != no_value) check("a bias", bias).floats().constant().shaped({matrix[0], matrix[1]});
  };
  check_bias(inputs.gate_bias, up);
  check_bias(inputs.up_bias, up);
  check_bias(inputs.down_bias, down);
  require(!activation.empty(), "experts: the activation is missing");
  for (const Instruction& instruction : activation) {
    require(
        instruction.function != Function::Argument || instruction.operands[0] <= (gated ? 1 : 0),
        "experts: the activation takes too many arguments");
  }
  return add(op::Experts{std::move(activation)},
             {inputs.x, inputs.choices, inputs.shares, inputs.gate, inputs.up, inputs.down,
              inputs.gate_bias, inputs.up_bias, inputs.down_bias},
             {down[1]});
}

ValueId GraphBuilder::attention(const AttentionInputs& inputs, const op::Attention& attention) {
  const auto check = [&](std::string_view role, ValueId value) {
    return InputCheck("attention", role, node(value));
  };
  check_attention_caches(program_, attention);
  const Cache& keys = program_.caches[attention.keys];
  const int stored_size = program_.caches[attention.values].size;
  const int64_t heads =
      check("the query", inputs.query).floats().per_token().shaped({-1, keys.size}).shape()[0];
  require(heads % keys.heads == 0, "attention: {} query heads cannot share {} key heads", heads,
          keys.heads);
  require(inputs.value_size >= 0 && inputs.value_size <= stored_size,
          "attention: cannot take {} values of a head of {}", inputs.value_size, stored_size);
  if (inputs.sinks != no_value)
    check("the sinks", inputs.sinks).floats().constant().shaped({heads});
  if (inputs.slopes != no_value)
    check("the slopes", inputs.slopes).floats().constant().shaped({heads});
  if (inputs.bias != no_value) check("the bias", inputs.bias).floats().shaped({heads, -1});
  return add(attention, {inputs.query, inputs.sinks, inputs.slopes, inputs.bias},
             {heads, inputs.value_size == 0 ? stored_size : inputs.value_size});
}

ValueId GraphBuilder::causal_convolution(ValueId x, ValueId kernel) {
  constexpr std::string_view name = "causal_convolution";
  const int64_t channels =
      InputCheck(name, "the input", node(x)).floats().per_token().shaped({-1}).shape()[0];
  const int64_t taps = InputCheck(name, "the kernel", node(kernel))
                           .floats()
                           .constant()
                           .shaped({channels, -1})
                           .shape()[1];
  return add(op::CausalConvolution{add_slot({taps - 1, channels})}, {x, kernel}, {channels});
}

ValueId GraphBuilder::selective_scan(ValueId x, ValueId step, ValueId a, ValueId b, ValueId c) {
  const auto check = [&](std::string_view role, ValueId value) {
    return InputCheck("selective_scan", role, node(value)).floats();
  };
  const Shape shape = check("the input", x).per_token().shaped({-1, -1}).shape();
  const Shape groups = check("b", b).per_token().shaped({-1, -1}).shape();
  check("c", c).per_token().shaped(groups);
  check("the step", step).per_token().shaped({shape[0]});
  const bool one_rate = check("a", a).constant().shaped({shape[0], -1}).shape()[1] == 1;
  if (!one_rate) check("a", a).shaped({shape[0], groups[1]});
  require(shape[0] % groups[0] == 0, "selective_scan: {} heads cannot share {} groups", shape[0],
          groups[0]);
  return add(op::SelectiveScan{add_slot({shape[0], shape[1], groups[1]})}, {x, step, a, b, c},
             shape);
}

ValueId GraphBuilder::delta_rule(ValueId query, ValueId key, ValueId value, ValueId decay,
                                 ValueId beta) {
  const auto check = [&](std::string_view role, ValueId input) {
    return InputCheck("delta_rule", role, node(input)).floats().per_token();
  };
  const Shape keys = check("the key", key).shaped({-1, -1}).shape();
  const Shape shape = check("the value", value).shaped({-1, -1}).shape();
  check("the query", query).shaped(keys);
  check("the decay", decay).shaped({shape[0]});
  check("beta", beta).shaped({shape[0]});
  require(shape[0] % keys[0] == 0, "delta_rule: {} value heads cannot share {} key heads", shape[0],
          keys[0]);
  return add(op::DeltaRule{add_slot({shape[0], keys[1], shape[1]})},
             {query, key, value, decay, beta}, shape);
}

}  // namespace myna
