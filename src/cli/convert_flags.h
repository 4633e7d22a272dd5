// What `convert` and `quantize` share: the flags that choose types, and the writing of the file.
#pragma once

#include "checkpoint/gguf/writer.h"
#include "cli/model_flags.h"
#include "model/weights/convert.h"

namespace myna {

struct ConvertFlags {
  ModelFlags model;
  ConvertOptions options;
  gguf::WriteOptions writing{.threads = 0};
  bool keeps_split = false;
  bool is_dry_run = false;

  /// All but the model's flags, the type and the output.
  void declare(CommandLine& line);

  /// Prints the path of what it wrote, or for a dry run each tensor's type.
  void run(const std::filesystem::path& output);
};

}  // namespace myna
