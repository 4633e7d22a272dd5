// Reads replies for tests and the fuzzer.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "text/reply/reader.h"

namespace myna::testing {

inline constexpr std::string_view tide_tools = R"([
  {"type": "function", "function": {"name": "tide", "description": "Tides.", "parameters": {
    "type": "object", "required": ["port"], "properties": {
      "port": {"type": "string", "description": "Port"},
      "days": {"type": "integer", "description": "Days", "minimum": 1, "maximum": 7}}}}},
  {"type": "function", "function": {"name": "tide.plan", "description": "Plans.", "parameters": {
    "type": "object", "properties": {
      "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
      "night": {"type": "boolean", "description": "By night"},
      "stops": {"type": "array", "description": "Stops", "items": {"type": "string"}},
      "crew": {"type": "object", "description": "Crew"}}}}},
  {"type": "function", "function": {"name": "now"}}])";

/// Joins deltas into parts, and shows them as "[think ...][text ...][NAME ...]".
class ShownParts {
 public:
  void add(const std::vector<ReplyDelta>& deltas) {
    for (const ReplyDelta& delta : deltas) {
      if (delta.opens_part) parts.push_back({.kind = delta.kind, .name = delta.name});
      parts.at(parts.size() - 1).text += delta.text;
    }
  }

  std::string shown() const {
    std::string text;
    for (const ReplyDelta& part : parts) {
      const char* kind = part.kind == ReplyDelta::Kind::Text ? "text" : "think";
      text += "[" + (part.name.empty() ? kind : part.name) + " " + part.text + "]";
    }
    return text;
  }

  std::vector<ReplyDelta> parts;
};

/// `next_length` gives the length of each piece in turn.
template <class Lengths>
ShownParts read_in_pieces(const reply::ReadingRules& rules, std::string_view text,
                          Lengths next_length) {
  reply::Reader reader(rules);
  ShownParts parts;
  while (!text.empty()) {
    const size_t length = std::min<size_t>(next_length(), text.size());
    reader.push(text.substr(0, length));
    parts.add(reader.take_deltas());
    text.remove_prefix(length);
  }
  reader.push("", true);
  parts.add(reader.take_deltas());
  return parts;
}

inline ShownParts read_whole(const reply::ReadingRules& rules, std::string_view text) {
  return read_in_pieces(rules, text, [&] { return text.size(); });
}

}  // namespace myna::testing
