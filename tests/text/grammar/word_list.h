// A tokenizer made from a list of pieces, and random output under a grammar.
#pragma once

#include <memory>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "text/grammar.h"

namespace myna::testing {

/// Token b is the byte b. Three special tokens follow, and then the words.
class WordList final : public Tokenizer {
 public:
  static constexpr Token end = 256, open = 257, close = 258, first_word = 259;

  explicit WordList(const std::vector<std::string>& words = {}) {
    for (int byte = 0; byte < 256; ++byte) pieces_.emplace_back(1, static_cast<char>(byte));
    pieces_.insert(pieces_.end(), {"<end>", "<open>", "<close>"});
    pieces_.insert(pieces_.end(), words.begin(), words.end());
  }

  std::vector<Token> encode(const MarkedText& text, const EncodeOptions&) const override {
    std::vector<Token> tokens;
    for (const unsigned char byte : text.text) tokens.push_back(byte);
    return tokens;
  }
  std::string decode(std::span<const Token> tokens, bool) const override {
    std::string text;
    for (const Token token : tokens) text += piece(token);
    return text;
  }
  std::string_view piece(Token token) const override { return pieces_.at(token); }
  bool is_special(Token token) const override { return token >= end && token < first_word; }
  int size() const override { return static_cast<int>(pieces_.size()); }
  const SpecialTokens& special_tokens() const override { return special_; }

 private:
  std::vector<std::string> pieces_;
  SpecialTokens special_ = {.end_of_generation = {end}};
};

inline bool is_allowed(std::span<const uint64_t> mask, Token token) {
  return (mask[token / 64] >> token % 64 & 1) != 0;
}

/// Leans toward ending and toward a few letters, so that output is short and repeats itself.
inline Token random_token(std::span<const uint64_t> mask, int size, std::mt19937& random) {
  const auto pick = [&](std::initializer_list<Token> likely) {
    std::vector<Token> allowed;
    for (const Token token : likely) {
      if (is_allowed(mask, token)) allowed.push_back(token);
    }
    return allowed;
  };
  std::vector<Token> choices;
  const auto roll = random() % 8;
  if (roll < 3) choices = pick({WordList::end, '"', ']', '}', ','});
  if (roll >= 3 && roll < 6)
    choices = pick({'a', 'b', '0', '1', '"', '[', '{', '.', '-', 't', 'n'});
  if (choices.empty()) {
    for (Token token = 0; token < size; ++token) {
      if (is_allowed(mask, token)) choices.push_back(token);
    }
  }
  return choices[random() % choices.size()];
}

/// Nothing if the output is still unfinished after that many tokens.
inline std::optional<std::string> random_output(GrammarMatcher& matcher, const Tokenizer& tokenizer,
                                                std::mt19937& random, int max_tokens = 300) {
  std::string text;
  for (int count = 0; count < max_tokens; ++count) {
    const Token token = random_token(matcher.allowed_tokens(), tokenizer.size(), random);
    if (!matcher.accept(token)) throw std::logic_error("an allowed token was refused");
    if (token == WordList::end) return text;
    text += tokenizer.piece(token);
  }
  return {};
}

}  // namespace myna::testing
