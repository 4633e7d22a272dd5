#include "model/config.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/file.h"
#include "base/python_json.h"
#include "checkpoint/file_names.h"
#include "model/lua_values.h"

namespace myna {
namespace {

void push_json(lua_State* lua, const Json& value) {
  luaL_checkstack(lua, 4, "config.json nests too deeply");
  if (value.is_structured()) {
    lua_newtable(lua);
    int64_t count = 0;
    for (auto item = value.begin(); item != value.end(); ++item) {
      value.is_object() ? push(lua, item.key()) : push(lua, ++count);
      push_json(lua, *item);
      lua_rawset(lua, -3);
    }
  } else if (value.is_string()) {
    push(lua, value.get_ref<const std::string&>());
  } else if (value.is_number_integer()) {
    push(lua, value.get<int64_t>());
  } else if (value.is_number()) {
    push(lua, value.get<double>());
  } else {
    lua_pushboolean(lua, value.is_boolean() && value.get<bool>());
  }
}

Json read_json_file(const std::filesystem::path& path) {
  return parse_python_json(read_file(path), path.string());
}

/// What sentence-transformers does after the model: its modules by type, each with its config.
/// Dense has a list of them.
Json sentence_modules(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / "modules.json";
  const Json listed = read_json_file(path);
  require(listed.is_array(), "{} does not hold a list", path.string());
  Json modules = Json::object();
  for (const Json& module : listed) {
    require(module.contains("type") && module["type"].is_string() && module.contains("path") &&
                module["path"].is_string(),
            "{}: each module needs a type and a path", path.string());
    const std::string type = module["type"], name = type.substr(type.rfind('.') + 1);
    const auto own = std::filesystem::path(module["path"].get<std::string>()).filename();
    if (name == "Dense") {
      Json config = read_json_file(folder / own / "config.json");
      require(config.is_object(), "{}/config.json does not hold a JSON object", own.string());
      config["path"] = own.string();
      modules[name].push_back(std::move(config));
    } else {
      modules[name] = name == "Pooling" ? read_json_file(folder / own / "config.json") : Json(true);
    }
  }
  return modules;
}

}  // namespace

Config read_config(const std::filesystem::path& folder) {
  const std::filesystem::path path = folder / "config.json";
  Config config;
  Json json = read_json_file(path);
  require(json.is_object(), "{} does not hold a JSON object", path.string());
  if (exists(folder / "modules.json")) json["modules.json"] = sentence_modules(folder);
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder)) {
    const std::string name = file.filename();
    if (is_head_config(name) || name == "generation_config.json") json[name] = read_json_file(file);
  }
  if (const auto classes = json.find("architectures");
      classes != json.end() && classes->is_array() && !classes->empty()) {
    require(classes->front().is_string(), "{}: architectures must list names", path.string());
    config.class_name = classes->front().get_ref<const std::string&>();
  }
  if (const auto type = json.find("model_type"); type != json.end() && type->is_string()) {
    config.model_type = type->get_ref<const std::string&>();
  }
  for (const auto& item : json.items()) config.keys.push_back(item.key());
  config.json = std::make_shared<Json>(std::move(json));
  return config;
}

int push(lua_State* lua, const Config& config) {
  push_json(lua, *config.json);
  return 1;
}

}  // namespace myna
