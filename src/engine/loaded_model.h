// Everything that a checkpoint holds, ready for an engine.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "model/model.h"
#include "text/jinja/limits.h"
#include "text/tokenizer.h"

namespace myna {

class ChatTemplate;

struct LoadedModel {
  std::filesystem::path path;
  Model model;
  /// Null if the checkpoint has none. Replies then have tokens but no text.
  std::shared_ptr<const Tokenizer> tokenizer;
  std::shared_ptr<const ChatTemplate> chat_template;  ///< Null without a tokenizer.
};

struct LoadOptions {
  ModelOptions model;
  std::string chat_template;  ///< Jinja source that takes the place of the model's own.
  jinja::Limits template_limits;
};

LoadedModel load_model_files(const std::filesystem::path& path, const LoadOptions& options = {});

struct WeightTotals {
  int64_t parameters = 0;
  size_t bytes = 0;
  TensorType main_type = TensorType::F32;  ///< The one that holds the most parameters.
};

WeightTotals weight_totals(const Program& program);

}  // namespace myna
