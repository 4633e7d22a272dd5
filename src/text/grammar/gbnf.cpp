#include "text/grammar/gbnf.h"

#include "text/grammar/characters.h"
#include "text/grammar/scanner.h"
#include "text/grammar/token_index.h"
#include "text/utf8.h"

namespace myna::grammar {
namespace {

constexpr std::string_view rule_name_bytes =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";

class GbnfCompiler {
 public:
  GbnfCompiler(Expressions& pool, std::string_view text, const TokenIndex& tokens,
               const GrammarLimits& limits)
      : pool_(pool), scanner_(text, "grammar"), tokens_(tokens), limits_(limits) {}

  GbnfGrammar compile(const NamedRules& given) {
    for (const auto& [name, language] : given) rules_[name] = {language, 0, true, true};
    scanner_.skip("\uFEFF");
    for (skip_space(); !scanner_.at_end(); skip_space()) read_rule();
    for (const auto& [name, rule] : rules_) {
      if (!rule.is_defined) reject_rule(name, "is not defined");
    }
    require(rules_.contains("root"), "grammar: there is no rule 'root'");
    if (const auto recursive = pool_.resolve_rules()) {
      for (const auto& [name, rule] : rules_) {
        if (rule.language != *recursive) continue;
        reject_rule(name, "can begin with itself (left recursion); write it as a repetition");
      }
    }
    result_.root = rules_["root"].language;
    if (!pool_.is_live(result_.root)) reject_rule("root", "matches no text");
    return std::move(result_);
  }

 private:
  struct Rule {
    Expr language = no_text;
    size_t offset = 0;  ///< Of its definition, or else of its first use.
    bool is_defined = false;
    bool is_given = false;
  };

  [[noreturn]] void reject_rule(std::string_view name, std::string_view fault) {
    scanner_.move_to(rules_[name].offset);
    scanner_.reject(fmt::format("the rule '{}' {}", name, fault));
  }

  void skip_space() {
    for (scanner_.take_while(" \t\r\n"); scanner_.sees("#"); scanner_.take_while(" \t\r\n")) {
      while (!scanner_.at_end() && !scanner_.sees_one_of("\r\n")) scanner_.take_character();
    }
  }

  /// A rule ends where the next begins, so it may span lines freely.
  bool sees_definition() {
    const size_t start = scanner_.offset();
    scanner_.take_while(rule_name_bytes);
    skip_space();
    const bool found = scanner_.sees("::=");
    scanner_.move_to(start);
    return found;
  }

  Rule& rule_named(std::string_view name) {
    const auto [entry, is_new] = rules_.try_emplace(name);
    if (is_new) {
      if (rules_.size() > limits_.rules) {
        scanner_.reject(
            fmt::format("there are more than {} rules (--max-grammar-rules)", limits_.rules));
      }
      entry->second = {pool_.new_rule(), scanner_.offset() - name.size()};
    }
    return entry->second;
  }

  void read_rule() {
    const size_t start = scanner_.offset();
    const std::string_view name = scanner_.take_while(rule_name_bytes);
    if (name.empty()) scanner_.reject("expected the name of a rule");
    Rule& rule = rule_named(name);
    rule.offset = start;
    // As in llama.cpp, the last of several definitions counts.
    if (rule.is_given) reject_rule(name, "is given from outside, and cannot be defined");
    rule.is_defined = true;
    skip_space();
    scanner_.expect("::=");
    pool_.define(rule.language, read_choice(0));
  }

  Expr read_choice(int depth) {
    if (depth > limits_.nesting) scanner_.reject("groups nest too deeply (--max-grammar-nesting)");
    std::vector<Expr> choices;
    do {
      std::vector<Expr> parts;
      skip_space();
      while (!scanner_.at_end() && !scanner_.sees_one_of("|)") && !sees_definition()) {
        pool_.check_deadline();
        parts.push_back(read_repeated(read_atom(depth)));
      }
      choices.push_back(pool_.sequence(parts));
    } while (scanner_.skip("|"));
    return pool_.choice(std::move(choices));
  }

  Expr read_atom(int depth) {
    if (scanner_.skip("\"")) return read_literal();
    if (scanner_.skip("[")) return spell(pool_, read_class(), Spelling::Utf8);
    if (scanner_.skip(".")) return spell(pool_, CharacterSet::all(), Spelling::Utf8);
    if (scanner_.sees_one_of("<!")) return read_token();
    if (scanner_.skip("(")) {
      const Expr group = read_choice(depth + 1);
      scanner_.expect(")");
      return group;
    }
    const std::string_view name = scanner_.take_while(rule_name_bytes);
    if (name.empty()) scanner_.reject("expected a string, a class, a token, a rule or a group");
    return rule_named(name).language;
  }

  Expr read_repeated(Expr part) {
    for (skip_space(); scanner_.sees_one_of("*+?{"); skip_space()) {
      part = pool_.repeat(part, read_counts());
    }
    return part;
  }

  Counts read_counts() {
    if (scanner_.skip("*")) return {};
    if (scanner_.skip("+")) return {1};
    if (scanner_.skip("?")) return {0, 1};
    const auto read_number = [&] {
      skip_space();
      const auto number = scanner_.take_number();
      skip_space();
      return number;
    };
    scanner_.expect("{");
    const auto min = read_number();
    const auto max = scanner_.skip(",") ? read_number() : min;
    if (!min && !max) scanner_.reject("expected a count");
    const Counts counts = {min.value_or(0), max.value_or(unbounded)};
    if (!counts.is_possible()) scanner_.reject("these counts are out of order");
    scanner_.expect("}");
    return counts;
  }

  char32_t read_character() {
    if (!scanner_.skip("\\")) return scanner_.take_character();
    if (scanner_.skip("x")) return scanner_.take_hex(2);
    if (scanner_.skip("u")) return scanner_.take_hex(4);
    if (scanner_.skip("U")) return scanner_.take_hex(8);
    if (scanner_.skip("n")) return '\n';
    if (scanner_.skip("r")) return '\r';
    if (scanner_.skip("t")) return '\t';
    if (!scanner_.sees_one_of("\\\"'[]-^/")) scanner_.reject("this escape is unknown");
    return scanner_.take_character();
  }

  Expr read_literal() {
    const size_t start = scanner_.offset() - 1;
    std::string text;
    while (!scanner_.skip("\"")) {
      if (scanner_.at_end()) {
        scanner_.move_to(start);
        scanner_.reject("this string is not closed");
      }
      utf8::append(text, read_character());
    }
    if (utf8::valid_length(text) < text.size()) scanner_.reject("a surrogate is not a character");
    return pool_.literal(text);
  }

  CharacterSet read_class() {
    const bool negated = scanner_.skip("^");
    std::vector<CharacterSet::Range> ranges;
    while (!scanner_.skip("]")) {
      if (scanner_.at_end()) scanner_.reject("expected ']'");
      const char32_t first = read_character();
      const char32_t last = !scanner_.sees("-]") && scanner_.skip("-") ? read_character() : first;
      if (last < first) scanner_.reject("this range is out of order");
      ranges.emplace_back(first, last);
    }
    CharacterSet set(std::move(ranges));
    return negated ? ~set : set;
  }

  Expr read_token() {
    const bool negated = scanner_.skip("!");
    const size_t start = scanner_.offset();
    scanner_.expect("<");
    std::optional<Token> token;
    if (scanner_.skip("[")) {
      const auto id = scanner_.take_number();
      scanner_.expect("]>");
      if (id && static_cast<Token>(*id) < tokens_.tokenizer().size()) token = *id;
    } else {
      token = tokens_.token_named(fmt::format("<{}>", scanner_.take_until(">")));
    }
    if (!token) {
      scanner_.move_to(start);
      scanner_.reject("the model has no such token");
    }
    result_.named_tokens.insert(*token);
    return pool_.token(named_token(*token), negated);
  }

  Expressions& pool_;
  Scanner scanner_;
  const TokenIndex& tokens_;
  const GrammarLimits& limits_;
  std::map<std::string_view, Rule> rules_;
  GbnfGrammar result_;
};

}  // namespace

GbnfGrammar compile_gbnf(Expressions& pool, std::string_view text, const NamedRules& given,
                         const TokenIndex& tokens, const GrammarLimits& limits) {
  return GbnfCompiler(pool, text, tokens, limits).compile(given);
}

}  // namespace myna::grammar
