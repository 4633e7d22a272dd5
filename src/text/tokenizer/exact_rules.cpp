#include "text/tokenizer/exact_rules.h"

#include "base/error.h"

namespace myna::tokenizing {
namespace {

constexpr int exact_rules_version = 1;

template <class Items, class Write>
std::string json_list(const Items& items, Write write) {
  std::string list;
  for (const auto& item : items) list += (list.empty() ? "" : ",") + write(item);
  return "[" + list + "]";
}

std::string write_model_options(const ModelOptions& model) {
  constexpr const char* types[] = {"BPE", "Unigram", "WordPiece", "WordLevel", "ScoredList"};
  return fmt::format(
      R"({{"type":"{}","unk_id":{},"continuing_subword_prefix":{},"end_of_word_suffix":{},)"
      R"("byte_fallback":{},"fuse_unk":{},"ignore_merges":{},"merge_by_score":{},)"
      R"("max_input_chars_per_word":{}}})",
      types[static_cast<int>(model.kind)], model.unknown ? std::to_string(*model.unknown) : "null",
      JsonNode::quote(model.continuation_prefix), JsonNode::quote(model.end_of_word_suffix),
      model.byte_fallback, model.fuse_unknown, model.ignore_merges, model.merge_by_score,
      model.max_word_characters);
}

std::string write_added_token(const AddedToken& token, const Vocabulary& vocabulary) {
  return fmt::format(R"({{"id":{},"content":{},"special":{},"single_word":{},"lstrip":{},)"
                     R"("rstrip":{},"normalized":{},"verbatim":{}}})",
                     token.id, JsonNode::quote(vocabulary.name(token.id)),
                     vocabulary.is_special(token.id), token.single_word, token.strip_left,
                     token.strip_right, token.normalized, token.verbatim);
}

}  // namespace

std::string write_exact_rules(const Definition& definition) {
  const auto steps = [](const std::vector<JsonNode>& list) {
    return json_list(list, [](const JsonNode& step) { return step.dump(); });
  };
  const auto ids = [](const std::vector<Token>& list) {
    return json_list(list, [](Token token) { return std::to_string(token); });
  };
  const auto added = [&](const AddedToken& token) {
    return write_added_token(token, definition.vocabulary);
  };
  return fmt::format(R"({{"version":{},"normalizer":{},"pre_tokenizer":{},"decoder":{},"model":{},)"
                     R"("added_tokens":{},"prefix":{},"suffix":{},"end_of_generation":{}}})",
                     exact_rules_version, steps(definition.normalizers),
                     steps(definition.pre_tokenizers), steps(definition.decoders),
                     write_model_options(definition.model),
                     json_list(definition.added_tokens, added), ids(definition.prefix),
                     ids(definition.suffix), ids(definition.special.end_of_generation));
}

void read_exact_rules(const std::string& text, Definition& definition) {
  const JsonNode rules = JsonNode::parse(text, exact_rules_key);
  if (rules["version"].integer() > exact_rules_version) {
    fail(ErrorKind::Unsupported, "{} has version {}, which needs a newer myna", exact_rules_key,
         rules["version"].integer());
  }
  Vocabulary& vocabulary = definition.vocabulary;
  definition.add_steps(rules);
  definition.set_model_options(rules["model"]);
  for (const JsonNode& token : rules["added_tokens"].items()) {
    // The standard keys may give an added token another spelling and type.
    const int64_t id = token["id"].integer();
    const double score = vocabulary.contains(id) ? vocabulary.score(static_cast<Token>(id)) : 0;
    vocabulary.set(id, token["content"].text(), TokenKind::Normal, score);
    definition.add_token(token, id, false);
  }
  for (const JsonNode& id : rules["prefix"].items())
    definition.prefix.push_back(definition.token(id));
  for (const JsonNode& id : rules["suffix"].items())
    definition.suffix.push_back(definition.token(id));
  for (const JsonNode& id : rules["end_of_generation"].items()) {
    definition.add_end_of_generation(id.integer());
  }
}

}  // namespace myna::tokenizing
