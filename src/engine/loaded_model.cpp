#include "engine/loaded_model.h"

#include <map>

#include "base/error.h"
#include "model/weights/prepare.h"
#include "text/chat_template.h"

namespace myna {

LoadedModel load_model_files(const std::filesystem::path& path, const LoadOptions& options) {
  Checkpoint checkpoint = open_checkpoint(path, options.model.weights.reading);
  for (const auto& [key, value] : options.model.overrides.entries) {
    if (!key.starts_with("tokenizer.")) continue;
    require(checkpoint.kind == Checkpoint::Kind::Gguf, "only a GGUF has the key {} to override",
            key);
    checkpoint.metadata.entries.insert_or_assign(key, value);
  }
  LoadedModel loaded{.path = path, .model = load_prepared_model(checkpoint, options.model)};
  loaded.tokenizer = load_tokenizer(checkpoint);
  if (loaded.tokenizer) {
    const ChatTemplateSources sources = read_chat_template_sources(checkpoint, *loaded.tokenizer);
    const jinja::Limits& limits = options.template_limits;
    loaded.chat_template =
        options.chat_template.empty()
            ? std::make_shared<ChatTemplate>(sources, limits)
            : std::make_shared<ChatTemplate>(sources, options.chat_template, limits);
  }
  return loaded;
}

WeightTotals weight_totals(const Program& program) {
  WeightTotals totals;
  std::map<TensorType, int64_t> parameters;
  for (const NamedTensor& weight : program.weights) {
    const int64_t count = element_count(weight.tensor.shape);
    totals.parameters += count;
    totals.bytes += weight.tensor.bytes();
    parameters[weight.tensor.type] += count;
    if (parameters[weight.tensor.type] > parameters[totals.main_type]) {
      totals.main_type = weight.tensor.type;
    }
  }
  return totals;
}

}  // namespace myna
