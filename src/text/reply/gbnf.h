// Writes a GBNF grammar rule by rule. Every member gives an expression for use in further rules.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/grammar.h"
#include "text/reply/pattern.h"

namespace myna::reply {

/// Expressions for the slots of a pattern.
struct Slots {
  std::string name, key, type;
};

class Gbnf {
 public:
  /// `marker_tokens` are the special tokens that markers may hold.
  Gbnf(const Tokenizer& tokenizer, std::span<const Token> marker_tokens);

  std::string new_name();
  void define(std::string_view name, std::string_view body);
  std::string rule(std::string_view body);

  /// Empty if there are no alternatives, which then nothing matches.
  static std::string one_of(const std::vector<std::string>& alternatives);
  static std::string text(std::string_view text);
  std::string marker(std::string_view text) const;
  std::string pattern(const Pattern& pattern, const Slots& slots = {}) const;

  /// The schema is a part of the tool's, which must outlive this object.
  std::string json(const Json& schema, const Tool& tool);
  /// A string of the schema, with no quotes and without the delimiter.
  std::string bare_string(const Json& schema, const Tool& tool, std::string_view delimiter);
  std::string text_without(std::string_view delimiter);

  Grammar compile(const GrammarCompiler& compiler) const;
  /// Those of the compiled grammar, each after the name of its tool.
  std::vector<std::string> unenforced(const Grammar& grammar) const;

 private:
  std::vector<std::pair<std::string_view, Token>> tokens_;
  std::string source_;
  ExternalRules external_;
  std::map<std::string, const Tool*> tools_by_rule_;
  size_t names_ = 0;
};

}  // namespace myna::reply
