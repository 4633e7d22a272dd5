#include "model/decisions/loader.h"

#include "model/lua_values.h"

namespace myna {

DecisionLoader::DecisionLoader(Binding& binding, const ModelSource& source)
    : binding_(binding), source_(source) {
  binding.define("finish_decisions", [this](lua_State* lua) {
    const std::string key = "tokenizer.chat_template.systemone";
    const std::string* stored = source_.checkpoint.metadata.text(key);
    reads_rows_ = lua_toboolean(lua, 3) != 0;
    decisions_ = {.family = read_text(lua, 1),
                  .prompt_template = stored ? *stored : read_text(lua, 2),
                  .longest_prompt = read_int(lua, 4),
                  .head = binding_.take_program(),
                  .head_rows = read_int(lua, 5)};
    // So that a converted file holds its prompt.
    binding_.model().metadata.entries[key] = {MetadataType::String, decisions_.prompt_template};
    return 0;
  });
}

std::shared_ptr<const DecisionModel> DecisionLoader::finish() {
  if (binding_.model().embedder && !reads_rows_) return nullptr;
  for (const ArchitectureFile& file : source_.registry.files) {
    if (file.is_library) decisions_.libraries.push_back(file);
  }
  return std::make_shared<const DecisionModel>(std::move(decisions_));
}

}  // namespace myna
