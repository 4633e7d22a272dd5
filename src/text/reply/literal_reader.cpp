#include "text/reply/literal_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <optional>

#include "text/reply/pattern.h"
#include "text/utf8.h"

namespace myna::reply {
namespace {

constexpr size_t longest_word = 1024;

bool is_json_number(std::string_view word) {
  const auto skip = [&](std::string_view bytes, size_t most) {
    const size_t count = std::min({word.find_first_not_of(bytes), word.size(), most});
    word.remove_prefix(count);
    return count > 0;
  };
  const auto skip_digits = [&] { return skip("0123456789", longest_word); };
  skip("-", 1);
  if (!skip("0", 1) && !skip_digits()) return false;
  if (skip(".", 1) && !skip_digits()) return false;
  if (!skip("eE", 1)) return word.empty();
  skip("+-", 1);
  return skip_digits() && word.empty();
}

/// Empty for a word that is no value.
std::string_view word_as_json(std::string_view word) {
  if (word == "true" || word == "True") return "true";
  if (word == "false" || word == "False") return "false";
  if (word == "null" || word == "None") return "null";
  return is_json_number(word) ? word : std::string_view();
}

std::optional<char32_t> parse_hex(std::string_view digits) {
  uint32_t code = 0;
  const char* end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, code, 16).ptr != end || code > 0x10FFFF) return {};
  return code;
}

/// Gives the length of the escape at the start of the text, or 0 while it is unfinished.
size_t append_escape(std::string& json, std::string_view text) {
  if (text.size() < 2) return 0;
  const char letter = text[1];
  const size_t digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
  if (text.size() < 2 + digits) return 0;
  const std::optional<char32_t> code =
      digits > 0 ? parse_hex(text.substr(2, digits)) : std::nullopt;
  if (std::string_view("\"\\/bfnrt").find(letter) != std::string_view::npos ||
      (code && letter == 'u')) {
    json += text.substr(0, 2 + digits);
  } else if (code) {
    std::string character;
    utf8::append(character, *code);
    append_escaped(json, utf8::repair(character));
  } else if (letter == '\'') {
    json += letter;
  } else {
    json += "\\\\";
    return 1;
  }
  return 2 + digits;
}

}  // namespace

void append_escaped(std::string& json, std::string_view text) {
  for (const char byte : text) {
    if (const size_t index = std::string_view("\"\\\n\r\t").find(byte);
        index != std::string::npos) {
      json += {'\\', "\"\\nrt"[index]};
    } else if (static_cast<unsigned char>(byte) < 0x20) {
      json += fmt::format("\\u{:04x}", static_cast<int>(byte));
    } else {
      json += byte;
    }
  }
}

Progress LiteralReader::read(std::string_view& text, bool is_last, std::string& json) {
  while (expected_ != Expected::Nothing) {
    if (text.empty()) return Progress::Waiting;
    const bool is_punctuation = std::string_view("{}[](),:").find(text[0]) != std::string::npos;
    Step step = Step::Took;
    if (!open_quote_.empty()) {
      step = read_in_string(text, json);
    } else if (is_space(text[0])) {
      if (!closers_.empty()) held_ += text[0];
      text.remove_prefix(1);
    } else {
      step = is_punctuation ? read_punctuation(text, json) : read_operand(text, is_last, json);
    }
    if (step != Step::Took) return step == Step::Waits ? Progress::Waiting : Progress::Broken;
  }
  return Progress::Done;
}

LiteralReader::Step LiteralReader::read_in_string(std::string_view& text, std::string& json) {
  const Match::Outcome end = match_literal(open_quote_, text);
  size_t length = 1;
  if (end == Match::Outcome::Maybe) return Step::Waits;
  if (end == Match::Outcome::Yes) {
    length = open_quote_.size();
    json += '"';
    open_quote_ = {};
    end_operand();
  } else if (text[0] == '\\' && open_quote_ != own_quote_) {
    length = append_escape(json, text);
  } else {
    append_escaped(json, text.substr(0, 1));
  }
  text.remove_prefix(length);
  return length > 0 ? Step::Took : Step::Waits;
}

LiteralReader::Step LiteralReader::read_punctuation(std::string_view& text, std::string& json) {
  const char mark = text[0];
  const size_t opened = std::string_view("{[(").find(mark);
  const bool in_object = closers_.ends_with('}');
  const bool may_close =
      expected_ == Expected::Comma || expected_ == (in_object ? Expected::Key : Expected::Value);
  if (opened != std::string_view::npos && expected_ == Expected::Value &&
      closers_.size() < max_json_depth / 2) {
    write(mark == '{' ? "{" : "[", json);
    closers_ += "}])"[opened];
    expected_ = mark == '{' ? Expected::Key : Expected::Value;
  } else if (closers_.ends_with(mark) && may_close) {
    std::erase(held_, ',');
    write(in_object ? "}" : "]", json);
    closers_.pop_back();
    expected_ = closers_.empty() ? Expected::Nothing : Expected::Comma;
  } else if (mark == ',' && expected_ == Expected::Comma) {
    held_ += mark;
    expected_ = in_object ? Expected::Key : Expected::Value;
  } else if (mark == ':' && expected_ == Expected::Colon) {
    write(":", json);
    expected_ = Expected::Value;
  } else {
    return Step::Fails;
  }
  text.remove_prefix(1);
  return Step::Took;
}

LiteralReader::Step LiteralReader::read_operand(std::string_view& text, bool is_last,
                                                std::string& json) {
  if (expected_ != Expected::Value && expected_ != Expected::Key) return Step::Fails;
  for (const std::string_view quote : {own_quote_, std::string_view("\""), std::string_view("'")}) {
    const Match::Outcome start = quote.empty() ? Match::Outcome::No : match_literal(quote, text);
    if (start == Match::Outcome::No) continue;
    if (start == Match::Outcome::Maybe) return Step::Waits;
    write("\"", json);
    open_quote_ = quote;
    text.remove_prefix(quote.size());
    return Step::Took;
  }

  const size_t end = text.substr(0, longest_word).find_first_of(" \t\r\n{}[](),:<");
  if (end == std::string_view::npos && text.size() >= longest_word) return Step::Fails;
  if (end == std::string_view::npos && !is_last) return Step::Waits;
  const std::string_view word = text.substr(0, end);
  if (expected_ == Expected::Key && !word.empty()) {
    write("\"", json);
    append_escaped(json, word);
    json += '"';
  } else if (const std::string_view value = word_as_json(word); !value.empty()) {
    write(value, json);
  } else {
    return Step::Fails;
  }
  text.remove_prefix(word.size());
  end_operand();
  return Step::Took;
}

void LiteralReader::write(std::string_view token, std::string& json) {
  json.append(held_).append(token);
  held_.clear();
}

void LiteralReader::end_operand() {
  expected_ = expected_ == Expected::Key ? Expected::Colon
              : closers_.empty()         ? Expected::Nothing
                                         : Expected::Comma;
}

}  // namespace myna::reply
