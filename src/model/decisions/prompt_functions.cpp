// Native functions that look into a request's JSON, and turn a template into tokens.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <ctime>

#include "base/error.h"
#include "model/decision_model.h"
#include "model/decisions/session.h"
#include "model/lua_values.h"
#include "text/jinja/json_values.h"
#include "text/jinja/strings.h"
#include "text/jinja/template.h"

namespace myna::decisions {
namespace {

using jinja::Container;
using jinja::Value;

constexpr int deepest_variable = 32;

const Json& json_at(lua_State* lua, int index) {
  require(lua_islightuserdata(lua, index), "expected a JSON value that is not a string");
  return *static_cast<const Json*>(lua_touserdata(lua, index));
}

/// Makes a template's variables. All their text is marked as a user's.
struct VariableReader {
  Value from_text(std::string_view text) const {
    std::string shown;
    for (size_t found = 0; !blanks.empty() && (found = text.find(blanks)) != std::string::npos;) {
      shown.append(text.substr(0, found)).append(" ");
      text.remove_prefix(found + blanks.size());
    }
    return Value::of_text(shown.append(text), true);
  }

  Value from_json(const Json& json) const {
    if (json.is_string()) return from_text(json.get_ref<const std::string&>());
    if (!json.is_structured()) return jinja::from_json(json, true);
    Value result = jinja::make_input(json.is_array() ? jinja::Kind::List : jinja::Kind::Dict);
    std::vector<std::pair<std::string_view, const Json*>> members;
    for (auto item = json.begin(); item != json.end(); ++item) {
      if (json.is_array()) result.as<Container>().items.push_back(from_json(*item));
      if (json.is_object()) members.emplace_back(item.key(), &*item);
    }
    if (sorts_keys) std::sort(members.begin(), members.end());
    for (const auto& [key, value] : members) {
      result.as<Container>().set(from_text(key), from_json(*value));
    }
    return result;
  }

  Value from_lua(int index, int depth = 0) const {
    if (lua_type(lua, index) == LUA_TSTRING) return from_text(read_text(lua, index));
    if (lua_isboolean(lua, index)) return Value::of_bool(lua_toboolean(lua, index) != 0);
    if (lua_isinteger(lua, index)) return Value::of_integer(read_integer(lua, index));
    if (lua_isnumber(lua, index)) return Value::of_float(read_number(lua, index));
    if (!lua_istable(lua, index)) return from_json(json_at(lua, index));

    require(depth < deepest_variable, "the variables of a template nest too deeply");
    Value list = jinja::make_input(jinja::Kind::List), dict = jinja::make_input(jinja::Kind::Dict);
    for_each_item(lua, index, [&](int item) {
      list.as<Container>().items.push_back(from_lua(item, depth + 1));
    });
    if (list.is_true()) return list;
    for (lua_pushnil(lua); lua_next(lua, index) != 0; lua_pop(lua, 1)) {
      const int value = lua_gettop(lua);
      dict.as<Container>().set(Value::of_text(read_text(lua, value - 1)),
                               from_lua(value, depth + 1));
    }
    return dict.is_true() || depth == 0 ? dict : list;
  }

  lua_State* lua;
  bool sorts_keys;
  std::string blanks;  ///< A text that becomes a space.
};

/// A mark is its name between two of these. No text of a request has one, since it is not UTF-8.
constexpr char mark_edge = '\xFF';

/// (template, variables, sorts keys, blanks, in chat, marks) -> {mark, tokens} for each piece.
int render_pieces(Session& session, lua_State* lua) {
  const std::string& stored = session.model.decisions->prompt_template;
  const jinja::Template prompt(stored.empty() ? read_text(lua, 1) : stored, "decision template");
  const Value variables =
      VariableReader{lua, lua_toboolean(lua, 3) != 0, read_text(lua, 4)}.from_lua(2);
  require(variables.is(jinja::Kind::Dict), "the variables of a template must have names");
  for (const std::string& mark : read_texts(lua, 6)) {
    variables.as<Container>().set(Value::of_text(mark),
                                  Value::of_text(mark_edge + mark + mark_edge));
  }
  MarkedText text = prompt.render(variables.dict(), std::time(nullptr));
  if (lua_toboolean(lua, 5)) text = session.host.chat_prompt(text.text);

  jinja::Budget budget({});
  lua_newtable(lua);
  for (size_t start = 0, length = 0; start != std::string::npos;) {
    lua_newtable(lua);
    if (start > 0) {
      const size_t name_end = text.text.find(mark_edge, start);
      require(name_end != std::string::npos, "the decision template breaks a mark");
      push(lua, std::string_view(text.text).substr(start, name_end - start));
      lua_setfield(lua, -2, "mark");
      start = name_end + 1;
    }
    const size_t end = text.text.find(mark_edge, start);
    const Value piece = jinja::substring(budget, text, start, std::min(end, text.text.size()));
    const std::vector<Token> tokens =
        session.tokenizer.encode(piece.text(), {.add_special = false});
    session.host.check_length(length += tokens.size());
    push_tokens(lua, tokens);
    lua_setfield(lua, -2, "tokens");
    append_item(lua);
    start = end == std::string::npos ? end : end + 1;
  }
  return 1;
}

/// The one token that spells the text. Some tokenizers put a space before a text, so it is also
/// sought without its own, and after a line break.
std::optional<Token> token_of(const Tokenizer& tokenizer, const std::string& text) {
  for (const std::string& trial : {text, "\n" + text, text.substr(text.starts_with(' '))}) {
    const std::vector<Token> tokens = tokenizer.encode({trial}, {.add_special = false});
    if (!tokens.empty() && tokenizer.piece(tokens.back()) == text) return tokens.back();
  }
  return {};
}

int push_members(lua_State* lua, const Json& container) {
  lua_newtable(lua);
  for (auto item = container.begin(); item != container.end(); ++item) {
    lua_newtable(lua);
    if (container.is_object()) {
      push(lua, item.key());
      lua_setfield(lua, -2, "key");
    }
    push_json_value(lua, *item);
    lua_setfield(lua, -2, "value");
    append_item(lua);
  }
  return 1;
}

}  // namespace

int push_json_value(lua_State* lua, const Json& value) {
  if (value.is_string()) return push(lua, value.get_ref<const std::string&>());
  lua_pushlightuserdata(lua, const_cast<Json*>(&value));
  return 1;
}

void define_prompt_functions(Session& session) {
  session.define("render", [&](lua_State* lua) { return render_pieces(session, lua); });
  session.define("token", [&](lua_State* lua) {
    const std::optional<Token> token = token_of(session.tokenizer, read_text(lua, 1));
    token ? lua_pushinteger(lua, *token) : lua_pushnil(lua);
    return 1;
  });
  session.define("kind", [](lua_State* lua) {
    return push(lua, lua_type(lua, 1) == LUA_TSTRING ? "string" : json_at(lua, 1).type_name());
  });
  session.define("members", [](lua_State* lua) { return push_members(lua, json_at(lua, 1)); });
  session.define("json", [](lua_State* lua) { return push(lua, dump_json(json_at(lua, 1))); });
}

}  // namespace myna::decisions
