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
  const std::string nearest = fmt::format("The nearest by name is {}.", candidates[0]->name);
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

const Architecture& choose_architecture(const ModelSource& source, std::string name) {
  const std::string path = source.checkpoint.path.string();
  const Architecture* found = nullptr;
  if (!name.empty()) {
    found = source.registry.named(name);
  } else if (source.config) {
    name =
        source.config->class_name.empty() ? source.config->model_type : source.config->class_name;
    found = source.registry.for_config(*source.config);
    require(found || !name.empty(), "{}/config.json has neither architectures nor model_type",
            path);
  } else {
    const std::string* stated = source.checkpoint.metadata.text("general.architecture");
    if (!stated) fail("{} has no general.architecture", path);
    name = *stated;
    found = source.registry.named(name);
  }
  if (found) return *found;
  fail(ErrorKind::Unsupported,
       "{}: unknown architecture {}. {} To add one, start a Lua file with `myna registry new "
       "NAME`, as docs/adding-a-model.md shows; no rebuild is needed",
       path, name, advice_for_unknown(source, name));
}

}  // namespace

Model load_model(const Checkpoint& checkpoint, const ModelOptions& options) {
  const Registry registry = read_registry(options.architecture_folders);
  ModelSource source{registry, checkpoint};
  if (checkpoint.kind == Checkpoint::Kind::HuggingFace) {
    source.config = read_config(checkpoint.path);
  }
  const Architecture& architecture = choose_architecture(source, options.architecture);
  require(!checkpoint.tensors.empty(), "{} holds no weights", checkpoint.path.string());
  return bind_model(source, architecture, options);
}

}  // namespace myna
