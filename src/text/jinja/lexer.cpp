#include "text/jinja/lexer.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/error.h"
#include "text/jinja/characters.h"

namespace myna::jinja {
namespace {

/// Makes every line end in \n, and drops the last one's.
std::string normalize_line_ends(std::string_view source) {
  std::string result;
  for (size_t i = 0; i < source.size(); ++i) {
    if (!source.substr(i).starts_with("\r\n")) result += source[i] == '\r' ? '\n' : source[i];
  }
  if (result.ends_with('\n')) result.pop_back();
  return result;
}

class Lexer {
 public:
  explicit Lexer(std::string_view source) : source_(source) {}

  std::vector<Lexeme> run() {
    while (position_ < source_.size()) {
      const size_t tag = find_tag();
      read_text(tag);
      if (tag < source_.size()) read_tag();
    }
    emit(Type::End, "", position_);
    return std::move(lexemes_);
  }

 private:
  using Type = Lexeme::Type;
  static constexpr size_t absent = std::string_view::npos;
  static constexpr std::string_view decimal_digits = "0123456789";

  bool is_one_of(size_t at, std::string_view choices) const {
    return at < source_.size() && choices.find(source_[at]) != absent;
  }
  bool has(size_t at, std::string_view text) const { return source_.substr(at).starts_with(text); }

  void advance_to(size_t end) {
    line_ += static_cast<int>(std::count(source_.begin() + position_, source_.begin() + end, '\n'));
    position_ = end;
  }

  void emit(Type type, std::string_view text, size_t end) {
    lexemes_.push_back({type, std::string(text), line_});
    advance_to(end);
  }

  size_t find_tag() const {
    size_t at = source_.find('{', position_);
    while (at != absent && !is_one_of(at + 1, "{%#")) at = source_.find('{', at + 1);
    return std::min(at, source_.size());
  }

  size_t after_opening(size_t tag) const { return tag + (is_one_of(tag + 2, "+-") ? 3 : 2); }

  /// The offset after a closing delimiter at `at` and the whitespace that it swallows.
  std::optional<size_t> match_closing(size_t at, std::string_view closing) const {
    const bool is_print = closing == "}}";
    if (has(at, "-") && has(at + 1, closing)) return skip_spaces(source_, at + 3);
    if (has(at, "+") && has(at + 1, closing) && !is_print) return at + 3;
    if (has(at, closing)) return at + (!is_print && has(at + 2, "\n") ? 3 : 2);
    return std::nullopt;
  }

  /// The offset of the closing delimiter, if the tag is a block that holds only `word`.
  std::optional<size_t> match_bare_block(size_t tag, std::string_view word) const {
    const size_t begin = skip_spaces(source_, after_opening(tag));
    if (!has(tag, "{%") || !has(begin, word)) return std::nullopt;
    const size_t end = skip_spaces(source_, begin + word.size());
    return match_closing(end, "%}") ? std::optional(end) : std::nullopt;
  }

  /// Emits the text up to a tag, less the whitespace that the tag strips.
  void read_text(size_t tag) {
    std::string_view text = source_.substr(position_, tag - position_);
    if (is_one_of(tag + 2, "-")) {
      text = text.substr(0, skip_spaces_back(text, text.size()));
    } else if (is_one_of(tag + 1, "%#") && !is_one_of(tag + 2, "+")) {
      const size_t line_begin = text.rfind('\n') + 1;
      const bool starts_line = line_begin > 0 || position_ == 0 || source_[position_ - 1] == '\n';
      if (starts_line && skip_spaces(text, line_begin) == text.size()) {
        text = text.substr(0, line_begin);
      }
    }
    if (!text.empty()) lexemes_.push_back({Type::Text, std::string(text), line_});
    advance_to(tag);
  }

  void read_tag() {
    if (has(position_, "{#")) return skip_comment();
    if (const auto closing = match_bare_block(position_, "raw")) return read_raw(*closing);
    const bool is_print = has(position_, "{{");
    const std::string_view closing = is_print ? "}}" : "%}";
    const int first_line = line_;
    emit(is_print ? Type::PrintBegin : Type::BlockBegin, source_.substr(position_, 2),
         after_opening(position_));
    for (open_brackets_ = 0;;) {
      advance_to(skip_spaces(source_, position_));
      require(position_ < source_.size(), "line {}: a tag is not closed", first_line);
      const auto end = match_closing(position_, closing);
      if (end && (open_brackets_ <= 0 || !is_print)) {
        return emit(is_print ? Type::PrintEnd : Type::BlockEnd, closing, *end);
      }
      read_lexeme();
    }
  }

  void skip_comment() {
    for (size_t at = after_opening(position_); at < source_.size(); ++at) {
      if (const auto end = match_closing(at, "#}")) return advance_to(*end);
    }
    fail("line {}: a comment is not closed", line_);
  }

  void read_raw(size_t closing) {
    // Unlike other blocks, `raw` keeps the line end after it.
    advance_to(has(closing, "%}") ? closing + 2 : match_closing(closing, "%}").value_or(closing));
    for (size_t tag = position_; (tag = source_.find("{%", tag)) != absent; tag += 2) {
      if (const auto end = match_bare_block(tag, "endraw")) {
        read_text(tag);
        return advance_to(match_closing(*end, "%}").value_or(*end));
      }
    }
    fail("line {}: 'raw' is not closed", line_);
  }

  void read_lexeme() {
    if (is_one_of(position_, decimal_digits)) return read_number();
    if (is_one_of(position_, "'\"")) return read_string();
    size_t end = position_;
    while (end < source_.size()) {
      const Character next = character_at(source_, end);
      if (next.code != '_' && !is_letter(next.code) && !is_digit(next.code)) break;
      end = next.end;
    }
    if (end > position_) return emit(Type::Name, source_.substr(position_, end - position_), end);
    for (const std::string_view symbol : {"//", "**", "==", "!=", "<=", ">="}) {
      if (has(position_, symbol)) return emit(Type::Symbol, symbol, position_ + 2);
    }
    if (!is_one_of(position_, "+-/*%~[](){}<>=.:|,")) {
      fail("line {}: unexpected character '{}'", line_,
           encode_character(character_at(source_, position_).code));
    }
    open_brackets_ += is_one_of(position_, "([{") ? 1 : is_one_of(position_, ")]}") ? -1 : 0;
    emit(Type::Symbol, source_.substr(position_, 1), position_ + 1);
  }

  size_t skip_digits(size_t at, std::string_view digits = decimal_digits) const {
    while (is_one_of(at, digits) || (is_one_of(at, "_") && is_one_of(at + 1, digits))) ++at;
    return at;
  }

  void read_number() {
    const bool has_base = has(position_, "0") && is_one_of(position_ + 1, "xXoObB");
    const size_t whole_end =
        has_base ? skip_digits(position_ + 2, "0123456789abcdefABCDEF") : skip_digits(position_);
    size_t end = whole_end;
    // After a dot it is an index, as in `rows.0.1`.
    if (!has_base && source_[position_ - 1] != '.') {
      if (has(end, ".") && is_one_of(end + 1, decimal_digits)) end = skip_digits(end + 1);
      const size_t exponent = end + (is_one_of(end + 1, "+-") ? 2 : 1);
      if (is_one_of(end, "eE") && is_one_of(exponent, decimal_digits)) end = skip_digits(exponent);
    }
    std::string text(source_.substr(position_, end - position_));
    std::erase(text, '_');
    emit(end == whole_end ? Type::Integer : Type::Float, text, end);
  }

  void read_string() {
    std::string text;
    size_t at = position_ + 1;
    while (at < source_.size() && source_[at] != source_[position_]) {
      if (source_[at] == '\\' && at + 1 < source_.size()) {
        at = read_escape(at + 1, text);
      } else {
        text += source_[at++];
      }
    }
    require(at < source_.size(), "line {}: a string is not closed", line_);
    emit(Type::String, text, at + 1);
  }

  /// Appends what the escape whose letter is at `at` stands for, and gives the offset after it.
  size_t read_escape(size_t at, std::string& text) const {
    const char letter = source_[at];
    const bool is_octal = letter >= '0' && letter <= '7';
    if (is_octal || is_one_of(at, "xuU")) {
      const size_t digits = is_octal ? 3 : letter == 'x' ? 2 : letter == 'u' ? 4 : 8;
      const std::string_view field = source_.substr(is_octal ? at : at + 1, digits);
      uint32_t code = 0;
      const char* end =
          std::from_chars(field.data(), field.data() + field.size(), code, is_octal ? 8 : 16).ptr;
      require(is_octal || static_cast<size_t>(end - field.data()) == digits,
              "line {}: \\{} needs {} hexadecimal digits", line_, letter, digits);
      text += encode_character(code);
      return end - source_.data();
    }
    if (const size_t known = std::string_view("\\'\"abfnrtv").find(letter); known != absent) {
      text += "\\'\"\a\b\f\n\r\t\v"[known];
    } else if (letter != '\n') {
      text += {'\\', letter};
    }
    return at + 1;
  }

  std::string_view source_;
  size_t position_ = 0;
  int line_ = 1;
  int open_brackets_ = 0;
  std::vector<Lexeme> lexemes_;
};

}  // namespace

std::vector<Lexeme> split_into_lexemes(std::string_view source) {
  return Lexer(normalize_line_ends(source)).run();
}

}  // namespace myna::jinja
