#include "model/folded_tokens.h"

#include <utf8proc.h>

#include <optional>
#include <string>
#include <unordered_map>

#include "text/tokenizer/characters.h"

namespace myna {
namespace {

/// In compatibility form, without marks, in lower case and with runs of spaces made one. Nothing if
/// the bytes are not whole characters.
std::optional<std::u32string> plain_letters(std::string_view bytes) {
  constexpr size_t most_letters_per_byte = 8;
  constexpr auto options =
      static_cast<utf8proc_option_t>(UTF8PROC_COMPAT | UTF8PROC_DECOMPOSE | UTF8PROC_STRIPMARK);
  std::vector<utf8proc_int32_t> letters(most_letters_per_byte * bytes.size() + 1);
  const auto count =
      utf8proc_decompose(reinterpret_cast<const utf8proc_uint8_t*>(bytes.data()), std::ssize(bytes),
                         letters.data(), std::ssize(letters), options);
  if (count < 0 || count > std::ssize(letters)) return std::nullopt;
  std::u32string text;
  for (const utf8proc_int32_t letter : std::span(letters).first(count)) {
    if (letter == 0xfffd) return std::nullopt;
    const bool is_space = letter == ' ' || letter == '\t' || letter == '\r' || letter == '\n';
    if (is_space && text.ends_with(U' ')) continue;
    text += is_space ? U' ' : static_cast<char32_t>(utf8proc_tolower(letter));
  }
  return text;
}

/// Empty for a token that is like no other.
std::u32string folded_text(std::string_view bytes) {
  std::u32string text = plain_letters(bytes).value_or(U"");
  if (text == U" ") return text;
  while (!text.empty() && tokenizing::is_white_space(text.back())) text.pop_back();
  while (!text.empty() && tokenizing::is_white_space(text.front())) text.erase(0, 1);
  return text;
}

}  // namespace

std::vector<int64_t> folded_tokens(const Tokenizer& tokenizer) {
  std::unordered_map<std::u32string, int64_t> groups;
  std::vector<int64_t> numbers;
  int64_t count = 0;
  for (Token token = 0; token < tokenizer.size(); ++token) {
    const std::u32string text = folded_text(tokenizer.piece(token));
    numbers.push_back(text.empty() ? count : groups.try_emplace(text, count).first->second);
    if (numbers.back() == count) ++count;
  }
  return numbers;
}

}  // namespace myna
