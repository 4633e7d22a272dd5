// A checkpoint bound to its architecture file.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "checkpoint/checkpoint.h"
#include "graph/program.h"
#include "model/weights/weight_options.h"

namespace myna {

struct DecisionModel;

/// Which tokens stand for a text: each for itself, the mean of all, the first or the last.
enum class Pooling { None, Mean, First, Last };

/// Added to a token's id for "embed", it marks the second text of a pair.
inline constexpr int32_t second_segment = 1 << 30;

struct ModelOptions {
  /// Folders of a user's architecture files, which take precedence over the built-in ones.
  std::vector<std::filesystem::path> architecture_folders;
  /// If not empty, the architecture to use whatever the checkpoint calls itself.
  std::string architecture;
  /// The context that will be used, which chooses LongRoPE's factors. 0: the model's own.
  int context_length = 0;
  /// Adds the residual stream after each layer, for every token, to the results of "generate".
  bool expose_layers = false;
  /// Loads a decoder for "embed" in place of "generate", even if its checkpoint does not ask to.
  bool embeds = false;
  /// Also loads the multi-token-prediction head, if there is one, as the entry point "draft".
  bool drafts = false;
  /// Takes the place of the checkpoint's own, and implies `embeds`.
  std::optional<Pooling> pooling;
  /// GGUF keys that take the place of those of either kind of checkpoint. In a key, "*." at the
  /// start stands for the architecture's name.
  Metadata overrides;
  /// Applied by `load_prepared_model`, not by `load_model`.
  WeightOptions weights;
};

/// How the entry point "embed" is used. Its one result has a row for each of `Batch::spans`, which
/// the caller sets as `pooling` says.
struct Embedder {
  Pooling pooling = Pooling::Mean;
  int width = 0;
  bool normalises = false;    ///< The checkpoint asks for vectors of length 1; the caller scales.
  bool gives_scores = false;  ///< The rows are a classifier's logits, as a reranker gives.
  bool is_bidirectional = false;  ///< All the tokens of a text must be in one step.
};

struct Model {
  std::string architecture;
  int context_length = 0;  ///< What the model was trained for.
  /// True where positions beyond `context_length` do not exist, as with a learned table.
  bool context_is_fixed = false;
  /// True where `ModelOptions::context_length` changes the results.
  bool depends_on_context = false;
  int vocabulary_size = 0;
  int width = 0;
  int layers = 0;
  /// Present if the program has "embed", and then it has no "generate".
  std::optional<Embedder> embedder;
  /// The checkpoint as a GGUF file would hold it, without the tokenizer's keys.
  Metadata metadata;
  std::vector<NamedTensor> tensors;
  /// The first result of the entry point "generate" is the logits of each output token. An
  /// encoder-decoder also has "encode", which fills the caches of the source's timeline.
  Program program;
  /// Null for a model that only embeds or ranks.
  std::shared_ptr<const DecisionModel> decisions;
};

Model load_model(const Checkpoint& checkpoint, const ModelOptions& options = {});

}  // namespace myna
