// Finds a checkpoint's chat templates and special tokens, in the places where transformers looks.
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/file.h"
#include "checkpoint/checkpoint.h"
#include "text/chat_template.h"
#include "text/tokenizer.h"

namespace myna::chat {
namespace {

namespace fs = std::filesystem;

/// A token that a file sets to null is kept as an empty name, so that nothing fills it in.
using TokenNames = std::map<std::string, std::string>;

void read_gguf_templates(const Metadata& metadata, ChatTemplateSources& sources) {
  const std::string key = "tokenizer.chat_template";
  if (const std::string* text = metadata.text(key)) sources.templates["default"] = *text;
  for (const auto& [name, value] : metadata.entries) {
    if (name.starts_with(key + ".")) {
      sources.templates[name.substr(key.size() + 1)] = *metadata.text(name);
    }
  }
}

Json read_optional_object(const fs::path& path) {
  if (!fs::exists(path)) return Json::object();
  Json object = parse_json(read_file(path), path.string());
  require(object.is_object(), "{} does not hold a JSON object", path.string());
  return object;
}

void add_templates(const Json& config, const fs::path& origin, ChatTemplateSources& sources) {
  const auto found = config.find("chat_template");
  if (found == config.end() || found->is_null()) return;
  const auto add = [&](const Json& name, const Json& text) {
    require(name.is_string() && text.is_string(),
            "chat_template in {} must be a string or a list of names and templates",
            origin.string());
    sources.templates[name.get<std::string>()] = text.get<std::string>();
  };
  if (!found->is_structured()) return add("default", *found);
  for (auto entry = found->begin(); entry != found->end(); ++entry) {
    if (entry->is_object()) {
      add(entry->value("name", Json()), entry->value("template", Json()));
    } else {
      add(found->is_object() ? Json(entry.key()) : Json(), *entry);
    }
  }
}

void add_token_names(const Json& config, TokenNames& names) {
  for (auto entry = config.begin(); entry != config.end(); ++entry) {
    if (!entry.key().ends_with("_token")) continue;
    const Json name = entry->is_object() ? entry->value("content", Json()) : *entry;
    if (name.is_string() || name.is_null()) {
      names.try_emplace(entry.key(), name.is_null() ? "" : name.get<std::string>());
    }
  }
}

void read_folder(const fs::path& folder, ChatTemplateSources& sources) {
  const Json config = read_optional_object(folder / "tokenizer_config.json");
  add_token_names(config, sources.special_tokens);
  for (const char* key : {"extra_special_tokens", "model_specific_special_tokens"}) {
    if (config.contains(key) && config[key].is_object()) {
      add_token_names(config[key], sources.special_tokens);
    }
  }
  add_token_names(read_optional_object(folder / "special_tokens_map.json"), sources.special_tokens);

  if (const fs::path file = folder / "chat_template.jinja"; fs::exists(file)) {
    sources.templates["default"] = read_file(file);
  }
  if (const fs::path more = folder / "additional_chat_templates"; fs::is_directory(more)) {
    for (const fs::path& file : fs::directory_iterator(more)) {
      if (file.extension() == ".jinja") sources.templates[file.stem().string()] = read_file(file);
    }
  }
  if (sources.templates.empty()) add_templates(config, folder / "tokenizer_config.json", sources);
  if (const fs::path file = folder / "chat_template.json"; sources.templates.empty()) {
    add_templates(read_optional_object(file), file, sources);
  }
}

void add_tokenizer_names(const Tokenizer& tokenizer, TokenNames& names) {
  const auto add = [&](const char* variable, std::optional<Token> token) {
    if (token) names.try_emplace(variable, tokenizer.decode({&*token, 1}, true));
  };
  const SpecialTokens& tokens = tokenizer.special_tokens();
  add("bos_token", tokens.begin);
  add("eos_token", tokens.end);
  add("unk_token", tokens.unknown);
  add("pad_token", tokens.padding);
  add("sep_token", tokens.separator);
}

}  // namespace
}  // namespace myna::chat

namespace myna {

ChatTemplateSources read_chat_template_sources(const Checkpoint& checkpoint,
                                               const Tokenizer& tokenizer) {
  ChatTemplateSources sources;
  if (checkpoint.kind == Checkpoint::Kind::Gguf) {
    chat::read_gguf_templates(checkpoint.metadata, sources);
  } else {
    chat::read_folder(checkpoint.path, sources);
  }
  sources.templates.erase("systemone");  // A decision model's prompt, which takes no messages.
  chat::add_tokenizer_names(tokenizer, sources.special_tokens);
  const auto is_blank = [](const auto& entry) { return entry.second.empty(); };
  std::erase_if(sources.templates, is_blank);
  std::erase_if(sources.special_tokens, is_blank);
  return sources;
}

}  // namespace myna
