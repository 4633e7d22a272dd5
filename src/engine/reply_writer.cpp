#include "engine/reply_writer.h"

#include <algorithm>

namespace myna {

ReplyWriter::ReplyWriter(const Request& request, const Tokenizer* tokenizer, bool starts_text)
    : tokenizer_(tokenizer), shown_tokens_(request.shown_tokens), stops_(request.stop_strings) {
  if (tokenizer == nullptr) return;
  detokenizer_.emplace(*tokenizer, DetokenizerOptions{request.show_special_tokens, starts_text});
}

std::string ReplyWriter::text_of(Token token, Detokenizer& detokenizer) const {
  if (std::count(shown_tokens_.begin(), shown_tokens_.end(), token) == 0 ||
      !tokenizer_->is_special(token)) {
    return detokenizer.push(token);
  }
  return detokenizer.finish() + std::string(tokenizer_->piece(token));
}

std::string ReplyWriter::push(Token token, bool is_last) {
  if (!detokenizer_) return "";
  const std::vector<Token>& end_tokens = tokenizer_->special_tokens().end_of_generation;
  met_end_token_ = std::count(end_tokens.begin(), end_tokens.end(), token) > 0;
  is_last |= met_end_token_;
  std::string text = met_end_token_ ? "" : text_of(token, *detokenizer_);
  if (is_last) text += detokenizer_->finish();
  text = stops_.push(text);
  return is_last ? text + stops_.finish() : text;
}

std::optional<FinishReason> ReplyWriter::ending() const {
  if (stops_.found()) return FinishReason::StopString;
  if (met_end_token_) return FinishReason::EndToken;
  return std::nullopt;
}

}  // namespace myna
