// Native functions that add operations to a graph. They take their arguments in order;
// runtime/operations.lua gives them the names and defaults that architecture files see.
#include "base/error.h"
#include "model/binding.h"
#include "model/lua_values.h"

namespace myna {
namespace {

class Arguments {
 public:
  Arguments(Binding& binding, lua_State* lua) : binding_(binding), lua_(lua) {}

  // A call reads its values first and in order, so that the graph is the same with any compiler.
  void read_values(int required, int optional) {
    for (int index = 1; index <= required + optional; ++index) {
      values_.push_back(index <= required ? binding_.value_at(lua_, index)
                                          : binding_.optional_value_at(lua_, index));
    }
  }

  ValueId operator[](int index) const { return values_[index - 1]; }
  int integer(int index) const { return read_int(lua_, index); }
  float number(int index) const { return read_number(lua_, index); }
  bool flag(int index) const { return lua_toboolean(lua_, index) != 0; }
  Shape shape(int index) const { return read_integers(lua_, index); }

  /// An enumerator, given by name. The names are in the order of the enumeration.
  template <class Enum>
  Enum choice(int index, std::initializer_list<std::string_view> names) const {
    const std::string name = read_text(lua_, index);
    std::string known;
    for (const std::string_view& candidate : names) {
      if (candidate == name) return static_cast<Enum>(&candidate - names.begin());
      known += fmt::format("{}\"{}\"", known.empty() ? "" : ", ", candidate);
    }
    fail("expected one of {}, not \"{}\"", known, name);
  }

  Expression traced_function(int index, int arguments) const {
    return binding_.graph().trace(arguments, [&](std::span<const ValueId> values) {
      lua_pushvalue(lua_, index);
      for (const ValueId value : values) binding_.push_value(lua_, value);
      lua_call(lua_, arguments, 1);
      return binding_.value_at(lua_, -1);
    });
  }

 private:
  Binding& binding_;
  lua_State* lua_;
  std::vector<ValueId> values_;
};

struct OperationFunction {
  const char* name;
  int required_values;
  int optional_values;
  ValueId (*add)(GraphBuilder& graph, const Arguments& at);
};

ValueId add_experts(GraphBuilder& graph, const Arguments& at) {
  const GraphBuilder::ExpertInputs inputs{.x = at[1],
                                          .choices = at[2],
                                          .shares = at[3],
                                          .gate = at[6],
                                          .up = at[4],
                                          .down = at[5],
                                          .gate_bias = at[7],
                                          .up_bias = at[8],
                                          .down_bias = at[9]};
  return graph.experts(inputs, at.traced_function(10, inputs.gate == no_value ? 1 : 2));
}

ValueId add_attention(GraphBuilder& graph, const Arguments& at) {
  const op::Attention attention{
      .keys = at.integer(5),
      .values = at.integer(6),
      .scale = at.number(7),
      .mode = at.choice<op::Attention::Mode>(8, {"causal", "bidirectional", "cross"}),
      .window = at.integer(9),
      .soft_cap = at.number(10),
      .bias_origin = at.integer(11)};
  return graph.attention({at[1], at[2], at[3], at[4], at.integer(12)}, attention);
}

#define ADDS(call) \
  [](GraphBuilder& graph, [[maybe_unused]] const Arguments& at) { return graph.call; }

constexpr OperationFunction operation_functions[] = {
    {"token_ids", 0, 0, ADDS(token_ids())},
    {"positions", 0, 0, ADDS(positions())},
    {"sum", 1, 0, ADDS(reduce(op::Reduce::Kind::Sum, at[1]))},
    {"max", 1, 0, ADDS(reduce(op::Reduce::Kind::Max, at[1]))},
    {"view", 1, 0, ADDS(view(at[1], at.shape(2), at.shape(3), at.integer(4)))},
    {"broadcast", 1, 0, ADDS(broadcast(at[1], at.shape(2)))},
    {"lookup", 2, 0, ADDS(lookup(at[1], at[2], at.flag(3)))},
    {"gather", 2, 0, ADDS(gather(at[1], at[2]))},
    {"scatter", 3, 0, ADDS(scatter(at[1], at[2], at[3]))},
    {"top_k", 1, 0, ADDS(top_k(at[1], at.integer(2)))},
    {"product", 2, 0, ADDS(product(at[1], at[2]))},
    {"select_outputs", 1, 0, ADDS(select_outputs(at[1]))},
    {"pool_spans", 1, 0, ADDS(pool_spans(at[1]))},
    {"read_cache", 1, 0, ADDS(read_cache(at.integer(2), at[1]))},
    {"history", 1, 0, ADDS(history(at[1], at.integer(2)))},
    {"linear", 2, 1, ADDS(linear(at[1], at[2], at[3]))},
    {"experts", 5, 4, add_experts},
    {"attention", 1, 3, add_attention},
    {"causal_convolution", 2, 0, ADDS(causal_convolution(at[1], at[2]))},
    {"selective_scan", 5, 0, ADDS(selective_scan(at[1], at[2], at[3], at[4], at[5]))},
    {"delta_rule", 5, 0, ADDS(delta_rule(at[1], at[2], at[3], at[4], at[5]))},
    {"norm", 1, 2, ADDS(norm(at[1], {at.number(4), at.flag(5)}, at[2], at[3]))},
    {"softmax", 1, 0, ADDS(softmax(at[1]))},
    {"rope", 3, 0,
     ADDS(rope(at[1], at[2], at[3],
               {at.choice<op::Rope::Pairs>(4, {"adjacent", "halves"}), at.integer(5)}))},
};

#undef ADDS

void define_cache_functions(Binding& binding) {
  binding.define("add_cache", [&](lua_State* lua) {
    const Arguments at(binding, lua);
    const Cache cache{.heads = at.integer(1),
                      .size = at.integer(2),
                      .role = at.choice<Cache::Role>(3, {"keys", "values", "exact"}),
                      .stride = at.integer(4)};
    const PagePool pool{at.choice<Timeline>(5, {"own", "source"}), at.integer(6)};
    return push(lua, int64_t{add_cache(binding.model().program, cache, pool)});
  });
  binding.define("write_cache", [&](lua_State* lua) {
    binding.graph().write_cache(read_int(lua, 2), binding.value_at(lua, 1));
    return 0;
  });
}

void define_entry_functions(Binding& binding) {
  binding.define("begin_entry", [&](lua_State* lua) {
    binding.begin_entry(read_text(lua, 1));
    return 0;
  });
  binding.define("finish_entry", [&](lua_State* lua) {
    std::vector<ValueId> results;
    for (int i = 1; i <= lua_gettop(lua); ++i) results.push_back(binding.value_at(lua, i));
    binding.finish_entry(std::move(results));
    return 0;
  });
  binding.define("set_layer", [&](lua_State* lua) {
    binding.graph().set_layer(read_int(lua, 1));
    return 0;
  });
  binding.define("last_value",
                 [&](lua_State* lua) { return binding.push_value(lua, binding.last_value()); });
  binding.define("has_token_rows", [&](lua_State* lua) {
    const ValueId value = binding.value_at(lua, 1);
    lua_pushboolean(lua, binding.graph().node(value).rows == Rows::Tokens);
    return 1;
  });
}

}  // namespace

void define_graph_functions(Binding& binding) {
  for (const OperationFunction& function : operation_functions) {
    binding.define(function.name, [&binding, &function](lua_State* lua) {
      Arguments arguments(binding, lua);
      arguments.read_values(function.required_values, function.optional_values);
      return binding.push_value(lua, function.add(binding.graph(), arguments));
    });
  }
  define_cache_functions(binding);
  define_entry_functions(binding);
}

}  // namespace myna
