#include "model/model.h"

#include "base/error.h"
#include "model/binding.h"
#include "model/lua_values.h"
#include "model/registry.h"

namespace myna {
namespace {

/// How many architectures are tried on a checkpoint of an unknown class, to suggest one.
constexpr size_t max_fits_tried = 12;

/// A checkpoint with everything that says what it is.
struct ModelSource {
  const Checkpoint& checkpoint;
  std::optional<Config> config;
  Registry registry;
};

Model bind_architecture(const ModelSource& source, const Architecture& architecture,
                        const ModelOptions& options) {
  Model model{.architecture = architecture.name};
  for (const auto& entry : source.checkpoint.metadata.entries) {
    if (!entry.first.starts_with("tokenizer.")) model.metadata.entries.insert(entry);
  }

  Sandbox sandbox;
  Binding binding(sandbox, model, source.checkpoint);
  sandbox.define("files", [&](lua_State* lua) { return push(lua, source.registry.files); });
  sandbox.define("set_metadata", [&](lua_State* lua) {
    model.metadata.entries.insert_or_assign(read_text(lua, 1), read_metadata_value(lua, 2));
    return 0;
  });

  sandbox.run([&](lua_State* lua) {
    sandbox.push_runtime_function("build", "model");
    push(lua, architecture.files[0]);
    source.config ? push(lua, *source.config) : push(lua, model.metadata);
    lua_pushboolean(lua, !source.config);
    push(lua, int64_t{options.context_length});
    lua_pushboolean(lua, options.expose_layers);
    lua_call(lua, 5, 5);
    model.context_length = read_int(lua, 1);
    model.context_is_fixed = lua_toboolean(lua, 2) != 0;
    model.vocabulary_size = read_int(lua, 3);
    model.width = read_int(lua, 4);
    model.layers = read_int(lua, 5);
  });
  return model;
}

bool fits_architecture(const ModelSource& source, const Architecture& architecture) {
  try {
    bind_architecture(source, architecture, {});
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::string advice_for_unknown(const ModelSource& source, const std::string& name) {
  for (const Architecture& architecture : source.registry.architectures) {
    for (const std::string& entry : architecture.look_alikes) {
      if (!entry.starts_with(name + ": ")) continue;
      return fmt::format("The nearest is {}, but {}.", architecture.name,
                         entry.substr(name.size() + 2));
    }
  }
  std::vector<const Architecture*> candidates = source.registry.by_likeness(name);
  const std::string nearest = fmt::format("The nearest by name is {}.", candidates[0]->name);
  if (!source.config) return nearest;

  candidates.resize(std::min(candidates.size(), max_fits_tried));
  if (const auto* of_type = source.registry.for_config({.model_type = source.config->model_type})) {
    candidates.insert(candidates.begin(), of_type);
  }
  for (const Architecture* candidate : candidates) {
    if (!fits_architecture(source, *candidate)) continue;
    return fmt::format(
        "{0} Its settings and tensors fit {1}: if it also computes the same, pass "
        "--architecture {1}.",
        nearest, candidate->name);
  }
  return nearest;
}

const Architecture& choose_architecture(const ModelSource& source, std::string name) {
  const std::string path = source.checkpoint.path.string();
  const Architecture* found = nullptr;
  if (!name.empty()) {
    found = source.registry.named(name);
  } else if (source.config) {
    name =
        source.config->class_name.empty() ? source.config->model_type : source.config->class_name;
    require(!name.empty(), "{}/config.json has neither architectures nor model_type", path);
    found = source.registry.for_config(*source.config);
  } else {
    const std::string* stated = source.checkpoint.metadata.text("general.architecture");
    if (!stated) fail("{} has no general.architecture", path);
    name = *stated;
    found = source.registry.named(name);
  }
  if (found) return *found;
  fail(ErrorKind::Unsupported,
       "{}: unknown architecture {}. {} To add one, write a Lua file as docs/adding-a-model.md "
       "shows and pass its folder with --architectures DIR; no rebuild is needed",
       path, name, advice_for_unknown(source, name));
}

}  // namespace

Model load_model(const Checkpoint& checkpoint, const ModelOptions& options) {
  ModelSource source{checkpoint, std::nullopt, read_registry(options.architecture_folders)};
  if (checkpoint.kind == Checkpoint::Kind::HuggingFace)
    source.config = read_config(checkpoint.path);
  const Architecture& architecture = choose_architecture(source, options.architecture);
  require(!checkpoint.tensors.empty(), "{} holds no weights", checkpoint.path.string());
  return bind_architecture(source, architecture, options);
}

}  // namespace myna
