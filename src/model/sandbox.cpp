#include "model/sandbox.h"

#include <cstdlib>

#include "base/embedded.h"
#include "base/error.h"
#include "base/log.h"
#include "model/lua_values.h"
#include "model/nearest_name.h"

namespace myna {

EmbeddedFiles runtime_modules();

namespace {

constexpr size_t max_lua_memory = size_t{256} << 20;
constexpr int64_t max_lua_instructions = 200'000'000;
constexpr int64_t instructions_per_tensor = 10'000;
/// One instruction can copy a long string, so a count alone does not bound the time.
constexpr std::chrono::seconds max_lua_time{120};
constexpr int instructions_between_checks = 1000;
constexpr int max_frames_searched = 64;

int call_native(lua_State* lua) {
  const auto* native = static_cast<Sandbox::Native*>(lua_touserdata(lua, lua_upvalueindex(1)));
  try {
    return (*native)(lua);
  } catch (const std::exception& error) {
    lua_pushstring(lua, error.what());
  }
  return lua_error(lua);
}

/// A tail call erases its caller's line from the stack, unless it goes to a C function like this.
int call_keeping_frame(lua_State* lua) {
  lua_pushvalue(lua, lua_upvalueindex(1));
  lua_insert(lua, 1);
  lua_call(lua, lua_gettop(lua) - 1, LUA_MULTRET);
  return lua_gettop(lua);
}

int open_runtime_module(lua_State* lua) {
  const std::string name = read_text(lua, 1) + ".lua";
  for (const EmbeddedFile& file : runtime_modules()) {
    if (file.name != name) continue;
    const std::string chunk = "=runtime/" + name;
    if (luaL_loadbufferx(lua, file.content.data(), file.content.size(), chunk.c_str(), "t") !=
        LUA_OK) {
      return lua_error(lua);
    }
    lua_call(lua, 0, 1);
    return 1;
  }
  return luaL_error(lua, "there is no runtime module %s", name.c_str());
}

struct SourceLine {
  std::string file;
  int line;
  std::string lua_prefix;  ///< How Lua's own messages name it.
};

/// The running lines of architecture files and their libraries, innermost first.
std::vector<SourceLine> running_lines(lua_State* lua) {
  std::vector<SourceLine> lines;
  lua_Debug frame;
  for (int level = 1; level < max_frames_searched && lua_getstack(lua, level, &frame); ++level) {
    lua_getinfo(lua, "Sl", &frame);
    if (frame.source[0] != '@' || frame.currentline <= 0) continue;
    lines.push_back({frame.source + 1, frame.currentline,
                     fmt::format("{}:{}: ", frame.short_src, frame.currentline)});
  }
  return lines;
}

}  // namespace

Sandbox::Sandbox(size_t tensors)
    : instructions_left_(max_lua_instructions +
                         instructions_per_tensor * static_cast<int64_t>(tensors)),
      lua_(lua_newstate(allocate, this), lua_close) {
  if (!lua_) fail(ErrorKind::OutOfMemory, "there is no memory for a Lua interpreter");
  lua_sethook(lua_.get(), count_instructions, LUA_MASKCOUNT, instructions_between_checks);
  run([this](lua_State* lua) { open_libraries(lua); });

  define("keep_frame", [](lua_State* lua) {
    lua_pushcclosure(lua, call_keeping_frame, 1);
    return 1;
  });
  define("running_line", [](lua_State* lua) {
    const std::vector<SourceLine> lines = running_lines(lua);
    return lines.empty() ? 0 : push(lua, lines[0].file) + push(lua, int64_t{lines[0].line});
  });
  define("blame", [this](lua_State* lua) {
    file_ = read_text(lua, 1);
    line_ = lua_isnoneornil(lua, 2) ? 0 : read_int(lua, 2);
    return 0;
  });
  define("nearest", [](lua_State* lua) {
    return push(lua, nearest_name(read_text(lua, 1), read_texts(lua, 2)));
  });
  define("warn", [](lua_State* lua) {
    log(LogLevel::Warning, "{}", read_text(lua, 1));
    return 0;
  });
}

void Sandbox::open_libraries(lua_State* lua) {
  luaL_requiref(lua, LUA_GNAME, luaopen_base, 1);
  luaL_requiref(lua, LUA_MATHLIBNAME, luaopen_math, 1);
  luaL_requiref(lua, LUA_STRLIBNAME, luaopen_string, 1);
  luaL_requiref(lua, LUA_TABLIBNAME, luaopen_table, 1);
  lua_newtable(lua);
  lua_setglobal(lua, "native");
  lua_register(lua, "require", [](lua_State* state) {
    luaL_requiref(state, luaL_checkstring(state, 1), open_runtime_module, 0);
    return 1;
  });
}

void Sandbox::define(const char* name, Native function) {
  natives_.push_back(std::move(function));
  run([&](lua_State* lua) {
    lua_getglobal(lua, "native");
    lua_pushlightuserdata(lua, &natives_.back());
    lua_pushcclosure(lua, call_native, 1);
    lua_setfield(lua, -2, name);
  });
}

void Sandbox::run(const std::function<void(lua_State*)>& body) {
  lua_State* lua = lua_.get();
  Native native = [&](lua_State* state) {
    body(state);
    return 0;
  };
  lua_settop(lua, 0);
  lua_pushcfunction(lua, describe_error);
  lua_pushcfunction(lua, [](lua_State* state) {
    lua_pushcclosure(state, call_native, 1);
    lua_call(state, 0, 0);
    return 0;
  });
  lua_pushlightuserdata(lua, &native);
  const int status = lua_pcall(lua, 1, 0, 1);
  require(status != LUA_ERRMEM, "{}: uses more than the {} MiB that an architecture file may",
          file_, max_lua_memory >> 20);
  if (status != LUA_OK) fail("{}", lua_tostring(lua, -1));
}

void Sandbox::push_runtime_function(const char* module, const char* name) {
  luaL_requiref(lua_.get(), module, open_runtime_module, 0);
  lua_getfield(lua_.get(), -1, name);
  lua_remove(lua_.get(), -2);
}

Sandbox& Sandbox::of(lua_State* lua) {
  void* self = nullptr;
  lua_getallocf(lua, &self);
  return *static_cast<Sandbox*>(self);
}

void* Sandbox::allocate(void* self, void* block, size_t old_size, size_t new_size) {
  size_t& memory = static_cast<Sandbox*>(self)->memory_;
  // For a new block, Lua passes the kind of object as the old size.
  const size_t others = memory - (block ? old_size : 0);
  if (new_size == 0) {
    std::free(block);
    memory = others;
    return nullptr;
  }
  void* resized = new_size <= max_lua_memory - others ? std::realloc(block, new_size) : nullptr;
  if (resized) memory = others + new_size;
  return resized;
}

void Sandbox::count_instructions(lua_State* lua, lua_Debug* /*event*/) {
  Sandbox& self = of(lua);
  self.instructions_left_ -= instructions_between_checks;
  if (self.instructions_left_ < 0 ||
      std::chrono::steady_clock::now() - self.started_ > max_lua_time) {
    lua_pushliteral(lua, "runs longer than an architecture file may; does a loop never end?");
    lua_error(lua);
  }
}

int Sandbox::describe_error(lua_State* lua) {
  const Sandbox& self = of(lua);
  std::string message = lua_isstring(lua, 1) ? lua_tostring(lua, 1) : "error without a message";
  const std::vector<SourceLine> lines = running_lines(lua);
  int line = self.line_;
  for (auto frame = lines.rbegin(); frame != lines.rend(); ++frame) {
    if (frame->file == self.file_) line = frame->line;
    if (message.starts_with(frame->lua_prefix)) message.erase(0, frame->lua_prefix.size());
  }
  if (!lines.empty() && lines[0].file != self.file_) {
    message += fmt::format(" (at {}:{})", lines[0].file, lines[0].line);
  }
  if (line > 0) return push(lua, fmt::format("{}:{}: {}", self.file_, line, message));
  return push(lua, self.file_.empty() ? message : fmt::format("{}: {}", self.file_, message));
}

}  // namespace myna
