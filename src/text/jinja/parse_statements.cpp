// The grammar of tags. Each rule starts after its tag's name and stops before the last `%}`.
#include <algorithm>
#include <utility>

#include "text/jinja/parser.h"

namespace myna::jinja {

Block Parser::parse_block(Words ends) {
  const Nested nested(*this);
  Block block;
  while (peek().type != Lexeme::Type::End) {
    const Lexeme& opening = lexemes_[position_++];
    const bool is_tag = opening.type == Lexeme::Type::BlockBegin;
    if (is_tag && std::any_of(ends.begin(), ends.end(), [&](auto end) { return at(end); })) {
      return block;
    }
    Statement& statement = syntax_.statements.emplace_back();
    statement.line = opening.line;
    block.push_back(&statement);
    if (is_tag) {
      parse_statement(statement);
      expect_block_end();
    } else if (opening.type == Lexeme::Type::PrintBegin) {
      statement.value = parse_tuple(&Parser::parse_expression);
      if (peek().type != Lexeme::Type::PrintEnd) fail_expecting("'}}'");
      ++position_;
    } else {
      statement.value = constant(Value::of_text(opening.text));
    }
  }
  if (!std::empty(ends)) fail_expecting(fmt::format("'{}'", *std::rbegin(ends)));
  return block;
}

Block Parser::parse_body(std::string_view end) {
  expect_block_end();
  Block body = parse_block({end});
  expect(end);
  return body;
}

Block Parser::parse_detached_body(std::string_view end) {
  const bool was_in_loop = std::exchange(in_loop_, false);
  Block body = parse_body(end);
  in_loop_ = was_in_loop;
  return body;
}

void Parser::parse_statement(Statement& statement) {
  const Value name = expect_name();
  const std::string_view tag = name.bytes();
  if (tag == "if") return parse_if(statement);
  if (tag == "for") return parse_for(statement);
  if (tag == "set") return parse_set(statement);
  if (tag == "with") return parse_with(statement);
  if (tag == "call") return parse_call_block(statement);
  if (tag == "macro") {
    statement.type = Statement::Type::Set;
    statement.target = node(Expression::Type::Name, {}, expect_name());
    Expression* macro = parse_macro_head(statement.target->value);
    parse_macro_body(*macro, "endmacro");
    statement.value = macro;
  } else if (tag == "filter") {
    statement.value = parse_capture("endfilter", true);
  } else if (tag == "generation") {
    // Transformers uses it to mask training data; it does not change the text.
    statement.type = Statement::Type::With;
    statement.target = statement.value = node(Expression::Type::Tuple);
    statement.body = parse_body("endgeneration");
  } else if (tag == "print" || tag == "do") {
    statement.type = tag == "do" ? Statement::Type::Do : Statement::Type::Print;
    statement.value = parse_tuple(&Parser::parse_expression);
  } else if (tag == "break" || tag == "continue") {
    require(in_loop_, "line {}: '{}' is outside a loop", statement.line, tag);
    statement.type = tag == "break" ? Statement::Type::Break : Statement::Type::Continue;
  } else {
    fail("line {}: unexpected tag '{:.40}'", statement.line, tag);
  }
}

void Parser::parse_if(Statement& statement) {
  Statement* branch = &statement;
  for (;;) {
    branch->type = Statement::Type::If;
    branch->condition = parse_tuple(&Parser::parse_expression);
    expect_block_end();
    branch->body = parse_block({"elif", "else", "endif"});
    if (!accept("elif")) break;
    Statement& next = syntax_.statements.emplace_back();
    next.line = peek().line;
    branch->otherwise = {&next};
    branch = &next;
  }
  if (accept("else")) {
    branch->otherwise = parse_body("endif");
  } else {
    expect("endif");
  }
}

void Parser::parse_for(Statement& statement) {
  statement.type = Statement::Type::For;
  statement.target = parse_tuple(&Parser::parse_target);
  expect("in");
  statement.value = parse_tuple(&Parser::parse_or);
  if (accept("if")) statement.condition = parse_expression();
  statement.recursive = accept("recursive");
  expect_block_end();
  const bool was_in_loop = std::exchange(in_loop_, true);
  statement.body = parse_block({"else", "endfor"});
  in_loop_ = was_in_loop;
  if (accept("else")) {
    statement.otherwise = parse_body("endfor");
  } else {
    expect("endfor");
  }
}

void Parser::parse_set(Statement& statement) {
  statement.type = Statement::Type::Set;
  statement.target = parse_tuple(&Parser::parse_target);
  statement.value =
      accept("=") ? parse_tuple(&Parser::parse_expression) : parse_capture("endset", false);
}

void Parser::parse_with(Statement& statement) {
  Operands targets;
  Operands values;
  while (peek().type != Lexeme::Type::BlockEnd) {
    if (!targets.empty()) expect(",");
    targets.push_back(parse_target());
    expect("=");
    values.push_back(parse_expression());
  }
  statement.type = Statement::Type::With;
  statement.target = node(Expression::Type::Tuple, std::move(targets));
  statement.value = node(Expression::Type::Tuple, std::move(values));
  statement.body = parse_body("endwith");
}

void Parser::parse_call_block(Statement& statement) {
  Expression* caller = parse_macro_head(Value::of_text("caller"));
  const Expression* plain = parse_expression();
  require(plain->type == Expression::Type::Call, "line {}: 'call' needs a call", statement.line);
  Expression* call = node(Expression::Type::Call, plain->operands);
  call->arguments = plain->arguments;
  call->arguments.push_back({Argument::Form::Named, caller->value, caller});
  parse_macro_body(*caller, "endcall");
  statement.value = call;
}

const Expression* Parser::parse_target() {
  if (accept("(")) {
    const Nested nested(*this);
    const Expression* inner = parse_tuple(&Parser::parse_target);
    expect(")");
    return inner;
  }
  const Expression* name = node(Expression::Type::Name, {}, expect_name());
  return accept(".") ? node(Expression::Type::Attribute, {name}, expect_name()) : name;
}

const Expression* Parser::parse_capture(std::string_view end, bool starts_with_filter) {
  Expression* capture = node(Expression::Type::Capture);
  const Expression* result = starts_with_filter ? parse_filter(capture) : capture;
  while (accept("|")) result = parse_filter(result);
  capture->body = parse_detached_body(end);
  return result;
}

Expression* Parser::parse_macro_head(Value name) {
  Expression* macro = node(Expression::Type::Macro, {}, std::move(name));
  if (!accept("(")) return macro;
  while (!accept(")")) {
    Argument parameter{.name = expect_name()};
    if (accept("=")) parameter.value = parse_expression();
    macro->arguments.push_back(std::move(parameter));
    if (!at(")")) expect(",");
  }
  return macro;
}

void Parser::parse_macro_body(Expression& macro, std::string_view end) {
  const auto first = static_cast<ptrdiff_t>(syntax_.expressions.size());
  macro.body = parse_detached_body(end);
  // A macro takes extra arguments only if its body mentions the variable that receives them.
  const auto add_if_mentioned = [&](std::string_view name, Argument::Form form) {
    const auto mentions = [&](const Expression& expression) {
      return expression.type == Expression::Type::Name && expression.value.bytes() == name;
    };
    const auto declares = [&](const Argument& parameter) { return parameter.name.bytes() == name; };
    if (std::any_of(syntax_.expressions.begin() + first, syntax_.expressions.end(), mentions) &&
        std::none_of(macro.arguments.begin(), macro.arguments.end(), declares)) {
      macro.arguments.push_back({.form = form, .name = Value::of_text(name)});
    }
  };
  add_if_mentioned("caller", Argument::Form::Named);
  add_if_mentioned("varargs", Argument::Form::Spread);
  add_if_mentioned("kwargs", Argument::Form::SpreadNamed);
}

}  // namespace myna::jinja
