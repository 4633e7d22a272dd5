// Plain values to and from Lua's stack. A reader throws an Error for a value of the wrong type, and
// `push` gives the number of values pushed, so that a native function can return it.
#pragma once

#include <lua.hpp>

#include <string>
#include <string_view>
#include <vector>

#include "checkpoint/metadata.h"

namespace myna {

int64_t read_integer(lua_State* lua, int index);
int read_int(lua_State* lua, int index);
double read_number(lua_State* lua, int index);
std::string read_text(lua_State* lua, int index);
std::vector<int64_t> read_integers(lua_State* lua, int index);
std::vector<double> read_numbers(lua_State* lua, int index);
std::vector<std::string> read_texts(lua_State* lua, int index);
/// A boolean, number or string, or a list of one of them, in the type that GGUF files use for it.
MetadataValue read_metadata_value(lua_State* lua, int index);

int push(lua_State* lua, int64_t value);
int push(lua_State* lua, double value);
int push(lua_State* lua, std::string_view value);
int push(lua_State* lua, const Metadata& metadata);

template <class Item>
int push(lua_State* lua, const std::vector<Item>& list) {
  lua_newtable(lua);
  for (size_t i = 0; i < list.size(); ++i) {
    push(lua, list[i]);
    lua_rawseti(lua, -2, i + 1);
  }
  return 1;
}

}  // namespace myna
