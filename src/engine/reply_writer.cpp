#include "engine/reply_writer.h"

#include <algorithm>

namespace myna {

ReplyWriter::ReplyWriter(const Request& request, const Tokenizer* tokenizer, bool starts_text)
    : stops_(request.stop_strings) {
  if (tokenizer == nullptr) return;
  end_tokens_ = tokenizer->special_tokens().end_of_generation;
  detokenizer_.emplace(*tokenizer, DetokenizerOptions{request.show_special_tokens, starts_text});
}

std::string ReplyWriter::push(Token token, bool is_last) {
  if (!detokenizer_) return "";
  met_end_token_ = std::find(end_tokens_.begin(), end_tokens_.end(), token) != end_tokens_.end();
  is_last |= met_end_token_;
  std::string text = met_end_token_ ? "" : detokenizer_->push(token);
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
