#include "checkpoint/hub/selection.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "base/error.h"
#include "checkpoint/gguf/parts.h"

namespace myna::hub {
namespace {

constexpr auto support_files =
    std::to_array<std::string_view>({"config.json",
                                     "generation_config.json",
                                     "hf_quant_config.json",
                                     "quantize_config.json",
                                     "tokenizer.json",
                                     "tokenizer.jsonl",
                                     "tokenizer_config.json",
                                     "special_tokens_map.json",
                                     "added_tokens.json",
                                     "vocab.json",
                                     "merges.txt",
                                     "vocab.txt",
                                     "tokenizer.model",
                                     "spiece.model",
                                     "sentencepiece.bpe.model",
                                     "chat_template.jinja",
                                     "chat_template.json",
                                     "modules.json",
                                     "1_Pooling/config.json",
                                     "sentence_bert_config.json",
                                     "config_sentence_transformers.json"});

bool is_repository_word(std::string_view word) {
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) || c == '-' || c == '_' || c == '.';
  };
  return !word.empty() && !word.starts_with('.') && word.find("--") == word.npos &&
         word.find("..") == word.npos && std::all_of(word.begin(), word.end(), is_allowed);
}

bool lists(const FileNames& listed, std::string_view file) {
  return std::find(listed.begin(), listed.end(), file) != listed.end();
}

Selection select_gguf(const std::string& file) {
  const auto part = gguf::parse_part_name(file);
  if (!part) return {{file}, file};
  Selection selection{.entry = part->sibling(1)};
  for (int number = 1; number <= part->count; ++number)
    selection.files.push_back(part->sibling(number));
  return selection;
}

bool serves_dense_module(const FileNames& listed, const std::string& file) {
  const size_t slash = file.find('/');
  if (slash == file.npos || !is_dense_module(file.substr(0, slash))) return false;
  const std::string name = file.substr(slash + 1);
  const bool is_safe = lists(listed, file.substr(0, slash) + "/model.safetensors");
  return name == "config.json" || name == (is_safe ? "model.safetensors" : "pytorch_model.bin");
}

Selection select_folder(const FileNames& listed, const FileNames& weights) {
  Selection selection;
  for (const std::string& file : listed) {
    if (std::find(support_files.begin(), support_files.end(), file) != support_files.end() ||
        is_head_config(file) || (!weights.empty() && serves_dense_module(listed, file)) ||
        (file.starts_with("additional_chat_templates/") && file.ends_with(".jinja"))) {
      selection.files.push_back(file);
    }
  }
  selection.files.insert(selection.files.end(), weights.begin(), weights.end());
  const FileNames heads = weights.empty() ? FileNames() : head_weight_files(listed);
  selection.files.insert(selection.files.end(), heads.begin(), heads.end());
  return selection;
}

Selection select_default(const FileNames& listed, const ModelName& name, bool skip_weights) {
  const FileNames weights =
      lists(listed, "config.json") ? choose_weight_files(listed) : FileNames{};
  const FileNames models = gguf_models(listed);
  if (weights.empty() && !models.empty()) {
    for (const char* usual : {"Q4_K_M", "Q8_0"}) {
      const FileNames tagged = gguf_models_tagged(listed, usual);
      if (!tagged.empty()) return select_gguf(tagged.front());
    }
    return select_gguf(models.front());
  }
  for (const char* adapter : {"adapter_model.safetensors", "adapter_model.bin"}) {
    if (weights.empty() && lists(listed, "adapter_config.json") && lists(listed, adapter)) {
      return {{"adapter_config.json", adapter}};
    }
  }
  Selection selection = select_folder(listed, skip_weights ? FileNames{} : weights);
  if (skip_weights ? selection.files.empty() : weights.empty()) {
    fail(ErrorKind::NotFound,
         "{} holds neither a GGUF model nor config.json with safetensors or PyTorch weights; its "
         "files: {}",
         name.repository, list_text(listed));
  }
  return selection;
}

}  // namespace

ModelName parse_model_name(std::string_view name) {
  const std::string_view repository = name.substr(0, name.find(':'));
  const size_t slash = repository.find('/');
  if (slash == name.npos || !is_repository_word(repository.substr(0, slash)) ||
      !is_repository_word(repository.substr(slash + 1)) || name.ends_with(".gguf")) {
    fail(ErrorKind::NotFound,
         "{}: no such file or folder, and not a hub name like owner/name[:QUANT]", name);
  }
  return {std::string(repository),
          std::string(name.substr(std::min(repository.size() + 1, name.size())))};
}

Selection select_files(const FileNames& listed, const ModelName& name, const HubOptions& options) {
  if (!options.file.empty()) {
    if (!lists(listed, options.file)) {
      fail(ErrorKind::NotFound, "{} has no file {}; its files: {}", name.repository, options.file,
           list_text(listed));
    }
    if (options.file.ends_with(".gguf")) return select_gguf(options.file);
    return {select_folder(listed, {options.file}).files, options.file};
  }
  if (name.tag.empty() || name.tag == "latest")
    return select_default(listed, name, options.skip_weights);
  const FileNames tagged = gguf_models_tagged(listed, name.tag);
  if (tagged.empty()) {
    fail(ErrorKind::NotFound, "{} has no GGUF file tagged {}; its GGUF models: {}", name.repository,
         name.tag, list_text(gguf_models(listed)));
  }
  return select_gguf(tagged.front());
}

}  // namespace myna::hub
