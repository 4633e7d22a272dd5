// Builds the syntax tree by recursive descent. Expressions are in parse_expressions.cpp, and
// statements in parse_statements.cpp.
#pragma once

#include <initializer_list>
#include <optional>

#include "text/jinja/lexer.h"
#include "text/jinja/syntax.h"

namespace myna::jinja {

class Parser {
 public:
  Parser(std::vector<Lexeme> lexemes, Syntax& syntax, int max_nesting)
      : lexemes_(std::move(lexemes)), syntax_(syntax), max_nesting_(max_nesting) {}

  /// Fills the syntax. Errors begin with the line.
  void parse_template() { syntax_.root = parse_block({}); }

 private:
  using Words = std::initializer_list<std::string_view>;
  using Operands = std::vector<const Expression*>;
  using Rule = const Expression* (Parser::*)();

  /// Counts one level of nesting while it lives.
  class Nested {
   public:
    explicit Nested(Parser& parser);
    ~Nested() { --parser_.nesting_; }

   private:
    Parser& parser_;
  };

  const Lexeme& peek(size_t ahead = 0) const;
  /// Whether the lexeme is this name or symbol.
  bool at(std::string_view word, size_t ahead = 0) const;
  bool accept(std::string_view word);
  void expect(std::string_view word);
  Value expect_name();
  void expect_block_end();
  [[noreturn]] void fail_expecting(std::string_view what) const;

  Expression* node(Expression::Type type, Operands operands = {}, Value value = {});
  const Expression* constant(Value value);

  /// Several, separated by commas, make a tuple.
  const Expression* parse_tuple(Rule element);
  const Expression* parse_expression();
  const Expression* parse_or();
  const Expression* parse_and();
  const Expression* parse_not();
  const Expression* parse_comparison();
  std::optional<Operator> accept_operator(int precedence);
  const Expression* parse_binary(int precedence);
  const Expression* parse_unary();
  const Expression* parse_primary();
  const Expression* parse_number();
  const Expression* parse_collection(Expression::Type type, std::string_view closing);
  const Expression* parse_postfix(const Expression* subject);
  const Expression* parse_subscript(const Expression* subject);
  const Expression* parse_filters_and_tests(const Expression* subject);
  const Expression* parse_filter(const Expression* subject);
  const Expression* parse_test(const Expression* subject);
  /// From after the opening parenthesis.
  std::vector<Argument> parse_arguments();

  /// Stops before the name of a tag in `ends`, or at the end of the source if there is none.
  Block parse_block(Words ends);
  /// The rest of the opening tag, the block, and the name of the closing tag.
  Block parse_body(std::string_view end);
  /// A body that is not run in place, so that `break` cannot leave it.
  Block parse_detached_body(std::string_view end);
  void parse_statement(Statement& statement);
  void parse_if(Statement& statement);
  void parse_for(Statement& statement);
  void parse_set(Statement& statement);
  void parse_with(Statement& statement);
  void parse_call_block(Statement& statement);
  const Expression* parse_target();
  const Expression* parse_capture(std::string_view end, bool starts_with_filter);
  Expression* parse_macro_head(Value name);
  void parse_macro_body(Expression& macro, std::string_view end);

  std::vector<Lexeme> lexemes_;
  size_t position_ = 0;
  Syntax& syntax_;
  int max_nesting_;
  int nesting_ = 0;
  bool in_loop_ = false;
};

}  // namespace myna::jinja
