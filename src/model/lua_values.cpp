#include "model/lua_values.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace myna {
namespace {

void require_lua_type(lua_State* lua, int index, int type, std::string_view wanted) {
  require(lua_type(lua, index) == type, "expected {}, not {}", wanted, luaL_typename(lua, index));
}

template <class Item>
std::vector<Item> read_list(lua_State* lua, int index, Item (*read)(lua_State*, int)) {
  require_lua_type(lua, index, LUA_TTABLE, "a list");
  std::vector<Item> list;
  for (; lua_rawgeti(lua, index, list.size() + 1) != LUA_TNIL; lua_pop(lua, 1)) {
    list.push_back(read(lua, -1));
  }
  lua_pop(lua, 1);
  return list;
}

int64_t read_boolean(lua_State* lua, int index) {
  require_lua_type(lua, index, LUA_TBOOLEAN, "true or false");
  return lua_toboolean(lua, index);
}

template <class Narrow>
bool all_fit(const std::vector<int64_t>& values) {
  return std::all_of(values.begin(), values.end(),
                     [](int64_t value) { return std::in_range<Narrow>(value); });
}

MetadataValue read_metadata_list(lua_State* lua, int index) {
  const int first_type = lua_rawgeti(lua, index, 1);
  lua_pop(lua, 1);
  if (first_type == LUA_TBOOLEAN) return {MetadataType::Bool, read_list(lua, index, read_boolean)};
  if (first_type == LUA_TSTRING) return {MetadataType::String, read_texts(lua, index)};
  const auto whole = read_list<bool>(
      lua, index, [](lua_State* state, int item) { return lua_isinteger(state, item) != 0; });
  if (std::count(whole.begin(), whole.end(), false) > 0) {
    return {MetadataType::F32, read_numbers(lua, index)};
  }
  const std::vector<int64_t> values = read_integers(lua, index);
  return {all_fit<int32_t>(values) ? MetadataType::I32 : MetadataType::I64, values};
}

void push_booleans(lua_State* lua, const MetadataValue& value) {
  if (const auto* flag = std::get_if<int64_t>(&value.value)) {
    lua_pushboolean(lua, *flag != 0);
    return;
  }
  lua_newtable(lua);
  lua_Integer count = 0;
  for (const int64_t flag : std::get<std::vector<int64_t>>(value.value)) {
    lua_pushboolean(lua, flag != 0);
    lua_rawseti(lua, -2, ++count);
  }
}

}  // namespace

int64_t read_integer(lua_State* lua, int index) {
  require_lua_type(lua, index, LUA_TNUMBER, "an integer");
  int is_whole = 0;
  const int64_t value = lua_tointegerx(lua, index, &is_whole);
  require(is_whole != 0, "expected an integer, not {}", lua_tonumber(lua, index));
  return value;
}

int read_int(lua_State* lua, int index) {
  const int64_t value = read_integer(lua, index);
  require(std::in_range<int>(value), "the number {} is too large", value);
  return static_cast<int>(value);
}

double read_number(lua_State* lua, int index) {
  require_lua_type(lua, index, LUA_TNUMBER, "a number");
  return lua_tonumber(lua, index);
}

std::string read_text(lua_State* lua, int index) {
  require_lua_type(lua, index, LUA_TSTRING, "a string");
  size_t size = 0;
  const char* text = lua_tolstring(lua, index, &size);
  return {text, size};
}

std::vector<int64_t> read_integers(lua_State* lua, int index) {
  return read_list(lua, index, read_integer);
}

std::vector<double> read_numbers(lua_State* lua, int index) {
  return read_list(lua, index, read_number);
}

std::vector<std::string> read_texts(lua_State* lua, int index) {
  return read_list(lua, index, read_text);
}

MetadataValue read_metadata_value(lua_State* lua, int index) {
  if (lua_istable(lua, index)) return read_metadata_list(lua, index);
  if (lua_isboolean(lua, index)) return {MetadataType::Bool, read_boolean(lua, index)};
  if (lua_type(lua, index) == LUA_TSTRING) return {MetadataType::String, read_text(lua, index)};
  if (!lua_isinteger(lua, index)) return {MetadataType::F32, read_number(lua, index)};
  const int64_t value = read_integer(lua, index);
  if (std::in_range<uint32_t>(value)) return {MetadataType::U32, value};
  return {std::in_range<int32_t>(value) ? MetadataType::I32 : MetadataType::I64, value};
}

int push(lua_State* lua, int64_t value) {
  lua_pushinteger(lua, value);
  return 1;
}

int push(lua_State* lua, double value) {
  lua_pushnumber(lua, value);
  return 1;
}

int push(lua_State* lua, std::string_view value) {
  lua_pushlstring(lua, value.data(), value.size());
  return 1;
}

int push(lua_State* lua, const Metadata& metadata) {
  lua_newtable(lua);
  for (const auto& [key, entry] : metadata.entries) {
    push(lua, key);
    if (entry.type == MetadataType::Bool) {
      push_booleans(lua, entry);
    } else {
      std::visit([lua](const auto& value) { push(lua, value); }, entry.value);
    }
    lua_rawset(lua, -3);
  }
  return 1;
}

}  // namespace myna
