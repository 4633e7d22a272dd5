// A parsed template. Block forms are reduced to a few nodes: `macro` is a `set` of a Macro
// expression, `call` passes one as `caller`, and block `set` and `filter` use a Capture.
#pragma once

#include <deque>
#include <string_view>
#include <vector>

#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"

namespace myna::jinja {

struct Expression;
struct Statement;
using Block = std::vector<const Statement*>;

/// In a call, an argument. In a macro, a parameter, whose value is its default or null.
struct Argument {
  enum class Form { Positional, Named, Spread, SpreadNamed };

  Form form = Form::Positional;
  Value name;
  const Expression* value = nullptr;
};

struct Expression {
  enum class Type {
    Constant,     ///< value
    Name,         ///< value
    List,         ///< operands
    Tuple,        ///< operands
    Dict,         ///< operands: key, value, key, value...
    Attribute,    ///< operands[0].value
    Item,         ///< operands[0][operands[1]]
    Slice,        ///< operands: object, start, stop, step
    Call,         ///< operands[0](arguments)
    Filter,       ///< operands[0] | value(arguments); tests too. `builtin` is null if unknown.
    Not,          ///< operands[0]
    Negate,       ///< operands[0]
    And,          ///< operands[0], operands[1]
    Or,           ///< operands[0], operands[1]
    Binary,       ///< operands[0] operators[0] operands[1]
    Comparison,   ///< operands with operators between them, as in a < b < c
    Conditional,  ///< operands: condition, if true, if false
    Capture,      ///< the output of body
    Macro,        ///< named value, with arguments and body
  };

  Type type = Type::Constant;
  int line = 0;
  Value value;
  std::vector<const Expression*> operands;
  std::vector<Operator> operators;
  std::vector<Argument> arguments;
  Builtin builtin = nullptr;
  Block body;
};

struct Statement {
  enum class Type {
    Print,  ///< value
    Do,     ///< value
    Set,    ///< target = value
    With,   ///< body, in a scope where target = value
    If,     ///< condition, body, otherwise
    For,    ///< target in value, optional condition, body, otherwise
    Break,
    Continue,
  };

  Type type = Type::Print;
  int line = 0;
  const Expression* target = nullptr;
  const Expression* value = nullptr;
  const Expression* condition = nullptr;
  Block body;
  Block otherwise;
  bool recursive = false;
};

/// Owns the nodes side by side, so that freeing a long chain of them does not recurse.
struct Syntax {
  std::deque<Expression> expressions;
  std::deque<Statement> statements;
  Block root;
};

}  // namespace myna::jinja
