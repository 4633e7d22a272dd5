#include "base/calendar.h"

#include "base/error.h"

namespace myna {

std::string format_local_time(std::time_t time, const std::string& pattern) {
  constexpr size_t longest_result = 4096;
  std::tm parts{};
  require(localtime_r(&time, &parts) != nullptr, "the time {} is out of range", time);
  // strftime gives 0 both for an empty result and for one that does not fit; a space tells which.
  std::string text(longest_result, '\0');
  text.resize(std::strftime(text.data(), text.size(), (' ' + pattern).c_str(), &parts));
  require(!text.empty(), "a formatted time is longer than {} bytes", longest_result);
  return text.substr(1);
}

}  // namespace myna
