#include "server/json_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "server/field.h"
#include "text/utf8.h"

namespace myna::server {
namespace {

/// Python's clients split a stream into lines at these too, so they are escaped.
bool ends_line(uint32_t code) { return code == 0x85 || code == 0x2028 || code == 0x2029; }

}  // namespace

Value::Value(std::string_view string) : text_("\"") {
  for (size_t offset = 0; offset < string.size();) {
    const utf8::Character character = utf8::decode(string, offset);
    const auto code = static_cast<uint32_t>(character.code);
    offset += character.length;
    if (code == '"' || code == '\\') text_ += '\\';
    if (code == '\n') {
      text_ += "\\n";
    } else if (code < 0x20 || ends_line(code)) {
      text_ += fmt::format("\\u{:04x}", code);
    } else {
      utf8::append(text_, code);
    }
  }
  text_ += '"';
}

Value::Value(float number)
    : text_(std::isnan(number) ? "null"
                               : fmt::format("{}", std::clamp(number, -FLT_MAX, FLT_MAX))) {}

Value::Value(double number) : text_(std::isfinite(number) ? fmt::format("{}", number) : "null") {}

Value::Value(const Field& field) {
  const std::string json = field ? dump_json(field.json()) : "null";
  for (size_t offset = 0; offset < json.size();) {
    const utf8::Character character = utf8::decode(json, offset);
    if (ends_line(character.code)) {
      text_ += fmt::format("\\u{:04x}", static_cast<uint32_t>(character.code));
    } else {
      text_.append(json, offset, character.length);
    }
    offset += character.length;
  }
}

void Value::append(std::string_view element) {
  const char closer = text_.back();
  text_.pop_back();
  if (text_.size() > 1) text_ += ',';
  text_ += element;
  text_ += closer;
}

Object::Object(std::initializer_list<Member> members) : Object() {
  for (const Member& member : members) add(member.key, member.value);
}

Object& Object::add(std::string_view key, const Value& value) {
  append(Value(key).text() + ":" + value.text());
  return *this;
}

Object& Object::add_all(const Object& other) {
  if (!other.empty()) append(std::string_view(other.text_).substr(1, other.text_.size() - 2));
  return *this;
}

}  // namespace myna::server
