#include "text/tokenizer/scored_list.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "text/tokenizer/pair_map.h"
#include "text/utf8.h"

namespace myna::tokenizing {
namespace {

/// As Unigram, but scores count in whole ten-thousandths, so that spellings often tie. Of those
/// that do, the one with the longest first token wins.
class ScoredListModel final : public WordModel {
 public:
  explicit ScoredListModel(const Definition& definition) : fallback_(definition) {
    const Vocabulary& vocabulary = definition.vocabulary;
    scores_.resize(vocabulary.size());
    for (Token token = 0; token < vocabulary.size(); ++token) {
      const double score = std::nearbyint(vocabulary.score(token) * 1e4);
      if (!vocabulary.is_ordinary(token) || !(std::abs(score) < -2.0 * bytes_score)) continue;
      scores_[token] = static_cast<int32_t>(score);
      trie_.insert(vocabulary.name(token), token);
    }
  }

  void encode(const Words& words, std::vector<Token>& tokens) const override {
    std::vector<Ending> endings;
    for (const Range range : words.ranges) {
      const std::string_view word = words[range];
      endings.assign(word.size() + 1, {});
      for (size_t start = word.size(); start-- > 0;)
        endings[start] = best_from(word, start, endings);
      for (size_t start = 0; start < word.size(); start += endings[start].length) {
        if (endings[start].token == as_bytes) {
          fallback_.append(word.substr(start, endings[start].length), false, tokens);
        } else {
          tokens.push_back(endings[start].token);
        }
      }
    }
  }

 private:
  static constexpr Token as_bytes = -1;
  static constexpr int32_t bytes_score = -10'000'000;

  /// The best spelling of an end of the word, and its first token.
  struct Ending {
    int64_t score = 0;
    uint32_t length = 0;
    Token token = as_bytes;
  };

  Ending best_from(std::string_view word, size_t start, const std::vector<Ending>& endings) const {
    const auto character = static_cast<uint32_t>(utf8::decode(word, start).length);
    Ending best = {endings[start + character].score + bytes_score, character, as_bytes};
    trie_.for_each_prefix(word.substr(start), [&](size_t length, Token token) {
      const int64_t score = endings[start + length].score + scores_[token];
      if (score >= best.score) best = {score, static_cast<uint32_t>(length), token};
    });
    return best;
  }

  Fallback fallback_;
  PrefixTrie trie_;
  std::vector<int32_t> scores_;
};

}  // namespace

void read_scored_token(std::string_view line, std::string_view origin, Definition& definition) {
  const std::vector<JsonNode> fields = JsonNode::parse(line, origin).items();
  require(fields.size() >= 2, "{}: each line must hold a token and its score", origin);
  const std::string& name = fields[0].text();
  const std::string type = fields.size() > 2 ? fields[2].text() : "NORMAL";
  const bool is_control =
      type == "CONTROL" || (name.starts_with("<|plamo:") && name.ends_with("|>"));
  const TokenKind kind = type == "BYTE"      ? TokenKind::Byte
                         : type == "UNKNOWN" ? TokenKind::Unknown
                         : is_control        ? TokenKind::Control
                                             : TokenKind::Normal;
  const Token token = definition.vocabulary.size();
  definition.vocabulary.set(token, name, kind, fields[1].number());
  if (definition.vocabulary.is_special(token)) definition.added_tokens.push_back({token});
}

void apply_scored_list_rules(RunLengths runs, Definition& definition) {
  definition.model = {.kind = ModelOptions::Kind::ScoredList, .byte_fallback = true};
  definition.add_steps(R"({"decoder": [{"type": "ByteFallback"}, {"type": "Fuse"}]})");
  std::string pattern;
  if (runs.repeated_characters > 0) {
    pattern = fmt::format(R"((.)\1{{{},}})", runs.repeated_characters - 1);
  }
  if (runs.spaces > 0)
    pattern += fmt::format("{} {{{},}}", pattern.empty() ? "" : "|", runs.spaces);
  if (pattern.empty()) return;
  definition.add_steps(fmt::format(
      R"({{"pre_tokenizer": {{"type": "Split", "behavior": "Isolated", "pattern": {{"Regex": {}}}}}}})",
      JsonNode::quote(pattern)));
}

std::unique_ptr<WordModel> make_scored_list_model(const Definition& definition) {
  return std::make_unique<ScoredListModel>(definition);
}

}  // namespace myna::tokenizing
