// Native functions that apply to tensors and graph values alike. On tensors alone they make a lazy
// view, so the work is done once, while the model loads.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "model/binding.h"
#include "model/lua_values.h"
#include "model/tensor_views.h"

namespace myna {
namespace {

constexpr size_t max_tensor_rank = 8;
constexpr int64_t max_listed_values = 1 << 20;

Shape read_shape(lua_State* lua, int index) {
  Shape shape = read_integers(lua, index);
  require(shape.size() <= max_tensor_rank, "a shape may have at most {} axes", max_tensor_rank);
  return shape;
}

template <class Item>
std::string constant_recipe(std::string_view kind, const std::vector<Item>& values) {
  require(!values.empty(), "a constant needs at least one number");
  return std::string(kind).append(reinterpret_cast<const char*>(values.data()),
                                  values.size() * sizeof(Item));
}

void define_sources(Binding& binding, const Checkpoint& checkpoint) {
  binding.define("stored_names", [&](lua_State* lua) {
    std::vector<std::string> names;
    for (const auto& entry : checkpoint.tensors) names.push_back(entry.first);
    return push(lua, names);
  });
  binding.define("stored", [&](lua_State* lua) {
    const std::string name = read_text(lua, 1);
    const Tensor& tensor = checkpoint.tensors.at(name);
    require(element_count(tensor.shape) > 0, "the tensor {} is empty", name);
    return binding.push_tensor(lua, "stored " + name, [&] {
      return Binding::BoundTensor{tensor, name, name};
    });
  });
  binding.define("constant", [&](lua_State* lua) {
    const std::vector<double> numbers = read_numbers(lua, 1);
    const std::vector<float> values(numbers.begin(), numbers.end());
    return binding.push_tensor(lua, constant_recipe("floats ", values), [&] {
      return Binding::BoundTensor{tensor_from_floats({std::ssize(values)}, values), "constant"};
    });
  });
  binding.define("integers", [&](lua_State* lua) {
    const std::vector<int64_t> values = read_integers(lua, 1);
    return binding.push_tensor(lua, constant_recipe("integers ", values), [&] {
      return Binding::BoundTensor{tensor_from_integers({std::ssize(values)}, values), "constant"};
    });
  });
  binding.define("present", [&](lua_State* lua) {
    Binding::BoundTensor* tensor = binding.tensor_at(lua, 2);
    const std::string name = read_text(lua, 1);
    if (!tensor) fail("{} must be made of stored tensors and constants alone", name);
    tensor->name = name;
    binding.model().tensors.push_back({name, tensor->tensor});
    return 0;
  });
}

void define_inspection(Binding& binding) {
  binding.define("shape", [&](lua_State* lua) {
    if (const auto* bound = binding.tensor_at(lua, 1)) return push(lua, bound->tensor.shape);
    const ValueId value = binding.value_at(lua, 1);
    return push(lua, binding.graph().node(value).shape);
  });
  binding.define("expect", [&](lua_State* lua) {
    const Shape found = read_shape(lua, 2), wanted = read_shape(lua, 3);
    require(found == wanted, "the shape is {}, and the settings call for {}", shape_text(found),
            shape_text(wanted));
    return 0;
  });
  binding.define("values", [&](lua_State* lua) {
    const auto* bound = binding.tensor_at(lua, 1);
    if (!bound) fail("only a tensor's numbers are known while a model loads");
    require(element_count(bound->tensor.shape) <= max_listed_values, "too many numbers to list");
    if (holds_integers(bound->tensor.type)) return push(lua, tensor_integers(bound->tensor));
    const std::vector<float> values = tensor_floats(bound->tensor);
    return push(lua, std::vector<double>(values.begin(), values.end()));
  });
}

void define_rearrangement(Binding& binding) {
  binding.define("reshape", [&](lua_State* lua) {
    const Shape shape = read_shape(lua, 2);
    if (const auto* bound = binding.tensor_at(lua, 1)) {
      return binding.push_view(lua, "reshape " + shape_text(shape),
                               [&] { return reshaped(bound->tensor, shape); });
    }
    return binding.push_value(lua, binding.graph().reshape(binding.value_at(lua, 1), shape));
  });
  binding.define("slice", [&](lua_State* lua) {
    const int axis = read_int(lua, 2);
    const int64_t first = read_integer(lua, 3), count = read_integer(lua, 4);
    const int64_t step = read_integer(lua, 5);
    if (const auto* bound = binding.tensor_at(lua, 1)) {
      return binding.push_view(lua, "slice " + shape_text({axis, first, count, step}),
                               [&] { return sliced(bound->tensor, axis, first, count, step); });
    }
    const ValueId x = binding.value_at(lua, 1);
    return binding.push_value(lua, binding.graph().slice(x, axis, first, count, step));
  });
  binding.define("transpose", [&](lua_State* lua) {
    const int axis = read_int(lua, 2), other = read_int(lua, 3);
    if (const auto* bound = binding.tensor_at(lua, 1)) {
      return binding.push_view(lua, "transpose " + shape_text({axis, other}),
                               [&] { return transposed(bound->tensor, axis, other); });
    }
    return binding.push_value(lua,
                              binding.graph().transpose(binding.value_at(lua, 1), axis, other));
  });
  binding.define("bytes_as", [&](lua_State* lua) {
    const auto* bound = binding.tensor_at(lua, 1);
    const std::string name = read_text(lua, 2);
    const std::optional<TensorType> type = tensor_type_named(name);
    if (!bound || !type) fail("bytes_as takes a tensor and the name of a tensor type");
    return binding.push_view(lua, "bytes as " + name,
                             [&] { return reinterpreted(bound->tensor, *type); });
  });
  binding.define("concat", [&](lua_State* lua) {
    const int axis = read_int(lua, 1);
    std::vector<Tensor> tensors;
    for (int index = 2; const auto* bound = binding.tensor_at(lua, index); ++index) {
      tensors.push_back(bound->tensor);
    }
    if (std::ssize(tensors) == lua_gettop(lua) - 1) {
      return binding.push_view(lua, fmt::format("concat {}", axis),
                               [&] { return concatenated(tensors, axis); });
    }
    std::vector<ValueId> parts;
    for (int index = 2; index <= lua_gettop(lua); ++index) {
      parts.push_back(binding.value_at(lua, index));
    }
    return binding.push_value(lua, binding.graph().concat(parts, axis));
  });
}

/// The functions of a tensor, or of a tensor and a number, that conversions need.
std::function<float(float)> load_time_function(Function function, float number) {
  switch (function) {
    case Function::Negate: return [](float x) { return -x; };
    case Function::Exp: return [](float x) { return std::exp(x); };
    case Function::Add: return [number](float x) { return x + number; };
    case Function::Subtract: return [number](float x) { return x - number; };
    case Function::Multiply: return [number](float x) { return x * number; };
    case Function::Divide: return [number](float x) { return x / number; };
    default: return nullptr;
  }
}

/// (function's name, operands...)
int apply_function(Binding& binding, lua_State* lua) {
  const std::string name = read_text(lua, 1);
  const Function function = function_named(name).value();
  const int top = lua_gettop(lua);
  require(top - 1 == operand_count(function), "{} takes {} operands, not {}", name,
          operand_count(function), top - 1);
  const bool scales = function == Function::Multiply || function == Function::Divide;
  const bool commutes = function == Function::Multiply || function == Function::Add;
  if (commutes && lua_type(lua, 2) == LUA_TNUMBER) lua_insert(lua, 2);
  const bool by_number = top == 3 && lua_type(lua, 3) == LUA_TNUMBER;
  const float number = by_number ? lua_tonumber(lua, 3) : 0;

  const auto* bound = binding.tensor_at(lua, 2);
  if (bound && !holds_integers(bound->tensor.type) && (top == 2 || by_number)) {
    if (const auto each = load_time_function(function, number)) {
      return binding.push_view(lua, fmt::format("{} {}", name, number),
                               [&] { return mapped(bound->tensor, each); });
    }
  }

  GraphBuilder& graph = binding.graph();
  std::vector<ValueId> operands(top - 1);
  bool has_floats = false;
  for (int index = 2; index <= top; ++index) {
    if (lua_isinteger(lua, index)) continue;
    operands[index - 2] = binding.value_at(lua, index);
    has_floats |= graph.node(operands[index - 2]).element == Element::Float;
  }
  for (int index = 2; index <= top; ++index) {
    if (!lua_isinteger(lua, index)) continue;
    const int64_t integer = lua_tointeger(lua, index);
    operands[index - 2] = has_floats ? graph.real(integer) : graph.integer(integer);
  }
  // A scale that is usually 1 must not hide the pattern around it from a back end.
  const bool idle = scales && number == 1 && graph.node(operands[0]).element == Element::Float;
  return binding.push_value(lua, idle ? operands[0] : graph.apply(function, operands));
}

}  // namespace

void define_tensor_functions(Binding& binding, const Checkpoint& checkpoint) {
  define_sources(binding, checkpoint);
  define_inspection(binding);
  define_rearrangement(binding);
  binding.define("apply", [&](lua_State* lua) { return apply_function(binding, lua); });
}

}  // namespace myna
