#include "model/model.h"

#include "base/error.h"
#include "model/bind_model.h"

namespace myna {
namespace {

bool fits_architecture(const ModelSource& source, const Architecture& architecture) {
  try {
    bind_model(source, architecture);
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
  std::string nearest = fmt::format("The nearest by name is {}.", candidates[0]->name);
  if (!source.config) return nearest;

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

/// The architecture, class or model type that is asked for. Empty if a config names none.
std::string sought_name(const Checkpoint& checkpoint, const std::optional<Config>& config,
                        const ModelOptions& options) {
  if (!options.architecture.empty()) return options.architecture;
  if (config) return config->class_name.empty() ? config->model_type : config->class_name;
  const std::string* stated = checkpoint.metadata.text("general.architecture");
  if (!stated) fail("{} has no general.architecture", checkpoint.path.string());
  return *stated;
}

}  // namespace

Model load_model(const Checkpoint& checkpoint, const ModelOptions& options) {
  const std::string path = checkpoint.path.string();
  std::optional<Config> config;
  if (checkpoint.kind == Checkpoint::Kind::HuggingFace) config = read_config(checkpoint.path);
  const std::string name = sought_name(checkpoint, config, options);
  const bool goes_by_config = config && options.architecture.empty();

  Registry registry;
  const ModelSource source{registry, checkpoint, config};
  // The few files that spell the name are tried before all of them.
  for (const std::string& sought : {'"' + name + '"', std::string()}) {
    registry = read_registry(options.architecture_folders, sought);
    const Architecture* found =
        goes_by_config ? registry.for_config(*config) : registry.named(name);
    if (!found) continue;
    require(!checkpoint.tensors.empty(), "{} holds no weights", path);
    return bind_model(source, *found, options);
  }
  require(!name.empty(), "{}/config.json has neither architectures nor model_type", path);
  fail(ErrorKind::Unsupported,
       "{}: unknown architecture {}. {} To add one, start a Lua file with `myna registry new "
       "NAME`, as docs/adding-a-model.md shows; no rebuild is needed",
       path, name, advice_for_unknown(source, name));
}

}  // namespace myna
