#include "engine/stop_strings.h"

#include <algorithm>
#include <utility>

namespace myna {

void StopStrings::Matcher::advance(char next) {
  while (matched > 0 && pattern[matched] != next) matched = fallback[matched];
  matched += pattern[matched] == next;
}

StopStrings::StopStrings(std::vector<std::string> strings) {
  for (std::string& text : strings) {
    if (text.empty()) continue;
    Matcher matcher{std::move(text), {0, 0}};
    for (const char next : std::string_view(matcher.pattern).substr(1)) {
      matcher.advance(next);
      matcher.fallback.push_back(matcher.matched);
    }
    matcher.matched = 0;
    matchers_.push_back(std::move(matcher));
  }
}

std::string StopStrings::push(std::string_view text) {
  const size_t first_new = held_.size();
  held_ += text;
  size_t safe = held_.size();
  size_t earliest_stop = held_.size();
  for (Matcher& matcher : matchers_) {
    const int length = static_cast<int>(matcher.pattern.size());
    size_t end = first_new;
    while (end < held_.size() && matcher.matched < length) matcher.advance(held_[end++]);
    const size_t start = end - matcher.matched;
    safe = std::min(safe, start);
    if (matcher.matched == length && start < earliest_stop) {
      earliest_stop = start;
      found_ = matcher.pattern;
    }
  }
  std::string ready = held_.substr(0, found_ ? earliest_stop : safe);
  held_.erase(0, found_ ? held_.size() : safe);
  return ready;
}

std::string StopStrings::finish() { return std::exchange(held_, {}); }

}  // namespace myna
