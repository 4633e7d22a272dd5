// The config.json of a Hugging Face checkpoint.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "base/json.h"

struct lua_State;

namespace myna {

struct Config {
  std::string class_name;  ///< The first of "architectures", or empty.
  std::string model_type;
  std::vector<std::string> keys;
  /// With the modules of sentence-transformers, if any, under the key "modules.json".
  std::shared_ptr<const Json> json;
};

Config read_config(const std::filesystem::path& folder);

/// As Lua tables. Null becomes false, so that it differs from a key that is absent.
int push(lua_State* lua, const Config& config);

}  // namespace myna
