#include "text/tokenizer/conventions.h"

#include <algorithm>

#include "base/error.h"
#include "text/tokenizer/character_map.h"
#include "text/tokenizer/pre_tokenizer.h"

namespace myna::tokenizing {
namespace {

void add_replacement(std::string_view expression, std::string_view content,
                     Definition& definition) {
  definition.add_steps(fmt::format(
      R"({{"normalizer": {{"type": "Replace", "pattern": {{"Regex": {}}}, "content": {}}}}})",
      JsonNode::quote(expression), JsonNode::quote(content)));
}

}  // namespace

JsonNode find_splitting_rule(std::string_view name) {
  for (const JsonNode& rule : JsonNode::built_in("splitting.json").items()) {
    if (rule["names"].lists(name)) return rule;
  }
  fail(ErrorKind::Unsupported,
       "tokenizer.ggml.pre is '{}', a way to split text that myna does not know; run the model "
       "from its Hugging Face folder, or convert that folder with myna",
       name);
}

void apply_splitting_rule(const JsonNode& rule, bool add_prefix_space, Definition& definition) {
  definition.add_steps(rule["steps"]);
  definition.set_model_options(rule["steps"]["model"]);
  definition.model.ignore_merges = rule["ignore_merges"].flag_or(false);
  if (!rule["patterns"]) return;
  if (add_prefix_space) add_replacement(R"(\A(?=[^ ]))", " ", definition);
  for (const JsonNode& pattern : rule["patterns"].items()) {
    definition.add_steps(fmt::format(
        R"({{"pre_tokenizer": {{"type": "Split", "pattern": {{"Regex": {}}}}}}})", pattern.dump()));
  }
  definition.add_steps(R"({
    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "use_regex": false},
    "decoder": {"type": "ByteLevel"}})");
}

std::optional<std::string> recognize_splitting_rule(const Definition& definition) {
  const auto patterns = PreTokenizer(definition.pre_tokenizers).byte_level_patterns();
  std::optional<std::string> name;
  for (const JsonNode& rule : JsonNode::built_in("splitting.json").items()) {
    std::vector<std::string> known;
    for (const JsonNode& pattern : rule["patterns"].items()) known.push_back(pattern.text());
    if (known.empty() || patterns != known) continue;
    name = rule["names"].items()[0].text();
    if (rule["ignore_merges"].flag_or(false) == definition.model.ignore_merges) break;
  }
  return name;
}

void apply_sentencepiece_rules(const SentencePieceOptions& options, Definition& definition) {
  using enum SentencePieceOptions::Prefix;
  if (!options.character_map.empty()) {
    definition.add_steps(fmt::format(
        R"({{"normalizer": {{"type": "Precompiled", "longest_match": true,
                             "precompiled_charsmap": "{}"}}}})",
        encode_base64(options.character_map)));
  }
  if (options.remove_extra_spaces) {
    add_replacement(" {2,}", " ", definition);
    add_replacement(R"(\A | \z)", "", definition);
  }
  add_replacement(" ", "▁", definition);
  definition.add_steps(R"({"decoder": [
    {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
    {"type": "ByteFallback"}, {"type": "Fuse"}]})");
  if (options.prefix == Always) {
    definition.add_steps(R"({"normalizer": {"type": "Prepend", "prepend": "▁"}})");
  } else if (options.prefix == First) {
    definition.add_steps(R"({"pre_tokenizer":
      {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": false}})");
  }
  if (options.prefix != Never) {
    definition.add_steps(R"({"decoder": {"type": "Strip", "content": " ", "start": 1}})");
  }
  definition.model.merge_by_score = definition.merges.empty();
  definition.model.byte_fallback = true;
  definition.model.fuse_unknown = true;
  definition.model.unknown = definition.special.unknown;
}

void apply_word_piece_rules(const WordPieceOptions& options, Definition& definition) {
  definition.add_steps(fmt::format(
      R"({{"normalizer": {{"type": "BertNormalizer", "lowercase": {}, "strip_accents": {},
                           "handle_chinese_chars": {}}},
           "pre_tokenizer": {{"type": "BertPreTokenizer"}}, "decoder": {{"type": "WordPiece"}}}})",
      options.lowercase, options.strip_accents, options.separate_ideographs));
  definition.model = {.kind = ModelOptions::Kind::WordPiece,
                      .unknown = definition.special.unknown,
                      .continuation_prefix = "##"};
}

void find_roles_by_name(Definition& definition) {
  const JsonNode names = JsonNode::built_in("token_names.json");
  for (const TokenRole& role : token_roles) {
    std::optional<Token>& token = definition.special.*role.member;
    for (const JsonNode& name : names[role.gguf_name].items()) {
      if (!token) token = definition.vocabulary.find(name.text());
    }
  }
}

void find_ends_of_turn_by_name(Definition& definition) {
  Vocabulary& vocabulary = definition.vocabulary;
  const auto add = [&](const std::string& name) {
    const auto token = vocabulary.find(name);
    // Old converters typed these as normal tokens, but a name without bars may really be one.
    if (!token || (vocabulary.kind(*token) == TokenKind::Normal && !name.starts_with("<|"))) return;
    vocabulary.set_kind(*token, TokenKind::Control);
    definition.add_end_of_generation(*token);
  };
  const JsonNode names = JsonNode::built_in("token_names.json");
  for (const JsonNode& name : names["end_of_turn"].items()) add(name.text());
  for (const auto& [name, rivals] : names["end_of_turn_unless"].members()) {
    const auto others = rivals.items();
    const auto exists = [&](const JsonNode& other) { return vocabulary.find(other.text()); };
    if (std::none_of(others.begin(), others.end(), exists)) add(name);
  }
}

}  // namespace myna::tokenizing
