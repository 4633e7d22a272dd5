// Turns a reply's tokens into text, and sees whether that ends it.
#pragma once

#include <optional>
#include <string>

#include "engine/request.h"
#include "engine/stop_strings.h"
#include "text/detokenizer.h"

namespace myna {

class ReplyWriter {
 public:
  /// Without a tokenizer there is no text, and no token ends the reply. With `starts_text` the
  /// reply does not continue its prompt.
  ReplyWriter(const Request& request, const Tokenizer* tokenizer, bool starts_text);

  /// The text that is now ready. With `is_last`, nothing is held back.
  std::string push(Token token, bool is_last);

  /// `EndToken` or `StopString`, once the reply has met one.
  std::optional<FinishReason> ending() const;
  std::string stop_string() const { return stops_.found().value_or(""); }

 private:
  std::string text_of(Token token, Detokenizer& detokenizer) const;

  const Tokenizer* tokenizer_;
  std::vector<Token> shown_tokens_;
  std::optional<Detokenizer> detokenizer_;
  StopStrings stops_;
  bool met_end_token_ = false;
};

}  // namespace myna
