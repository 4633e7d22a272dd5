// The second stage: cuts normalized text into the words that the model encodes one by one.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "text/tokenizer/json_node.h"
#include "text/tokenizer/pattern.h"

namespace myna::tokenizing {

struct Words {
  std::string text;
  std::vector<Range> ranges;  ///< Ascending, and none is empty.
  bool starts_input = false;  ///< Offset 0 is the start of the whole input.

  std::string_view operator[](Range range) const {
    return std::string_view(text).substr(range.begin, range.end - range.begin);
  }
};

class PreTokenizer {
 public:
  /// What becomes of the matches of a pattern.
  enum class Behavior { Isolated, Removed, MergedWithPrevious, MergedWithNext, Contiguous };

  explicit PreTokenizer(std::span<const JsonNode> steps);

  Words apply(std::string_view text, bool starts_input) const;

  /// Where the steps do nothing but isolate matches and then write bytes as letters: the patterns.
  /// Two spellings of the same steps give the same list.
  std::optional<std::vector<std::string>> byte_level_patterns() const;

 private:
  void add(const JsonNode& step);
  void add_split(const std::string& expression, Behavior behavior, bool invert = false);
  void add_byte_level(const JsonNode& step);
  void add_metaspace(const JsonNode& step);

  std::vector<std::function<void(Words&)>> steps_;
  std::vector<std::string> isolating_patterns_;
  bool ends_with_byte_letters_ = false;
};

/// The "prepend_scheme" of a Metaspace step, which old files spell as a flag.
std::string prepend_scheme(const JsonNode& metaspace);

}  // namespace myna::tokenizing
