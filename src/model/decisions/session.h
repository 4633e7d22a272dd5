// What the native functions of one request share. runtime/decisions.lua hands them to a family.
#pragma once

#include <exception>
#include <functional>
#include <string>

#include "model/decisions/script.h"
#include "model/sandbox.h"

namespace myna::decisions {

struct Session {
  /// Defines `native.decision_NAME`. Lua makes text of an exception, so the original is kept.
  void define(const std::string& name, Sandbox::Native function);

  const Model& model;
  const Tokenizer& tokenizer;
  Host& host;
  Sandbox sandbox{0};
  std::exception_ptr failure;
};

/// A string, or for any other value a handle. The value must outlive the session.
int push_json_value(lua_State* lua, const Json& value);

/// Calls `visit` with the stack index of each item of a list.
void for_each_item(lua_State* lua, int list, const std::function<void(int item)>& visit);
/// Pops a value, and makes it the next item of the list that is then on top.
void append_item(lua_State* lua);
int push_tokens(lua_State* lua, std::span<const Token> tokens);

/// Those that look into JSON and make prompts.
void define_prompt_functions(Session& session);
/// Those that run the model, and work on the rows that it gives.
void define_row_functions(Session& session);

}  // namespace myna::decisions
