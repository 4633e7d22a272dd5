// Turns one value into JSON as it arrives. It may be written as JSON, as a Python literal, or with
// bare keys and a format's own quote.
#pragma once

#include <string>
#include <string_view>

namespace myna::reply {

enum class Progress { Waiting, Done, Broken };

/// Appends text to the inside of a JSON string.
void append_escaped(std::string& json, std::string_view text);

class LiteralReader {
 public:
  /// The quote must outlive it.
  explicit LiteralReader(std::string_view quote = {}) : own_quote_(quote) {}

  /// Takes what it can from the start of `text`. With `is_last`, no more text follows.
  Progress read(std::string_view& text, bool is_last, std::string& json);

 private:
  enum class Expected { Value, Key, Colon, Comma, Nothing };
  enum class Step { Took, Waits, Fails };

  Step read_in_string(std::string_view& text, std::string& json);
  Step read_punctuation(std::string_view& text, std::string& json);
  Step read_operand(std::string_view& text, bool is_last, std::string& json);
  void write(std::string_view token, std::string& json);
  void end_operand();

  std::string_view own_quote_;
  std::string_view open_quote_;  ///< Empty outside strings.
  Expected expected_ = Expected::Value;
  std::string closers_;  ///< Of the open objects and lists.
  std::string held_;     ///< White space, and a comma that may turn out to be trailing.
};

}  // namespace myna::reply
