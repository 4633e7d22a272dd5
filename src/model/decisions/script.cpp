#include "model/decisions/script.h"

#include <utility>

#include "base/error.h"
#include "model/binding.h"
#include "model/decision_model.h"
#include "model/decisions/session.h"
#include "model/lua_values.h"

namespace myna::decisions {
namespace {

void push_question(lua_State* lua, const Question& question) {
  lua_newtable(lua);
  push(lua, question.id);
  lua_setfield(lua, -2, "id");
  push(lua, type_name(question.type));
  lua_setfield(lua, -2, "type");
  question.instructions ? push_json_value(lua, *question.instructions) : push(lua, question.id);
  lua_setfield(lua, -2, "instructions");
  lua_newtable(lua);
  for (const Question::Option& option : question.options) {
    lua_newtable(lua);
    push(lua, option.key);
    lua_setfield(lua, -2, "key");
    push_json_value(lua, *option.description);
    lua_setfield(lua, -2, "description");
    append_item(lua);
  }
  lua_setfield(lua, -2, "options");
}

void push_questions(lua_State* lua, const Questions& questions) {
  lua_newtable(lua);
  push_json_value(lua, *questions.state);
  lua_setfield(lua, -2, "state");
  lua_newtable(lua);
  for (const Question& question : questions.list) {
    push_question(lua, question);
    append_item(lua);
  }
  lua_setfield(lua, -2, "questions");
}

std::vector<Distribution> read_distributions(lua_State* lua, int list) {
  std::vector<Distribution> distributions;
  for_each_item(lua, list, [&](int item) {
    lua_getfield(lua, item, "keys");
    lua_getfield(lua, item, "probabilities");
    distributions.push_back({read_texts(lua, item + 1), read_numbers(lua, item + 2)});
  });
  return distributions;
}

}  // namespace

void Session::define(const std::string& name, Sandbox::Native function) {
  sandbox.define(("decision_" + name).c_str(), [this, call = std::move(function)](lua_State* lua) {
    try {
      return call(lua);
    } catch (const std::exception&) {
      failure = std::current_exception();
      throw;
    }
  });
}

void for_each_item(lua_State* lua, int list, const std::function<void(int item)>& visit) {
  require(lua_istable(lua, list), "expected a list, not {}", luaL_typename(lua, list));
  luaL_checkstack(lua, LUA_MINSTACK, "lists nest too deeply");
  const int top = lua_gettop(lua);
  for (lua_Integer i = 1; lua_rawgeti(lua, list, i) != LUA_TNIL; ++i) {
    visit(top + 1);
    lua_settop(lua, top);
  }
  lua_settop(lua, top);
}

void append_item(lua_State* lua) {
  lua_rawseti(lua, -2, static_cast<lua_Integer>(lua_rawlen(lua, -2)) + 1);
}

int push_tokens(lua_State* lua, std::span<const Token> tokens) {
  return push(lua, std::vector<int64_t>(tokens.begin(), tokens.end()));
}

std::vector<Distribution> run_script(const Model& model, const Tokenizer& tokenizer,
                                     const Questions& questions, Host& host) {
  const DecisionModel& decisions = *model.decisions;
  Session session{model, tokenizer, host};
  // A family's file also declares its head, so it needs a binding even here.
  const Checkpoint no_checkpoint;
  Model no_model;
  const Binding binding(session.sandbox, no_model, no_checkpoint);
  session.sandbox.define("files", [&](lua_State* lua) { return push(lua, decisions.libraries); });
  define_prompt_functions(session);
  define_row_functions(session);
  session.define("refuse", [](lua_State* lua) -> int {
    fail("questions.{}: {}", read_text(lua, 1), read_text(lua, 2));
  });

  std::vector<Distribution> distributions;
  try {
    session.sandbox.run([&](lua_State* lua) {
      session.sandbox.push_runtime_function("decisions", "decide");
      push(lua, decisions.family);
      push(lua, model.metadata);
      push_questions(lua, questions);
      lua_call(lua, 3, 1);
      distributions = read_distributions(lua, lua_gettop(lua));
    });
  } catch (const Error&) {
    if (session.failure) std::rethrow_exception(session.failure);
    throw;
  }
  return distributions;
}

}  // namespace myna::decisions
