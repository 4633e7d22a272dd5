// A Lua interpreter with caps on memory, instructions and time, whose errors become myna's.
//
// The modules of runtime/ are trusted: they see `native`, the table of functions defined here.
// Architecture files see only what runtime/environment.lua gives them, which includes no way to
// catch an error, so a cap that is reached always ends the call.
#pragma once

#include <lua.hpp>

#include <chrono>
#include <deque>
#include <functional>
#include <memory>
#include <string>

namespace myna {

class Sandbox {
 public:
  /// Returns how many results it pushed. It may throw.
  using Native = std::function<int(lua_State*)>;

  /// A checkpoint of many tensors takes more instructions to bind, and is allowed them.
  explicit Sandbox(size_t tensors = 0);
  Sandbox(const Sandbox&) = delete;
  Sandbox& operator=(const Sandbox&) = delete;

  /// Makes `native.name`.
  void define(const char* name, Native function);

  /// Runs `body`, which may use Lua's API freely. An error gains the file and line at fault.
  void run(const std::function<void(lua_State*)>& body);

  /// Leaves the time so far out of the cap, after a native function has waited for other work.
  void restart_clock() { started_ = std::chrono::steady_clock::now(); }

  /// Within `run`, pushes the function `name` of the runtime module `module`.
  void push_runtime_function(const char* module, const char* name);

 private:
  static Sandbox& of(lua_State* lua);
  static void* allocate(void* self, void* block, size_t old_size, size_t new_size);
  static void count_instructions(lua_State* lua, lua_Debug* event);
  static int describe_error(lua_State* lua);
  void open_libraries(lua_State* lua);

  size_t memory_ = 0;
  int64_t instructions_left_;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  /// The architecture file in use, and the line to blame when none of its own is running.
  std::string file_;
  int line_ = 0;
  std::deque<Native> natives_;
  std::unique_ptr<lua_State, void (*)(lua_State*)> lua_;
};

}  // namespace myna
