// A checkpoint bound to its architecture file.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "checkpoint/checkpoint.h"
#include "graph/program.h"

namespace myna {

struct ModelOptions {
  /// Folders of a user's architecture files, which take precedence over the built-in ones.
  std::vector<std::filesystem::path> architecture_folders;
  /// If not empty, the architecture to use whatever the checkpoint calls itself.
  std::string architecture;
  /// The context that will be used, which chooses LongRoPE's factors. 0: the model's own.
  int context_length = 0;
  /// Adds the residual stream after each layer, for every token, to the results of "generate".
  bool expose_layers = false;
};

struct Model {
  std::string architecture;
  int context_length = 0;  ///< What the model was trained for.
  /// True where positions beyond `context_length` do not exist, as with a learned table.
  bool context_is_fixed = false;
  int vocabulary_size = 0;
  int width = 0;
  int layers = 0;
  /// The checkpoint as a GGUF file would hold it, without the tokenizer's keys.
  Metadata metadata;
  std::vector<NamedTensor> tensors;
  /// The first result of the entry point "generate" is the logits of each output token. An
  /// encoder-decoder also has "encode", which fills the caches of the source's timeline.
  Program program;
};

Model load_model(const Checkpoint& checkpoint, const ModelOptions& options = {});

}  // namespace myna
