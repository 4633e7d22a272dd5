#include "model/binding.h"

#include <set>
#include <utility>

#include "base/error.h"
#include "model/lua_values.h"
#include "model/weights/adapters.h"

namespace myna {
namespace {

// These bound the memory that a file can take outside the interpreter's own cap.
constexpr size_t max_bound_tensors = 1'000'000;
constexpr size_t max_recipe_bytes = size_t{256} << 20;
constexpr ValueId max_graph_nodes = 200'000;
constexpr int max_entry_points = 16;
constexpr int max_view_depth = 64;

constexpr const char* handle_type = "value";

struct Handle {
  static constexpr int no_entry = 0;
  int entry;  ///< Entry points count from 1; a tensor belongs to none.
  int index;
};

const Handle* handle_at(lua_State* lua, int index) {
  return static_cast<const Handle*>(luaL_testudata(lua, index, handle_type));
}

int push_handle(lua_State* lua, Handle handle) {
  *static_cast<Handle*>(lua_newuserdatauv(lua, sizeof(Handle), 0)) = handle;
  luaL_newmetatable(lua, handle_type);
  lua_setmetatable(lua, -2);
  return 1;
}

}  // namespace

Binding::Binding(Sandbox& sandbox, Model& model, const Checkpoint& checkpoint)
    : sandbox_(sandbox), model_(model) {
  define_tensor_functions(*this, checkpoint);
  define_graph_functions(*this);
  define_adapter_functions(*this);
}

void Binding::define(const char* name, Sandbox::Native function) {
  sandbox_.define(name, [this, call = std::move(function)](lua_State* lua) {
    try {
      return call(lua);
    } catch (const Error& error) {
      fail("{}{}", error.what(), weights_behind_arguments(lua));
    }
  });
}

std::string Binding::weights_behind_arguments(lua_State* lua) {
  constexpr int steps_searched = 3;
  constexpr size_t most_named = 4;
  std::set<std::string> names;
  std::vector<ValueId> values;
  for (int index = 1; index <= lua_gettop(lua); ++index) {
    const Handle* handle = handle_at(lua, index);
    if (const BoundTensor* tensor = tensor_at(lua, index)) names.insert(tensor->stored_name);
    if (handle && graph_ && handle->entry == entries_) values.push_back(handle->index);
  }
  for (int step = 0; step <= steps_searched && names.empty(); ++step) {
    for (const ValueId value : std::exchange(values, {})) {
      if (value == no_value) continue;
      const Node& node = graph_->node(value);
      values.insert(values.end(), node.inputs.begin(), node.inputs.end());
      const auto* weight = node.as<op::Weight>();
      if (weight && by_weight_.contains(weight->index)) {
        names.insert(by_weight_[weight->index]->stored_name);
      }
    }
  }
  names.erase("");
  while (names.size() > most_named) names.erase(std::prev(names.end()));
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "; see the tensor " : ", ") + name;
  return text;
}

Binding::BoundTensor* Binding::tensor_at(lua_State* lua, int index) {
  const Handle* handle = handle_at(lua, index);
  return handle && handle->entry == Handle::no_entry ? &tensors_[handle->index] : nullptr;
}

int Binding::push_tensor(lua_State* lua, const std::string& recipe,
                         const std::function<BoundTensor()>& make) {
  auto known = by_recipe_.find(recipe);
  if (known == by_recipe_.end()) {
    recipe_bytes_ += recipe.size();
    require(tensors_.size() < max_bound_tensors && recipe_bytes_ <= max_recipe_bytes,
            "makes more tensors than an architecture file may");
    tensors_.push_back(make());
    known = by_recipe_.emplace(recipe, tensors_.size() - 1).first;
  }
  return push_handle(lua, {Handle::no_entry, known->second});
}

int Binding::push_view(lua_State* lua, const std::string& parameters,
                       const std::function<Tensor()>& make) {
  std::string recipe = parameters;
  BoundTensor view;
  for (int index = lua_gettop(lua); index >= 1; --index) {
    const BoundTensor* source = tensor_at(lua, index);
    if (!source) continue;
    recipe += fmt::format(" #{}", handle_at(lua, index)->index);
    view = {{}, source->name, source->stored_name, std::max(view.depth, source->depth + 1)};
  }
  require(view.depth <= max_view_depth, "a tensor is rearranged more than {} times",
          max_view_depth);
  return push_tensor(lua, recipe, [&] {
    view.tensor = make();
    return view;
  });
}

void Binding::begin_entry(std::string name) {
  require(++entries_ <= max_entry_points, "there may be at most {} entry points", max_entry_points);
  graph_.emplace(model_.program, std::move(name));
  last_value_ = no_value;
}

void Binding::finish_entry(std::vector<ValueId> results) {
  graph().finish(std::move(results));
  graph_.reset();
}

Program Binding::take_program() {
  for (BoundTensor& tensor : tensors_) tensor.weight = -1;
  by_weight_.clear();
  return std::exchange(model_.program, {});
}

GraphBuilder& Binding::graph() {
  if (!graph_) fail("this operation can be used only within an entry point");
  return *graph_;
}

ValueId Binding::value_at(lua_State* lua, int index) {
  if (lua_type(lua, index) == LUA_TNUMBER) return graph().real(lua_tonumber(lua, index));
  if (BoundTensor* tensor = tensor_at(lua, index)) {
    if (tensor->weight < 0) {
      tensor->weight = add_weight(model_.program, tensor->name, tensor->tensor);
      by_weight_[tensor->weight] = tensor;
    }
    return graph().weight(tensor->weight);
  }
  const Handle* handle = handle_at(lua, index);
  if (!handle) fail("expected a value, not {}", luaL_typename(lua, index));
  require(graph_ && handle->entry == entries_, "this value belongs to another entry point");
  return handle->index;
}

ValueId Binding::optional_value_at(lua_State* lua, int index) {
  return lua_toboolean(lua, index) ? value_at(lua, index) : no_value;
}

int Binding::push_value(lua_State* lua, ValueId value) {
  require(value < max_graph_nodes, "a graph may have at most {} operations", max_graph_nodes);
  last_value_ = value;
  return push_handle(lua, {entries_, value});
}

}  // namespace myna
