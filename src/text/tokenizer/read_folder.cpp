// Reads the tokenizer of a Hugging Face folder: the vocabulary from the first kind of file that it
// has, and the special tokens from its settings files.
#include <charconv>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "text/tokenizer/scored_list.h"
#include "text/tokenizer/sentencepiece.h"

namespace myna::tokenizing {
namespace {

template <class Visit>
void for_each_line(const std::filesystem::path& path, Visit visit) {
  const std::string text = read_file(path);
  for (std::string_view rest = text; !rest.empty();) {
    std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(rest.size(), line.size() + 1));
    if (line.ends_with('\r')) line.remove_suffix(1);
    visit(line);
  }
}

std::string token_name(const JsonNode& token) {
  return (token.is_text() ? token : token["content"]).text();
}

class FolderReader {
 public:
  FolderReader(const std::filesystem::path& folder, std::string_view file)
      : folder_(folder),
        file_(file),
        model_config_(JsonNode::read(folder / "config.json")),
        config_(JsonNode::read(folder / "tokenizer_config.json")),
        class_(find_class()) {
    // The older files count only where tokenizer_config.json has not taken over their job.
    if (!config_.has("added_tokens_decoder")) {
      token_map_ = JsonNode::read(folder / "special_tokens_map.json");
    }
  }

  Definition read() {
    if (file_ == "tokenizer.json") {
      definition_ = read_tokenizer_json(folder_ / file_);
      read_special_tokens();
    } else {
      if (file_ == "vocab.json") read_byte_level_files();
      if (file_ == "vocab.txt") read_word_list();
      if (file_ == "tokenizer.jsonl") read_scored_list();
      if (file_.ends_with(".model")) read_sentencepiece_file();
      choose_surrounding_tokens();
    }
    read_configured_ids();
    find_roles_by_name(definition_);
    return std::move(definition_);
  }

 private:
  /// The entry of data/classes.json, by the tokenizer's class, the model's type or the file.
  JsonNode find_class() const {
    std::string name = config_["tokenizer_class"].text_or("");
    if (name.ends_with("Fast")) name.resize(name.size() - 4);
    const std::string model_type = model_config_["model_type"].text_or("");
    JsonNode fallback;
    for (const JsonNode& entry : JsonNode::built_in("classes.json").items()) {
      if (name.empty() ? entry["model_types"].lists(model_type) : entry["classes"].lists(name)) {
        return entry;
      }
      if (entry["default_for"].lists(file_)) fallback = entry;
    }
    return fallback;
  }

  JsonNode setting(std::string_view key) const {
    if (token_map_.has(key)) return token_map_[key];
    return config_.has(key) ? config_[key] : class_["settings"][key];
  }

  void read_byte_level_files() {
    read_vocabulary_json(folder_ / file_, definition_.vocabulary);
    for_each_line(folder_ / "merges.txt", [&](std::string_view line) {
      if (!line.empty() && !line.starts_with("#version")) definition_.add_merge(line);
    });
    definition_.add_steps(class_);
    apply_splitting_rule(find_splitting_rule(class_["splitting"].text_or("gpt-2")),
                         setting("add_prefix_space").flag_or(false), definition_);
    read_special_tokens();
  }

  void read_word_list() {
    Vocabulary& vocabulary = definition_.vocabulary;
    for_each_line(folder_ / file_,
                  [&](std::string_view line) { vocabulary.set(vocabulary.size(), line); });
    read_special_tokens();
    const bool lowercase = setting("do_lower_case").flag_or(true);
    apply_word_piece_rules({.lowercase = lowercase,
                            .strip_accents = setting("strip_accents").flag_or(lowercase),
                            .separate_ideographs = setting("tokenize_chinese_chars").flag_or(true)},
                           definition_);
  }

  void read_scored_list() {
    const std::string path = folder_ / file_;
    for_each_line(path, [&](std::string_view line) {
      if (!line.empty()) read_scored_token(line, path, definition_);
    });
    read_special_tokens();
    apply_scored_list_rules(
        {setting(repeated_run_key).integer_or(0), setting(space_run_key).integer_or(0)},
        definition_);
    for (const JsonNode& name : class_["ends_of_turn"].items()) {
      definition_.add_end_of_generation(definition_.vocabulary.find(name.text()).value_or(-1));
    }
  }

  void read_sentencepiece_file() {
    using enum SentencePieceOptions::Prefix;
    SentencePieceOptions options = read_sentencepiece(folder_ / file_, definition_);
    if (options.prefix == Always && !setting("legacy").flag_or(true)) options.prefix = First;
    if (!setting("add_prefix_space").flag_or(true)) options.prefix = Never;
    const int64_t sentinels = setting("extra_ids").integer_or(0);
    require(sentinels <= 1 << 16, "extra_ids is {}, above {}", sentinels, 1 << 16);
    for (int64_t number = sentinels - 1; number >= 0; --number) {
      const std::string name = fmt::format("\"<extra_id_{}>\"", number);
      definition_.add_token(JsonNode::parse(name, "extra_ids"), {}, true);
    }
    const size_t own_tokens = definition_.added_tokens.size();
    read_special_tokens();
    // Normalizing would put a space before these names, and they would match only after one.
    for (size_t index = own_tokens; index < definition_.added_tokens.size(); ++index) {
      definition_.added_tokens[index].normalized = false;
    }
    apply_sentencepiece_rules(options, definition_);
  }

  void read_numbered_tokens() {
    for (const auto& [key, token] : config_["added_tokens_decoder"].members()) {
      int64_t id = -1;
      std::from_chars(key.data(), key.data() + key.size(), id);
      require(id >= 0, "{} is not under a token id", token.place());
      definition_.add_token(token, id, false);
    }
    if (config_.has("added_tokens_decoder") || file_ == "tokenizer.json") return;
    for (const auto& [name, id] : JsonNode::read(folder_ / "added_tokens.json").members()) {
      definition_.add_token(JsonNode::parse(JsonNode::quote(name), id.place()), id.integer(),
                            false);
    }
  }

  void read_special_tokens() {
    read_numbered_tokens();
    for (const AddedToken& token : definition_.added_tokens) already_added_.insert(token.id);
    SpecialTokens& special = definition_.special;
    special.begin = named_token("bos_token");
    special.end = named_token("eos_token");
    if (const auto unknown = named_token("unk_token")) special.unknown = unknown;
    if (!special.unknown) special.unknown = definition_.model.unknown;
    special.separator = named_token("sep_token");
    special.padding = named_token("pad_token");
    class_token_ = named_token("cls_token");
    named_token("mask_token");
    for (const char* key : {"additional_special_tokens", "extra_special_tokens"}) {
      const JsonNode tokens = setting(key);
      if (tokens.is_object()) {
        for (const auto& [role, token] : tokens.members()) add_special(token);
      } else {
        for (const JsonNode& token : tokens.items()) add_special(token);
      }
    }
  }

  std::optional<Token> named_token(std::string_view key) {
    const JsonNode token = setting(key);
    if (!token || token_name(token).empty()) return {};
    const bool stated = token_map_.has(key) || config_.has(key);
    if (!stated && !definition_.vocabulary.find(token_name(token))) return {};
    return add_special(token);
  }

  Token add_special(const JsonNode& token) {
    const auto known = definition_.vocabulary.find(token_name(token));
    if (known && already_added_.contains(*known)) {
      if (!definition_.vocabulary.is_special(*known)) {
        definition_.vocabulary.set_kind(*known, TokenKind::Control);
      }
      return *known;
    }
    return *already_added_.insert(definition_.add_token(token, {}, true)).first;
  }

  void choose_surrounding_tokens() {
    const SpecialTokens& special = definition_.special;
    const bool wraps = class_["wraps_in_cls_and_sep"].flag_or(false);
    const auto first = wraps ? class_token_ : special.begin;
    const auto last = wraps ? special.separator : special.end;
    if (first && (wraps || setting("add_bos_token").flag_or(false))) definition_.prefix = {*first};
    if (last && (wraps || setting("add_eos_token").flag_or(false))) definition_.suffix = {*last};
  }

  void read_configured_ids() {
    SpecialTokens& special = definition_.special;
    if (special.end) definition_.add_end_of_generation(*special.end);
    for (const JsonNode& config : {JsonNode::read(folder_ / "generation_config.json"),
                                   model_config_, model_config_["text_config"]}) {
      for (const JsonNode& id : config["eos_token_id"].items()) {
        definition_.add_end_of_generation(id.integer());
      }
      for (const JsonNode& id : config["bos_token_id"].items()) {
        if (!special.begin && definition_.vocabulary.contains(id.integer())) {
          special.begin = static_cast<Token>(id.integer());
        }
      }
    }
    if (!special.end && !special.end_of_generation.empty()) {
      special.end = special.end_of_generation[0];
    }
  }

  std::filesystem::path folder_;
  std::string_view file_;
  JsonNode model_config_, config_, class_, token_map_;
  Definition definition_;
  std::set<Token> already_added_;
  std::optional<Token> class_token_;
};

}  // namespace

std::optional<Definition> read_folder(const std::filesystem::path& folder) {
  for (const char* file : {"tokenizer.json", "tokenizer.model", "spiece.model", "vocab.json",
                           "vocab.txt", "tokenizer.jsonl"}) {
    if (std::filesystem::exists(folder / file)) return FolderReader(folder, file).read();
  }
  return {};
}

}  // namespace myna::tokenizing
