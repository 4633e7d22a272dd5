#include "text/detokenizer.h"

#include <utility>

#include "text/utf8.h"

namespace myna {

std::string Detokenizer::push(Token token) {
  if (tokenizer_->is_special(token) && !options_.keep_special) return {};
  if (std::exchange(options_.starts_text, false)) {
    held_ += tokenizer_->first_piece(token);
  } else {
    held_ += tokenizer_->piece(token);
  }
  const size_t complete = held_.size() - utf8::unfinished_length(held_);
  std::string text = utf8::repair(std::string_view(held_).substr(0, complete));
  held_.erase(0, complete);
  return text;
}

std::string Detokenizer::finish() { return utf8::repair(std::exchange(held_, {})); }

}  // namespace myna
