#include "base/python_json.h"

#include <nlohmann/json.hpp>

namespace myna {
namespace {

std::string with_json_numbers(std::string_view text) {
  std::string result;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (!in_string && text.substr(i).starts_with("Infinity")) {
      result += "1e308";
      i += std::string_view("Infinity").size() - 1;
    } else if (!in_string && text.substr(i).starts_with("NaN")) {
      result += "null";
      i += std::string_view("NaN").size() - 1;
    } else {
      result += text[i];
      if (text[i] == '"') in_string = !in_string;
      if (text[i] == '\\' && i + 1 < text.size()) result += text[++i];
    }
  }
  return result;
}

}  // namespace

Json parse_python_json(std::string_view text, std::string_view origin) {
  return parse_json(with_json_numbers(text), origin);
}

}  // namespace myna
