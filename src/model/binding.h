// What the values of an architecture file stand for. Lua holds only small handles: to a tensor,
// which exists at load time, or to a node of the graph being built. A tensor becomes a weight of
// the program when a graph first uses it.
#pragma once

#include <map>
#include <optional>

#include "graph/builder.h"
#include "model/model.h"
#include "model/sandbox.h"

namespace myna {

class Binding {
 public:
  struct BoundTensor {
    Tensor tensor;
    std::string name;         ///< In a GGUF file. A view has its source's.
    std::string stored_name;  ///< In the checkpoint.
    int depth = 0;            ///< Of views upon views.
    int weight = -1;
  };

  /// Defines every native function in the sandbox. They fill `model`.
  Binding(Sandbox& sandbox, Model& model, const Checkpoint& checkpoint);

  /// Defines a native function whose errors also name the weights behind its arguments.
  void define(const char* name, Sandbox::Native function);

  Model& model() { return model_; }

  /// The tensor at a stack index, or null for anything else. The pointer stays valid.
  BoundTensor* tensor_at(lua_State* lua, int index);
  /// Tensors with one recipe are one tensor, so weights that are shared are loaded once.
  int push_tensor(lua_State* lua, const std::string& recipe,
                  const std::function<BoundTensor()>& make);
  /// `make` computes the view from the tensors among the arguments and from `parameters` alone.
  int push_view(lua_State* lua, const std::string& parameters, const std::function<Tensor()>& make);

  void begin_entry(std::string name);
  void finish_entry(std::vector<ValueId> results);
  /// Takes away the entry points so far, and starts another program.
  Program take_program();
  GraphBuilder& graph();
  /// Accepts a tensor or a number too.
  ValueId value_at(lua_State* lua, int index);
  ValueId optional_value_at(lua_State* lua, int index);
  int push_value(lua_State* lua, ValueId value);
  ValueId last_value() const { return last_value_; }

 private:
  std::string weights_behind_arguments(lua_State* lua);

  Sandbox& sandbox_;
  Model& model_;
  std::deque<BoundTensor> tensors_;
  std::map<std::string, int> by_recipe_;
  size_t recipe_bytes_ = 0;
  std::map<int, const BoundTensor*> by_weight_;
  std::optional<GraphBuilder> graph_;
  int entries_ = 0;
  ValueId last_value_ = no_value;
};

/// The native functions that find stored tensors, make constants and rearrange values.
void define_tensor_functions(Binding& binding, const Checkpoint& checkpoint);
/// Those that add the other operations to a graph.
void define_graph_functions(Binding& binding);

}  // namespace myna
