#include "text/text_pair.h"

namespace myna {

TextPair encode_pair(const Tokenizer& tokenizer, std::string_view first, std::string_view second) {
  const auto encode = [&](std::string_view text, bool add_special) {
    return tokenizer.encode({std::string(text)}, {add_special, false});
  };
  const std::vector<Token> frame = encode("", true);
  const bool is_closed = !frame.empty() && frame.back() != tokenizer.special_tokens().begin;
  const bool closes_twice =
      is_closed && frame.size() > 1 && tokenizer.piece(frame.back()) == "</s>";

  TextPair pair = {encode(first, true)};
  pair.second_segment_start = pair.tokens.size();
  if (closes_twice) pair.tokens.push_back(frame.back());
  for (const Token token : encode(second, false)) pair.tokens.push_back(token);
  if (is_closed) pair.tokens.push_back(frame.back());
  if (closes_twice) pair.second_segment_start = pair.tokens.size();
  return pair;
}

}  // namespace myna
