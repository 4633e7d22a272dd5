// Runs a syntax tree once. Statements and scopes are in execute.cpp, and expressions and calls in
// evaluate.cpp.
#pragma once

#include <ctime>

#include "text/jinja/loop.h"
#include "text/jinja/strings.h"
#include "text/jinja/syntax.h"

namespace myna::jinja {

class Interpreter {
 public:
  Interpreter(const Limits& limits, const Container& variables, std::time_t now)
      : budget_(limits), max_call_depth_(limits.macro_depth), variables_(variables), now_(now) {}

  MarkedText run(const Block& root);

  /// Of the node that ran last, which is the one at fault after an error.
  int line() const { return line_; }

 private:
  enum class Flow { Next, Break, Continue };

  /// The payload of Kind::Macro.
  struct Closure : Container {
    const Expression* macro = nullptr;
    ScopeHandle scope;
  };

  struct Scope {
    struct Variable {
      std::string_view name;
      Value value;
    };

    std::vector<Variable> variables;
    size_t parent;  ///< The outermost scope is its own parent.
    uint64_t serial;
  };

  /// Makes a new scope the innermost while it lives.
  class ScopeGuard {
   public:
    explicit ScopeGuard(Interpreter& interpreter);
    /// Inside a scope other than the innermost, as for a macro.
    ScopeGuard(Interpreter& interpreter, ScopeHandle parent);
    ~ScopeGuard() { scopes_.pop_back(); }

   private:
    std::vector<Scope>& scopes_;
  };

  ScopeHandle innermost_scope() const { return {scopes_.size() - 1, scopes_.back().serial}; }
  Value look_up(const Value& name);
  void define(std::string_view name, Value value);
  void assign(const Expression& target, const Value& value);

  Flow execute(const Block& block, TextBuilder& out);
  Flow execute(const Statement& statement, TextBuilder& out);
  Flow run_loop(const Statement& statement, const Value& iterable, int depth, TextBuilder& out);
  Value capture(const Block& block);

  Value evaluate(const Expression& expression);
  std::vector<Value> evaluate_operands(const Expression& expression);
  Value evaluate_operation(const Expression& expression);
  Value evaluate_dict(const Expression& expression);
  Value evaluate_comparison(const Expression& expression);
  Value make_closure(const Expression& macro);
  Value evaluate_call(const Expression& expression);
  void add_argument(Call& call, const Argument& argument);
  Value call_macro(const Closure& closure, Call& call);
  Value call_loop(const Loop& loop, const Call& call);
  Value take_argument(const Argument& parameter, size_t& position, Call& call);

  Budget budget_;  ///< First, so that it outlives the scopes.
  int max_call_depth_;
  const Container& variables_;
  std::time_t now_;
  std::vector<Scope> scopes_;
  uint64_t scopes_made_ = 0;
  int call_depth_ = 0;
  int line_ = 1;
};

}  // namespace myna::jinja
