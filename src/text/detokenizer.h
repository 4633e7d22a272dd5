// Turns a stream of tokens into text, one token at a time.
#pragma once

#include <string>

#include "text/tokenizer.h"

namespace myna {

struct DetokenizerOptions {
  /// Shows the names of control tokens.
  bool keep_special = false;
  /// The tokens begin a text, so the space that some tokenizers put before the first word is
  /// dropped. Leave it false for tokens that continue a prompt.
  bool starts_text = false;
};

/// Every string that it returns is valid UTF-8: the start of a character is held back until the
/// rest arrives, and bytes that can form no character become U+FFFD.
class Detokenizer {
 public:
  /// The tokenizer must outlive this object.
  explicit Detokenizer(const Tokenizer& tokenizer, DetokenizerOptions options = {})
      : tokenizer_(&tokenizer), options_(options) {}

  /// The text that this token completes, which may be empty.
  std::string push(Token token);

  /// What was still held back when the stream ended.
  std::string finish();

 private:
  const Tokenizer* tokenizer_;
  DetokenizerOptions options_;
  std::string held_;
};

}  // namespace myna
