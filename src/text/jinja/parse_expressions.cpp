// The grammar of expressions, from the loosest operator to the tightest.
#include <array>
#include <cctype>
#include <charconv>

#include "text/jinja/parser.h"

namespace myna::jinja {
namespace {

using Node = Expression::Type;

struct OperatorSpelling {
  std::string_view word;
  Operator operation;
  int precedence;
};

constexpr int comparison_precedence = 0;
constexpr int tightest_precedence = 4;

// Unlike Python's, Jinja's ** groups to the left.
constexpr auto operator_spellings = std::to_array<OperatorSpelling>({
    {"==", Operator::Equal, 0},
    {"!=", Operator::NotEqual, 0},
    {"<", Operator::Less, 0},
    {"<=", Operator::LessOrEqual, 0},
    {">", Operator::Greater, 0},
    {">=", Operator::GreaterOrEqual, 0},
    {"in", Operator::In, 0},
    {"+", Operator::Add, 1},
    {"-", Operator::Subtract, 1},
    {"~", Operator::Concatenate, 2},
    {"*", Operator::Multiply, 3},
    {"/", Operator::Divide, 3},
    {"//", Operator::FloorDivide, 3},
    {"%", Operator::Modulo, 3},
    {"**", Operator::Power, 4},
});

}  // namespace

const Expression* Parser::parse_tuple(Rule element) {
  Operands items{(this->*element)()};
  if (!at(",")) return items[0];
  while (accept(",") && !at(")") && !at("in") && !at("=") &&
         peek().type != Lexeme::Type::BlockEnd && peek().type != Lexeme::Type::PrintEnd) {
    items.push_back((this->*element)());
  }
  return node(Node::Tuple, std::move(items));
}

const Expression* Parser::parse_expression() {
  const Nested nested(*this);
  const Expression* result = parse_or();
  while (accept("if")) {
    const Expression* condition = parse_or();
    const Expression* otherwise = accept("else") ? parse_expression() : constant({});
    result = node(Node::Conditional, {condition, result, otherwise});
  }
  return result;
}

const Expression* Parser::parse_or() {
  const Expression* result = parse_and();
  while (accept("or")) result = node(Node::Or, {result, parse_and()});
  return result;
}

const Expression* Parser::parse_and() {
  const Expression* result = parse_not();
  while (accept("and")) result = node(Node::And, {result, parse_not()});
  return result;
}

const Expression* Parser::parse_not() {
  if (!accept("not")) return parse_comparison();
  const Nested nested(*this);
  return node(Node::Not, {parse_not()});
}

std::optional<Operator> Parser::accept_operator(int precedence) {
  if (precedence == comparison_precedence && at("not") && at("in", 1)) {
    position_ += 2;
    return Operator::NotIn;
  }
  for (const OperatorSpelling& spelling : operator_spellings) {
    if (spelling.precedence == precedence && accept(spelling.word)) return spelling.operation;
  }
  return std::nullopt;
}

const Expression* Parser::parse_comparison() {
  Operands operands{parse_binary(comparison_precedence + 1)};
  std::vector<Operator> operators;
  while (const auto operation = accept_operator(comparison_precedence)) {
    operators.push_back(*operation);
    operands.push_back(parse_binary(comparison_precedence + 1));
  }
  if (operators.empty()) return operands[0];
  Expression* result = node(Node::Comparison, std::move(operands));
  result->operators = std::move(operators);
  return result;
}

const Expression* Parser::parse_binary(int precedence) {
  if (precedence > tightest_precedence) return parse_filters_and_tests(parse_unary());
  const Expression* result = parse_binary(precedence + 1);
  while (const auto operation = accept_operator(precedence)) {
    Expression* binary = node(Node::Binary, {result, parse_binary(precedence + 1)});
    binary->operators = {*operation};
    result = binary;
  }
  return result;
}

const Expression* Parser::parse_unary() {
  const bool negative = accept("-");
  if (!negative && !accept("+")) return parse_postfix(parse_primary());
  const Nested nested(*this);
  return negative ? node(Node::Negate, {parse_unary()}) : parse_unary();
}

const Expression* Parser::parse_primary() {
  if (accept("true") || accept("True")) return constant(Value::of_bool(true));
  if (accept("false") || accept("False")) return constant(Value::of_bool(false));
  if (accept("none") || accept("None")) return constant(Value::none());
  if (accept("[")) return parse_collection(Node::List, "]");
  if (accept("{")) return parse_collection(Node::Dict, "}");
  if (accept("(")) {
    const Expression* inner = at(")") ? node(Node::Tuple) : parse_tuple(&Parser::parse_expression);
    expect(")");
    return inner;
  }
  switch (peek().type) {
    case Lexeme::Type::Name: return node(Node::Name, {}, expect_name());
    case Lexeme::Type::Integer:
    case Lexeme::Type::Float: return parse_number();
    case Lexeme::Type::String: {
      std::string text;
      while (peek().type == Lexeme::Type::String) text += lexemes_[position_++].text;
      return constant(Value::of_text(text));
    }
    default: fail_expecting("an expression");
  }
}

const Expression* Parser::parse_number() {
  const std::string& text = peek().text;
  const char* end = text.data() + text.size();
  Value value;
  std::from_chars_result parsed{};
  if (peek().type == Lexeme::Type::Float) {
    double number = 0;
    parsed = std::from_chars(text.data(), end, number);
    value = Value::of_float(number);
  } else {
    const int prefix = text.size() > 1 ? std::tolower(text[1]) : 0;
    const int base = prefix == 'x' ? 16 : prefix == 'o' ? 8 : prefix == 'b' ? 2 : 10;
    uint64_t number = 0;
    parsed = std::from_chars(text.data() + (base == 10 ? 0 : 2), end, number, base);
    value = Value::of_unsigned(number);
  }
  if (parsed.ec != std::errc() || parsed.ptr != end) fail_expecting("a number of 64 bits");
  ++position_;
  return constant(value);
}

const Expression* Parser::parse_collection(Node type, std::string_view closing) {
  Operands items;
  while (!accept(closing)) {
    items.push_back(parse_expression());
    if (type == Node::Dict) {
      expect(":");
      items.push_back(parse_expression());
    }
    if (!at(closing)) expect(",");
  }
  return node(type, std::move(items));
}

const Expression* Parser::parse_postfix(const Expression* subject) {
  for (;;) {
    if (accept(".")) {
      subject = peek().type == Lexeme::Type::Integer
                    ? node(Node::Item, {subject, parse_number()})
                    : node(Node::Attribute, {subject}, expect_name());
    } else if (accept("[")) {
      subject = parse_subscript(subject);
      expect("]");
    } else if (accept("(")) {
      Expression* call = node(Node::Call, {subject});
      call->arguments = parse_arguments();
      subject = call;
    } else {
      return subject;
    }
  }
}

const Expression* Parser::parse_subscript(const Expression* subject) {
  const auto parse_bound = [&] { return at(":") || at("]") ? constant({}) : parse_expression(); };
  const Expression* start = parse_bound();
  if (!accept(":")) return node(Node::Item, {subject, start});
  const Expression* stop = parse_bound();
  return node(Node::Slice, {subject, start, stop, accept(":") ? parse_bound() : constant({})});
}

const Expression* Parser::parse_filters_and_tests(const Expression* subject) {
  for (;;) {
    if (accept("|")) {
      subject = parse_filter(subject);
    } else if (accept("is")) {
      subject = accept("not") ? node(Node::Not, {parse_test(subject)}) : parse_test(subject);
    } else {
      return subject;
    }
  }
}

const Expression* Parser::parse_filter(const Expression* subject) {
  Expression* filter = node(Node::Filter, {subject}, expect_name());
  filter->builtin = find_filter(filter->value.bytes());
  if (accept("(")) filter->arguments = parse_arguments();
  return filter;
}

const Expression* Parser::parse_test(const Expression* subject) {
  Expression* test = node(Node::Filter, {subject}, expect_name());
  test->builtin = find_builtin(predicates(), test->value.bytes());
  const Lexeme::Type next = peek().type;
  const bool is_keyword = at("else") || at("or") || at("and") || at("if") || at("is");
  if (accept("(")) {
    test->arguments = parse_arguments();
  } else if ((next == Lexeme::Type::Name && !is_keyword) || next == Lexeme::Type::String ||
             next == Lexeme::Type::Integer || next == Lexeme::Type::Float || at("[") || at("{")) {
    test->arguments.push_back({.value = parse_postfix(parse_primary())});
  }
  return test;
}

std::vector<Argument> Parser::parse_arguments() {
  std::vector<Argument> arguments;
  while (!accept(")")) {
    Argument argument;
    if (accept("*")) {
      argument.form = Argument::Form::Spread;
    } else if (accept("**")) {
      argument.form = Argument::Form::SpreadNamed;
    } else if (at("=", 1)) {
      argument = {.form = Argument::Form::Named, .name = expect_name()};
      expect("=");
    }
    argument.value = parse_expression();
    arguments.push_back(std::move(argument));
    if (!at(")")) expect(",");
  }
  return arguments;
}

}  // namespace myna::jinja
