// Reads the tokenizer that a GGUF file describes under tokenizer.ggml.
#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "checkpoint/metadata.h"
#include "text/tokenizer/characters.h"
#include "text/tokenizer/conventions.h"
#include "text/tokenizer/exact_rules.h"
#include "text/tokenizer/scored_list.h"

namespace myna::tokenizing {
namespace {

class GgufTokenizerReader {
 public:
  GgufTokenizerReader(const Metadata& metadata, std::string model)
      : metadata_(metadata), model_(std::move(model)) {}

  Definition read() {
    read_vocabulary();
    read_roles();
    if (const std::string* rules = metadata_.text(exact_rules_key)) {
      read_exact_rules(*rules, definition_);
      read_merges();
    } else {
      apply_model_conventions();
      find_ends_of_turn_by_name(definition_);
      list_added_tokens();
    }
    const SpecialTokens& special = definition_.special;
    choose_surrounding("add_bos_token", special.begin, definition_.prefix);
    choose_surrounding("add_eos_token", special.end, definition_.suffix);
    if (model_ == "bert" && special.separator) definition_.suffix = {*special.separator};
    return std::move(definition_);
  }

 private:
  static std::string key(std::string_view name) { return "tokenizer.ggml." + std::string(name); }

  bool flag(std::string_view name, bool fallback) const {
    return metadata_.integer(key(name)).value_or(fallback) != 0;
  }

  bool is_scored_list() const { return model_ == "plamo2" || model_ == "plamo3"; }

  void read_vocabulary() {
    const auto* names = metadata_.texts(key("tokens"));
    require(names && !names->empty(), "{} is missing", key("tokens"));
    const auto* kinds = metadata_.integers(key("token_type"));
    const auto* scores = metadata_.numbers(key("scores"));
    require(
        (!kinds || kinds->size() >= names->size()) && (!scores || scores->size() >= names->size()),
        "the tokenizer has {} tokens, but fewer types or scores", names->size());
    Vocabulary& vocabulary = definition_.vocabulary;
    vocabulary.reserve(names->size());
    for (size_t id = 0; id < names->size(); ++id) {
      const int64_t type = kinds ? (*kinds)[id] : 1;
      const auto kind = type >= 1 && type <= 6 ? static_cast<TokenKind>(type) : TokenKind::Unused;
      const std::string& name = (*names)[id];
      if (model_ == "bert") {
        vocabulary.set(id, word_piece_name(name, kind), kind);
      } else {
        vocabulary.set(id, name, kind, scores ? (*scores)[id] : 0);
      }
    }
  }

  /// GGUF marks the pieces that begin a word, where WordPiece marks those that continue one.
  static std::string word_piece_name(const std::string& name, TokenKind kind) {
    if (name.starts_with(space_marker)) return name.substr(space_marker.size());
    const bool bracketed = name.starts_with('[') && name.ends_with(']');
    return kind == TokenKind::Normal && !bracketed ? "##" + name : name;
  }

  void read_roles() {
    const Vocabulary& vocabulary = definition_.vocabulary;
    SpecialTokens& special = definition_.special;
    if (model_ == "llama" || is_scored_list()) special = {.begin = 1, .end = 2, .unknown = 0};
    if (model_ == "t5") special = {.end = 1, .unknown = 2, .padding = 0};
    if (model_ == "bert") special = {.begin = 101, .unknown = 100, .padding = 0, .separator = 102};
    for (const TokenRole& role : token_roles) {
      std::optional<Token>& token = special.*role.member;
      const int64_t id = metadata_.integer(role.key()).value_or(token.value_or(-1));
      token = vocabulary.contains(id) ? std::optional<Token>(id) : std::nullopt;
    }
    find_roles_by_name(definition_);
    if (special.end) definition_.add_end_of_generation(*special.end);
    for (const char* name : {"eot_token_id", "eom_token_id"}) {
      definition_.add_end_of_generation(metadata_.integer(key(name)).value_or(-1));
    }
  }

  void read_merges() {
    const auto* merges = metadata_.texts(key("merges"));
    if (!merges) return;
    definition_.merges.reserve(merges->size());
    for (const std::string& merge : *merges) definition_.add_merge(merge);
  }

  void apply_model_conventions() {
    const SpecialTokens& special = definition_.special;
    bool add_begin = model_ == "llama" || model_ == "bert";
    if (model_ == "gpt2" || model_ == "gemma4" || model_ == "whitespace") {
      const std::string* stated = metadata_.text(key("pre"));
      const std::string name = stated && !stated->empty() ? *stated : "default";
      const JsonNode rule = find_splitting_rule(model_ == "gpt2" ? name : model_);
      apply_splitting_rule(rule, flag("add_space_prefix", false), definition_);
      add_begin = rule["add_bos"].flag_or(false);
      read_merges();
      if (!metadata_.texts(key("merges"))) rank_merges_by_id();
    } else if (model_ == "llama" || model_ == "t5") {
      apply_sentencepiece_conventions();
    } else if (model_ == "bert") {
      const bool lowercase = flag("normalizer.lowercase", true);
      apply_word_piece_rules({lowercase, flag("normalizer.strip_accents", lowercase)}, definition_);
    } else if (is_scored_list()) {
      apply_scored_list_rules({metadata_.integer(key(repeated_run_key)).value_or(0),
                               metadata_.integer(key(space_run_key)).value_or(0)},
                              definition_);
    } else {
      fail(ErrorKind::Unsupported,
           "{} is '{}'; myna knows gpt2, llama, t5, bert, gemma4, plamo2, plamo3 and whitespace",
           key("model"), model_);
    }
    if (add_begin && special.begin) definition_.prefix = {*special.begin};
    if (model_ == "t5" && special.end) definition_.suffix = {*special.end};
  }

  void apply_sentencepiece_conventions() {
    using enum SentencePieceOptions::Prefix;
    SentencePieceOptions options = {
        .prefix = flag("add_space_prefix", model_ == "llama") ? Always : Never,
        .remove_extra_spaces = model_ == "t5" && flag("remove_extra_whitespaces", false)};
    if (const auto* map = metadata_.integers(key("precompiled_charsmap"))) {
      options.character_map.assign(map->begin(), map->end());
    }
    if (model_ == "t5") {
      definition_.model.kind = ModelOptions::Kind::Unigram;
    } else if (scores_are_placeholders()) {
      read_merges();
      if (definition_.merges.empty()) rank_merges_by_id();
    }
    apply_sentencepiece_rules(options, definition_);
  }

  /// A converter that had only tokenizer.json gives every token the same score.
  bool scores_are_placeholders() const {
    const Vocabulary& vocabulary = definition_.vocabulary;
    std::optional<double> score;
    for (Token token = 0; token < vocabulary.size(); ++token) {
      if (vocabulary.kind(token) != TokenKind::Normal) continue;
      if (score && *score != vocabulary.score(token)) return false;
      score = vocabulary.score(token);
    }
    return true;
  }

  /// Training numbers the tokens in the order in which it merged them.
  void rank_merges_by_id() {
    definition_.model.merge_by_score = true;
    Vocabulary& vocabulary = definition_.vocabulary;
    for (Token token = 0; token < vocabulary.size(); ++token) vocabulary.set_score(token, -token);
  }

  void list_added_tokens() {
    const JsonNode stripping = JsonNode::built_in("token_names.json")["strip_space_after"];
    const std::string* stated = metadata_.text("general.name");
    std::string model_name = stated ? *stated : "";
    for (char& letter : model_name) letter = std::tolower(static_cast<unsigned char>(letter));
    const auto marks = stripping["when_model_name_has"].items();
    const bool strips = std::any_of(marks.begin(), marks.end(), [&](const JsonNode& mark) {
      return model_name.find(mark.text()) != std::string::npos;
    });
    const Vocabulary& vocabulary = definition_.vocabulary;
    for (Token token = 0; token < vocabulary.size(); ++token) {
      if (!vocabulary.is_special(token) && vocabulary.kind(token) != TokenKind::UserDefined)
        continue;
      definition_.added_tokens.push_back(
          {.id = token,
           .strip_right = strips && !stripping["except"].lists(vocabulary.name(token))});
    }
  }

  void choose_surrounding(std::string_view name, std::optional<Token> token,
                          std::vector<Token>& tokens) const {
    if (!flag(name, !tokens.empty())) {
      tokens.clear();
    } else if (tokens.empty() && token) {
      tokens = {*token};
    }
  }

  const Metadata& metadata_;
  std::string model_;
  Definition definition_;
};

}  // namespace

std::optional<Definition> read_gguf(const Metadata& metadata) {
  const std::string* model = metadata.text("tokenizer.ggml.model");
  if (!model || *model == "none" || *model == "no_vocab") return {};
  return GgufTokenizerReader(metadata, *model).read();
}

}  // namespace myna::tokenizing
