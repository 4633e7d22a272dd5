#include "model/registry.h"

#include <algorithm>
#include <cctype>

#include "base/embedded.h"
#include "base/error.h"
#include "base/text_file.h"
#include "model/binding.h"
#include "model/lua_values.h"
#include "model/nearest_name.h"

namespace myna {

EmbeddedFiles built_in_architectures();

namespace {

constexpr size_t max_architecture_file_bytes = size_t{4} << 20;

/// Whether a file is a library, and what `require` calls it, follow from its folder.
ArchitectureFile file_in(const std::filesystem::path& subfolder, const std::filesystem::path& path,
                         std::string text) {
  return {subfolder == "lib" ? path.stem() : subfolder / path.stem(), path, std::move(text),
          !subfolder.empty()};
}

void add_user_files(const std::filesystem::path& root, const std::filesystem::path& subfolder,
                    std::vector<ArchitectureFile>& files) {
  const std::filesystem::path folder = subfolder.empty() ? root : root / subfolder;
  std::error_code error;
  std::vector<std::filesystem::path> paths;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const bool hidden = entry.path().filename().string().starts_with('.');
    if (entry.path().extension() == ".lua" && !hidden) paths.push_back(entry.path());
  }
  if (error && subfolder.empty()) {
    fail(ErrorKind::NotFound, "cannot read the architecture folder {}: {}", folder.string(),
         error.message());
  }
  std::sort(paths.begin(), paths.end());
  for (const std::filesystem::path& path : paths) {
    files.push_back(file_in(subfolder, path, read_text_file(path, max_architecture_file_bytes)));
  }
}

Architecture describe_file(Sandbox& sandbox, int64_t file) {
  Architecture architecture;
  sandbox.run([&](lua_State* lua) {
    sandbox.push_runtime_function("files", "describe");
    lua_call(lua, push(lua, file), 6);
    architecture = {read_text(lua, 1), read_texts(lua, 2), read_texts(lua, 3),
                    read_text(lua, 4), read_texts(lua, 5), read_integers(lua, 6)};
  });
  return architecture;
}

/// FNV-1a, over the files in the order that they were required.
std::string hash_of_files(const Registry& registry, const Architecture& architecture) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const int64_t file : architecture.files) {
    for (const unsigned char byte : registry.files[file].text) hash = (hash ^ byte) * 0x100000001b3;
  }
  return fmt::format("{:016x}", hash);
}

std::string lower_case_letters(std::string_view name) {
  std::string letters;
  for (const unsigned char letter : name) {
    if (std::isalnum(letter)) letters += static_cast<char>(std::tolower(letter));
  }
  return letters;
}

bool is_class_of_type(std::string_view class_name, std::string model_type) {
  if (model_type.ends_with("_text")) model_type.resize(model_type.rfind('_'));
  const std::string name = lower_case_letters(class_name), type = lower_case_letters(model_type);
  return name == type + "forcausallm" || name == type + "lmheadmodel" ||
         name == type + "forconditionalgeneration";
}

}  // namespace

const Architecture* Registry::named(std::string_view name) const {
  for (const Architecture& architecture : architectures) {
    const auto& variants = architecture.variants;
    if (architecture.name == name || std::count(variants.begin(), variants.end(), name) > 0) {
      return &architecture;
    }
  }
  return nullptr;
}

const Architecture* Registry::for_config(const Config& config) const {
  const auto find = [&](const auto& matches) -> const Architecture* {
    for (const Architecture& architecture : architectures) {
      const auto& classes = architecture.classes;
      if (std::any_of(classes.begin(), classes.end(), matches)) return &architecture;
    }
    return nullptr;
  };
  if (!config.class_name.empty()) {
    return find([&](const std::string& name) { return name == config.class_name; });
  }
  for (const Architecture& architecture : architectures) {
    const std::string& key = architecture.telltale;
    if (!key.empty() && std::count(config.keys.begin(), config.keys.end(), key) > 0) {
      return &architecture;
    }
  }
  // A type may be the name of an encoder, which must not be taken for its causal sibling.
  if (const Architecture* same_name = named(config.model_type)) return same_name;
  return find([&](const std::string& name) { return is_class_of_type(name, config.model_type); });
}

std::vector<const Architecture*> Registry::by_likeness(std::string_view name) const {
  std::vector<std::pair<size_t, const Architecture*>> ranked;
  for (const Architecture& architecture : architectures) {
    size_t distance = name_distance(name, architecture.name);
    for (const std::string& class_name : architecture.classes) {
      distance = std::min(distance, name_distance(name, class_name));
    }
    ranked.emplace_back(distance, &architecture);
  }
  std::sort(ranked.begin(), ranked.end());
  std::vector<const Architecture*> result;
  result.reserve(ranked.size());
  for (const auto& entry : ranked) result.push_back(entry.second);
  return result;
}

Registry read_registry(const std::vector<std::filesystem::path>& folders, std::string_view sought) {
  Registry registry;
  for (const std::filesystem::path& folder : folders) {
    for (const char* subfolder : {"lib", "decisions", ""})
      add_user_files(folder, subfolder, registry.files);
  }
  for (const EmbeddedFile& file : built_in_architectures()) {
    const std::filesystem::path name = file.name;
    registry.files.push_back(
        file_in(name.parent_path(), "architectures" / name, std::string(file.content)));
    registry.files.back().is_built_in = true;
  }

  // A file may make constants as it runs, so it needs a binding even here.
  const Checkpoint no_checkpoint;
  Model no_model;
  Sandbox sandbox;
  Binding binding(sandbox, no_model, no_checkpoint);
  sandbox.define("files", [&](lua_State* lua) { return push(lua, registry.files); });
  for (size_t file = 0; file < registry.files.size(); ++file) {
    const ArchitectureFile& source = registry.files[file];
    if (source.is_library || (source.is_built_in && source.text.find(sought) == sought.npos))
      continue;
    Architecture architecture = describe_file(sandbox, file);
    if (registry.named(architecture.name)) continue;
    architecture.hash = hash_of_files(registry, architecture);
    registry.architectures.push_back(std::move(architecture));
  }
  return registry;
}

int push(lua_State* lua, const ArchitectureFile& file) {
  lua_newtable(lua);
  push(lua, file.module);
  lua_setfield(lua, -2, "module");
  push(lua, file.path);
  lua_setfield(lua, -2, "path");
  push(lua, file.text);
  lua_setfield(lua, -2, "text");
  lua_pushboolean(lua, file.is_built_in);
  lua_setfield(lua, -2, "is_built_in");
  return 1;
}

}  // namespace myna
