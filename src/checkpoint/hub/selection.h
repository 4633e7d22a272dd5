// Which of a repository's files a model needs.
#pragma once

#include "checkpoint/file_names.h"
#include "checkpoint/hub.h"

namespace myna::hub {

struct ModelName {
  std::string repository;  ///< owner/name
  std::string tag;         ///< May be empty.
};

/// Refuses a name that can only have been meant as a path.
ModelName parse_model_name(std::string_view name);

struct Selection {
  /// Weights come last, so that an interrupted download never looks whole. The shards of an index
  /// are not listed.
  FileNames files;
  std::string entry;  ///< The file to open; empty for the folder.
};

/// An error of kind NotFound says what the repository offers instead.
Selection select_files(const FileNames& listed, const ModelName& name, const HubOptions& options);

}  // namespace myna::hub
