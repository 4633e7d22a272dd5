// A tokenizer and a template for any reply format.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "text/reply/reading.h"
#include "text/reply_format.h"

namespace myna::testing {

/// Byte b is token b, and token 256 ends a reply. Encodes by taking the longest token each time.
class WordListTokenizer : public Tokenizer {
 public:
  static constexpr Token end = 256;

  explicit WordListTokenizer(const std::vector<std::string>& special = {},
                             const std::vector<std::string>& plain = {}) {
    for (int byte = 0; byte < 256; ++byte) pieces_.emplace_back(1, static_cast<char>(byte));
    pieces_.emplace_back("<END>");
    pieces_.insert(pieces_.end(), special.begin(), special.end());
    first_plain_ = static_cast<Token>(pieces_.size());
    pieces_.insert(pieces_.end(), plain.begin(), plain.end());
  }

  std::vector<Token> encode(const MarkedText& text,
                            const EncodeOptions& /*options*/) const override {
    std::vector<Token> tokens;
    for (std::string_view rest = text.text; !rest.empty();) {
      Token best = static_cast<unsigned char>(rest[0]);
      for (Token token = end; token < size(); ++token) {
        if (rest.starts_with(piece(token)) && piece(token).size() > piece(best).size())
          best = token;
      }
      tokens.push_back(best);
      rest.remove_prefix(piece(best).size());
    }
    return tokens;
  }

  std::string decode(std::span<const Token> tokens, bool /*keep_special*/) const override {
    std::string text;
    for (const Token token : tokens) text += piece(token);
    return text;
  }

  std::string_view piece(Token token) const override { return pieces_.at(token); }
  bool is_special(Token token) const override { return token >= end && token < first_plain_; }
  int size() const override { return static_cast<int>(pieces_.size()); }
  const SpecialTokens& special_tokens() const override { return special_tokens_; }

 private:
  std::vector<std::string> pieces_;
  Token first_plain_;
  SpecialTokens special_tokens_{.end = end, .end_of_generation = {end}};
};

inline ChatTemplate chat_template_from(std::string_view source) {
  return {{.special_tokens = {{"bos_token", "<s>"}, {"eos_token", "<END>"}}}, source};
}

inline ShownParts parse_reply(const ReplyPlan& plan, std::string_view text) {
  ReplyParser parser = plan.make_parser();
  ShownParts parts;
  parts.add(parser.push(text));
  parts.add(parser.finish());
  return parts;
}

}  // namespace myna::testing
