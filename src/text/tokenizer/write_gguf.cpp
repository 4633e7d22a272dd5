// Describes a folder's tokenizer with GGUF's standard keys, as far as they reach.
#include <algorithm>

#include "base/error.h"
#include "text/tokenizer/character_map.h"
#include "text/tokenizer/characters.h"
#include "text/tokenizer/conventions.h"
#include "text/tokenizer/exact_rules.h"
#include "text/tokenizer/pre_tokenizer.h"
#include "text/tokenizer_metadata.h"

namespace myna::tokenizing {
namespace {

class GgufTokenizerWriter {
 public:
  GgufTokenizerWriter(Definition definition, int64_t size)
      : definition_(std::move(definition)),
        vocabulary_(definition_.vocabulary),
        size_(size > 0 ? size : vocabulary_.size()) {
    require(size_ <= max_vocabulary_size, "a vocabulary of {} tokens is too large", size_);
  }

  TokenizerMetadata write() {
    using enum ModelOptions::Kind;
    const ModelOptions& model = definition_.model;
    result_.metadata.entries[exact_rules_key] = {MetadataType::String,
                                                 write_exact_rules(definition_)};
    std::string splitting = "default";
    if (model.kind == WordPiece && model.continuation_prefix == "##") {
      write_word_piece();
    } else if (model.kind == ScoredList) {
      write_scored_list();
    } else if (model.kind == Unigram ||
               (model.kind == Bpe && model.byte_fallback && vocabulary_.find(space_marker))) {
      write_sentencepiece();
    } else {
      splitting = write_byte_level();
    }
    set("model", MetadataType::String, model_name_);
    set("pre", MetadataType::String, splitting);
    write_tokens();
    write_merges();
    write_roles();
    return std::move(result_);
  }

 private:
  void set(std::string_view name, MetadataType type, decltype(MetadataValue::value) value) {
    result_.metadata.entries["tokenizer.ggml." + std::string(name)] = {type, std::move(value)};
  }

  void set_flag(std::string_view name, bool value) {
    set(name, MetadataType::Bool, int64_t{value});
  }

  static JsonNode find_step(const std::vector<JsonNode>& steps, std::string_view type) {
    for (const JsonNode& step : steps) {
      if (step["type"].text() == type) return step;
    }
    return {};
  }

  std::string write_byte_level() {
    model_name_ = "gpt2";
    for (const JsonNode& step : definition_.normalizers) {
      result_.warnings.push_back(
          fmt::format("other engines will not apply the tokenizer's {} step", step["type"].text()));
    }
    const auto name = recognize_splitting_rule(definition_);
    if (name && definition_.model.kind == ModelOptions::Kind::Bpe) return *name;
    result_.warnings.emplace_back(
        "GGUF has no name for the way this tokenizer splits text, so only myna will load the file");
    return "myna";
  }

  void write_word_piece() {
    model_name_ = "bert";
    const JsonNode step = find_step(definition_.normalizers, "BertNormalizer");
    const bool lowercase = step["lowercase"].flag_or(false);
    set_flag("normalizer.lowercase", lowercase);
    set_flag("normalizer.strip_accents", step["strip_accents"].flag_or(lowercase));
  }

  void write_scored_list() {
    model_name_ = "plamo2";
    write_scores();
    if (!definition_.pre_tokenizers.empty()) {
      result_.warnings.emplace_back("other engines will not cut text at runs of one character");
    }
  }

  void write_sentencepiece() {
    const bool unigram = definition_.model.kind == ModelOptions::Kind::Unigram;
    model_name_ = unigram ? "t5" : "llama";
    const JsonNode metaspace = find_step(definition_.pre_tokenizers, "Metaspace");
    set_flag("add_space_prefix", find_step(definition_.normalizers, "Prepend") ||
                                     (metaspace && prepend_scheme(metaspace) != "never"));
    write_scores();
    if (unigram) write_unigram_normalization();
  }

  void write_scores() {
    std::vector<double> scores(size_, -10000);
    for (Token token = 0; token < std::min<int64_t>(size_, vocabulary_.size()); ++token) {
      scores[token] = definition_.merges.empty() ? vocabulary_.score(token) : -1e9;
    }
    // Other engines merge by score here, so the rank of a token's first merge becomes its score.
    for (size_t rank = definition_.merges.size(); rank-- > 0;) {
      const Token merged = definition_.merges[rank].merged;
      if (merged < size_) scores[merged] = -static_cast<double>(rank);
    }
    set("scores", MetadataType::F32, std::move(scores));
  }

  void write_unigram_normalization() {
    const auto collapses = [](const JsonNode& step) {
      return step["type"].text() == "Replace" && step["pattern"]["Regex"].text_or("") == " {2,}";
    };
    const auto& steps = definition_.normalizers;
    set_flag("remove_extra_whitespaces",
             std::any_of(steps.begin(), steps.end(), collapses) ||
                 find_step(definition_.pre_tokenizers, "WhitespaceSplit"));
    std::vector<int64_t> map;
    const JsonNode step = find_step(steps, "Precompiled");
    for (const unsigned char byte : decode_base64(step["precompiled_charsmap"].text_or(""))) {
      map.push_back(byte);
    }
    if (!map.empty()) set("precompiled_charsmap", MetadataType::U8, std::move(map));
  }

  std::pair<std::string, TokenKind> describe(Token token) const {
    using enum TokenKind;
    if (!vocabulary_.contains(token) || vocabulary_.name(token).empty()) {
      return {fmt::format("[PAD{}]", token), Unused};
    }
    std::string name(vocabulary_.name(token));
    TokenKind kind = vocabulary_.kind(token);
    const bool barred = (name.starts_with("<|") && name.ends_with("|>")) ||
                        (name.starts_with("<｜") && name.ends_with("｜>"));
    if (kind == UserDefined && barred) kind = Control;
    if (kind == UserDefined) replace_all(name, space_marker, " ");
    if (model_name_ == "bert" && kind == Normal) {
      name = name.starts_with("##") ? name.substr(2) : std::string(space_marker) + name;
    } else if (model_name_ == "llama" || model_name_ == "t5") {
      if (token == definition_.model.unknown) kind = Unknown;
      if (definition_.model.byte_fallback && name.size() == 6 && name.starts_with("<0x"))
        kind = Byte;
    }
    return {name, kind};
  }

  void write_tokens() {
    std::vector<std::string> names;
    std::vector<int64_t> kinds;
    for (Token token = 0; token < size_; ++token) {
      auto [name, kind] = describe(token);
      names.push_back(std::move(name));
      kinds.push_back(static_cast<int64_t>(kind));
    }
    set("tokens", MetadataType::String, std::move(names));
    set("token_type", MetadataType::I32, std::move(kinds));
    for (auto token = static_cast<Token>(size_); token < vocabulary_.size(); ++token) {
      require(vocabulary_.kind(token) != TokenKind::Normal,
              "the tokenizer has {} tokens, but the model only {}", vocabulary_.size(), size_);
    }
  }

  void write_merges() {
    std::vector<std::string> merges;
    for (const Merge& merge : definition_.merges) {
      const std::string_view left = vocabulary_.name(merge.left);
      require(left.find(' ', 1) == std::string_view::npos,
              "GGUF cannot hold a merge of '{}', which has a space in it", left);
      merges.push_back(fmt::format("{} {}", left, vocabulary_.name(merge.right)));
    }
    if (!merges.empty()) set("merges", MetadataType::String, std::move(merges));
  }

  void write_roles() {
    SpecialTokens special = definition_.special;
    if (!definition_.prefix.empty()) special.begin = definition_.prefix[0];
    if (!special.end && !definition_.suffix.empty()) special.end = definition_.suffix.back();
    for (const TokenRole& role : token_roles) {
      const std::optional<Token> token = special.*role.member;
      if (token && *token < size_) {
        result_.metadata.entries[role.key()] = {MetadataType::U32, int64_t{*token}};
      }
    }
    std::erase_if(special.end_of_generation,
                  [&](Token token) { return token == special.end || token >= size_; });
    constexpr const char* further_ends[] = {"eot_token_id", "eom_token_id"};
    for (size_t index = 0; index < std::min<size_t>(2, special.end_of_generation.size()); ++index) {
      set(further_ends[index], MetadataType::U32, int64_t{special.end_of_generation[index]});
    }
    set_flag("add_bos_token", !definition_.prefix.empty());
    set_flag("add_eos_token", !definition_.suffix.empty());
  }

  Definition definition_;
  const Vocabulary& vocabulary_;
  int64_t size_;
  std::string model_name_;
  TokenizerMetadata result_;
};

}  // namespace
}  // namespace myna::tokenizing

namespace myna {

TokenizerMetadata tokenizer_metadata(const std::filesystem::path& folder, int64_t vocabulary_size) {
  auto definition = tokenizing::read_folder(folder);
  if (definition)
    return tokenizing::GgufTokenizerWriter(std::move(*definition), vocabulary_size).write();
  TokenizerMetadata none;
  none.metadata.entries["tokenizer.ggml.model"] = {MetadataType::String, std::string("none")};
  return none;
}

}  // namespace myna
