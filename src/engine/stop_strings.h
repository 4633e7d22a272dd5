// Finds stop strings in text that arrives in pieces.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace myna {

/// Takes time in proportion to the text and the number of strings, whatever they hold.
class StopStrings {
 public:
  /// Empty strings are ignored.
  explicit StopStrings(std::vector<std::string> strings);

  /// The text that can no longer be part of a stop string. Once one is complete, that is the text
  /// before it, and no more may be pushed.
  std::string push(std::string_view text);
  /// What was still held back.
  std::string finish();

  const std::optional<std::string>& found() const { return found_; }

 private:
  /// Knuth, Morris and Pratt's matcher.
  struct Matcher {
    std::string pattern;
    std::vector<int> fallback;  ///< For each length matched, the longest shorter match.
    int matched = 0;

    void advance(char next);
  };

  std::vector<Matcher> matchers_;
  std::string held_;
  std::optional<std::string> found_;
};

}  // namespace myna
