#include "text/tokenizer/definition.h"

#include <algorithm>

#include "base/error.h"

namespace myna::tokenizing {
namespace {

/// Appends a step, or the members of a Sequence, which lists them under `list_key`.
void append_flattened(const JsonNode& step, std::string_view list_key,
                      std::vector<JsonNode>& steps) {
  for (const JsonNode& item : step.items()) {
    if (item["type"].text() == "Sequence") {
      append_flattened(item[list_key], list_key, steps);
    } else {
      steps.push_back(item);
    }
  }
}

ModelOptions::Kind model_kind(const JsonNode& options) {
  using enum ModelOptions::Kind;
  // Old files do not name the type.
  const std::string type =
      options["type"].text_or(options.has("unk_id")                     ? "Unigram"
                              : options.has("max_input_chars_per_word") ? "WordPiece"
                                                                        : "BPE");
  if (type == "BPE") return Bpe;
  if (type == "Unigram") return Unigram;
  if (type == "WordPiece") return WordPiece;
  if (type == "WordLevel") return WordLevel;
  if (type == "ScoredList") return ScoredList;
  fail(ErrorKind::Unsupported, "{}: the model '{}' is not supported", options.place(), type);
}

}  // namespace

Token Definition::token(const JsonNode& id) const {
  require(vocabulary.contains(id.integer()), "{}: there is no token {}", id.place(), id.integer());
  return static_cast<Token>(id.integer());
}

void Definition::add_steps(const JsonNode& description) {
  append_flattened(description["normalizer"], "normalizers", normalizers);
  append_flattened(description["pre_tokenizer"], "pretokenizers", pre_tokenizers);
  append_flattened(description["decoder"], "decoders", decoders);
}

void Definition::add_steps(std::string_view description) {
  add_steps(JsonNode::parse(description, "tokenizer"));
}

void Definition::set_model_options(const JsonNode& options) {
  model = {.kind = model_kind(options)};
  if (options["unk_id"]) model.unknown = token(options["unk_id"]);
  if (options["unk_token"]) model.unknown = vocabulary.find(options["unk_token"].text());
  model.continuation_prefix = options["continuing_subword_prefix"].text_or("");
  model.end_of_word_suffix = options["end_of_word_suffix"].text_or("");
  model.byte_fallback = options["byte_fallback"].flag_or(false);
  model.fuse_unknown = options["fuse_unk"].flag_or(model.kind == ModelOptions::Kind::Unigram);
  model.ignore_merges = options["ignore_merges"].flag_or(false);
  model.merge_by_score = options["merge_by_score"].flag_or(false);
  model.max_word_characters = options["max_input_chars_per_word"].integer_or(100);
}

void Definition::set_post_processor(const JsonNode& processor) {
  std::vector<JsonNode> steps;
  append_flattened(processor, "processors", steps);
  for (const JsonNode& step : steps) {
    const std::string type = step["type"].text();
    std::vector<Token> before;
    if (type == "TemplateProcessing") {
      std::vector<Token>* side = &before;
      for (const JsonNode& part : step["single"].items()) {
        if (part["Sequence"]) {
          side = &suffix;
          continue;
        }
        const JsonNode ids = step["special_tokens"][part["SpecialToken"]["id"].text()]["ids"];
        require(ids.is_list(), "{} must be a list", ids.place());
        for (const JsonNode& id : ids.items()) side->push_back(token(id));
      }
    } else if (type == "BertProcessing" || type == "RobertaProcessing") {
      const auto first = step["cls"].items(), last = step["sep"].items();
      require(first.size() == 2 && last.size() == 2, "{} needs cls and sep", step.place());
      before.push_back(token(first[1]));
      suffix.push_back(token(last[1]));
    } else if (type != "ByteLevel") {  // That one only adjusts offsets.
      fail(ErrorKind::Unsupported, "{}: the post-processor '{}' is not supported", step.place(),
           type);
    }
    prefix.insert(prefix.begin(), before.begin(), before.end());
  }
}

Token Definition::add_token(const JsonNode& token, std::optional<int64_t> id, bool special) {
  const JsonNode flags = token.is_text() ? JsonNode() : token;
  const std::string name = (token.is_text() ? token : token["content"]).text();
  special = special || flags["special"].flag_or(false);
  if (const auto known = vocabulary.find(name)) {
    id = *known;
  } else {
    if (!id) id = vocabulary.size();
    vocabulary.set(*id, name);
  }
  const auto added = static_cast<Token>(*id);
  if (!vocabulary.is_special(added)) {
    vocabulary.set_kind(added, special ? TokenKind::Control : TokenKind::UserDefined);
  }
  added_tokens.push_back({.id = added,
                          .single_word = flags["single_word"].flag_or(false),
                          .strip_left = flags["lstrip"].flag_or(false),
                          .strip_right = flags["rstrip"].flag_or(false),
                          .normalized = flags["normalized"].flag_or(!special),
                          .verbatim = flags["verbatim"].flag_or(false)});
  return added;
}

void Definition::add_merge(std::string_view left, std::string_view right) {
  std::string joined(left);
  const std::string& marker = model.continuation_prefix;
  joined += right.substr(right.starts_with(marker) ? marker.size() : 0);
  const auto left_id = vocabulary.find(left), right_id = vocabulary.find(right);
  const auto merged = vocabulary.find(joined);
  // Pruned vocabularies keep merges of tokens that they no longer have.
  if (left_id && right_id && merged) merges.push_back({*left_id, *right_id, *merged});
}

void Definition::add_merge(std::string_view pair) {
  const size_t space = pair.find(' ', 1);
  require(space != std::string_view::npos, "the merge '{}' does not name two tokens", pair);
  add_merge(pair.substr(0, space), pair.substr(space + 1));
}

void Definition::add_end_of_generation(int64_t id) {
  auto& ends = special.end_of_generation;
  if (vocabulary.contains(id) && std::find(ends.begin(), ends.end(), id) == ends.end()) {
    ends.push_back(static_cast<Token>(id));
  }
}

}  // namespace myna::tokenizing
