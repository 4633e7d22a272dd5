#include "text/reply/gbnf.h"

#include <fmt/core.h>

#include <algorithm>

namespace myna::reply {

// White space is bounded, so that a model that is fond of it still comes to an end.
Gbnf::Gbnf(const Tokenizer& tokenizer, std::span<const Token> marker_tokens)
    : source_("space ::= [ \\t\\n]{0,8}\n") {
  for (const Token token : marker_tokens) tokens_.emplace_back(tokenizer.piece(token), token);
  std::sort(tokens_.rbegin(), tokens_.rend());  // A name comes before its own prefixes.
}

std::string Gbnf::new_name() { return fmt::format("rule{}", names_++); }

void Gbnf::define(std::string_view name, std::string_view body) {
  source_ += fmt::format("{} ::= {}\n", name, body);
}

std::string Gbnf::rule(std::string_view body) {
  std::string name = new_name();
  define(name, body);
  return name;
}

std::string Gbnf::one_of(const std::vector<std::string>& alternatives) {
  std::string joined;
  for (const std::string& alternative : alternatives) {
    if (!alternative.empty()) joined += (joined.empty() ? "(" : " | ") + alternative;
  }
  return joined.empty() ? joined : joined + ")";
}

std::string Gbnf::text(std::string_view text) {
  std::string quoted = "\"";
  for (const char byte : text) {
    const bool is_plain = static_cast<unsigned char>(byte) >= 0x20 && byte != '"' && byte != '\\';
    quoted += is_plain ? std::string(1, byte) : fmt::format("\\x{:02X}", static_cast<int>(byte));
  }
  return quoted + '"';
}

std::string Gbnf::marker(std::string_view marker) const {
  for (size_t offset = 0; offset < marker.size(); ++offset) {
    for (const auto& [name, token] : tokens_) {
      if (!marker.substr(offset).starts_with(name)) continue;
      return fmt::format("{} <[{}]> {}", text(marker.substr(0, offset)), token,
                         this->marker(marker.substr(offset + name.size())));
    }
  }
  return text(marker);
}

std::string Gbnf::pattern(const Pattern& pattern, const Slots& slots) const {
  std::string sequence = "\"\"";
  for (size_t i = 0; i < pattern.size(); ++i) {
    const bool parts_words = i > 0 && i + 1 < pattern.size() &&
                             is_word_byte(pattern[i + 1].text[0]) && !pattern[i].text.empty();
    sequence += ' ';
    switch (pattern[i].kind) {
      case Piece::Kind::Literal: sequence += marker(pattern[i].text); break;
      case Piece::Kind::Space: sequence += parts_words ? text(pattern[i].text) : "space"; break;
      case Piece::Kind::Name: sequence += slots.name; break;
      case Piece::Kind::Key: sequence += slots.key; break;
      case Piece::Kind::Type: sequence += slots.type; break;
      case Piece::Kind::Number: sequence += "[0-9]{1,6}"; break;
      default: sequence += "[A-Za-z0-9]{9}"; break;
    }
  }
  return sequence;
}

std::string Gbnf::json(const Json& schema, const Tool& tool) {
  external_.schemas.push_back({.name = new_name(), .schema = &schema, .root = tool.schema});
  tools_by_rule_[external_.schemas.back().name] = &tool;
  return external_.schemas.back().name;
}

std::string Gbnf::bare_string(const Json& schema, const Tool& tool, std::string_view delimiter) {
  std::string name = json(schema, tool);
  external_.schemas.back().bare_until = delimiter;
  return name;
}

std::string Gbnf::text_without(std::string_view delimiter) {
  for (const ExternalRules::TextWithout& known : external_.texts) {
    if (known.delimiter == delimiter) return known.name;
  }
  external_.texts.push_back({new_name(), std::string(delimiter)});
  return external_.texts.back().name;
}

Grammar Gbnf::compile(const GrammarCompiler& compiler) const {
  return compiler.from_gbnf(source_, external_);
}

std::vector<std::string> Gbnf::unenforced(const Grammar& grammar) const {
  std::vector<std::string> keywords = grammar.unenforced();
  for (std::string& keyword : keywords) {
    const size_t place = keyword.find('#');
    const auto tool = tools_by_rule_.find(keyword.substr(0, place));
    if (tool != tools_by_rule_.end()) keyword.replace(0, place, tool->second->name + ": ");
  }
  return keywords;
}

}  // namespace myna::reply
