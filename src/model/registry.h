// The architecture files that can be used: those of the user's folders, then the built-in ones.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "model/config.h"

namespace myna {

struct ArchitectureFile {
  std::string module;  ///< What `require` calls it.
  std::string path;    ///< What messages call it.
  std::string text;
  bool is_library = false;
  bool is_built_in = false;
};

struct Architecture {
  std::string name;                   ///< As `general.architecture` spells it.
  std::vector<std::string> variants;  ///< Other names that its GGUF files may have.
  std::vector<std::string> classes;
  std::string telltale;  ///< A key that marks its configs where they name no class; may be empty.
  /// Classes that resemble these and compute something else, as "Class: reason".
  std::vector<std::string> look_alikes;
  /// Indices into `Registry::files`: its own, then every one that it requires.
  std::vector<int64_t> files;
  /// Of the texts of those files. Evidence is tied to it.
  std::string hash;
};

struct Registry {
  std::vector<ArchitectureFile> files;
  /// In order of precedence. One that a user's file of the same name replaces is left out.
  std::vector<Architecture> architectures;

  const Architecture* named(std::string_view name) const;
  /// By the class, or for a config that names none, by the model type.
  const Architecture* for_config(const Config& config) const;
  /// All of them, from the one whose name or classes are most like `name`.
  std::vector<const Architecture*> by_likeness(std::string_view name) const;
};

/// Runs every file far enough to learn what it declares. A faulty one is an error. To save time,
/// a built-in file is left out unless its text holds `sought`.
Registry read_registry(const std::vector<std::filesystem::path>& folders = {},
                       std::string_view sought = "");

int push(lua_State* lua, const ArchitectureFile& file);

}  // namespace myna
