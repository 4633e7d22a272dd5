#include "text/jinja/parser.h"

#include <algorithm>

namespace myna::jinja {

Parser::Nested::Nested(Parser& parser) : parser_(parser) {
  require(++parser.nesting_ <= parser.max_nesting_, "line {}: nested deeper than the limit of {}",
          parser.peek().line, parser.max_nesting_);
}

const Lexeme& Parser::peek(size_t ahead) const {
  return lexemes_[std::min(position_ + ahead, lexemes_.size() - 1)];
}

bool Parser::at(std::string_view word, size_t ahead) const {
  const Lexeme& lexeme = peek(ahead);
  return (lexeme.type == Lexeme::Type::Name || lexeme.type == Lexeme::Type::Symbol) &&
         lexeme.text == word;
}

bool Parser::accept(std::string_view word) {
  if (!at(word)) return false;
  ++position_;
  return true;
}

void Parser::expect(std::string_view word) {
  if (!accept(word)) fail_expecting(fmt::format("'{}'", word));
}

Value Parser::expect_name() {
  if (peek().type != Lexeme::Type::Name) fail_expecting("a name");
  return Value::of_text(lexemes_[position_++].text);
}

void Parser::expect_block_end() {
  accept(":");
  if (peek().type != Lexeme::Type::BlockEnd) fail_expecting("'%}'");
  ++position_;
}

void Parser::fail_expecting(std::string_view what) const {
  const Lexeme& found = peek();
  if (found.type == Lexeme::Type::End)
    fail("line {}: expected {} before the end", found.line, what);
  fail("line {}: expected {}, not '{:.40}'", found.line, what, found.text);
}

Expression* Parser::node(Expression::Type type, Operands operands, Value value) {
  const int line = lexemes_[position_ > 0 ? position_ - 1 : 0].line;
  syntax_.expressions.push_back(
      {.type = type, .line = line, .value = std::move(value), .operands = std::move(operands)});
  return &syntax_.expressions.back();
}

const Expression* Parser::constant(Value value) {
  return node(Expression::Type::Constant, {}, std::move(value));
}

}  // namespace myna::jinja
