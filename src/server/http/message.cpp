#include "server/http/message.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace myna::http {
namespace {

std::string percent_decoded(std::string_view text) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    const char* digits = text.data() + i + 1;
    unsigned char byte = 0;
    if (text[i] == '%' && i + 2 < text.size() &&
        std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2) {
      result += static_cast<char>(byte);
      i += 2;
    } else {
      result += text[i];
    }
  }
  return result;
}

}  // namespace

void Request::set_target(std::string_view target) {
  const size_t mark = target.find('?');
  path = percent_decoded(target.substr(0, mark));
  query = mark == std::string_view::npos ? "" : target.substr(mark + 1);
}

std::optional<std::string_view> Request::header(std::string_view lower_case_name) const {
  for (const auto& [name, value] : headers) {
    if (name == lower_case_name) return value;
  }
  return std::nullopt;
}

std::optional<std::string> Request::parameter(std::string_view name) const {
  for (size_t begin = 0; begin < query.size();) {
    const size_t end = std::min(query.find('&', begin), query.size());
    const auto pair = std::string_view(query).substr(begin, end - begin);
    if (pair.substr(0, pair.find('=')) == name) {
      return percent_decoded(pair.substr(std::min(name.size() + 1, pair.size())));
    }
    begin = end + 1;
  }
  return std::nullopt;
}

std::string header_text(std::string_view text) {
  std::string result;
  for (const char c : text) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '%';
    result += is_plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return result;
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return result;
}

}  // namespace myna::http
