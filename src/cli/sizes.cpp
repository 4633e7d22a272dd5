#include "cli/sizes.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "cli/command_line.h"

namespace myna {
namespace {

uint64_t parse_bytes(const std::string& text, double kilo, const char* bare_unit,
                     const char* examples) {
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  std::string unit = digits < text.size() ? text.substr(digits) : bare_unit;
  for (char& letter : unit) letter = static_cast<char>(std::toupper(letter & 0xff));
  if (unit.ends_with('B')) unit.pop_back();
  const bool is_binary = unit.size() == 2 && unit[1] == 'I';
  const size_t power = unit.empty() ? 0 : std::string_view("KMGT").find(unit[0]) + 1;
  require(digits > 0 && (unit.empty() || power > 0) && (unit.size() < 2 || is_binary),
          "expected a size such as {}, not \"{}\"", examples, text);
  const double bytes =
      parse_as<double>(text.substr(0, digits)) * std::pow(is_binary ? 1024 : kilo, power);
  require(bytes >= 1 && bytes < 0x1p62, "{} is not a possible size", text);
  return std::llround(bytes);
}

}  // namespace

uint64_t parse_memory_size(const std::string& text) {
  return parse_bytes(text, 1024, "M", "600M or 8G");
}

uint64_t parse_file_size(const std::string& text) {
  return parse_bytes(text, 1000, "", "4.5G or 800MiB");
}

}  // namespace myna
