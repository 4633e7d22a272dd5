// Statements and variables. Loops, macros and captures have a scope of their own; `if` has none.
#include "text/jinja/access.h"
#include "text/jinja/interpreter.h"
#include "text/jinja/printing.h"

namespace myna::jinja {

MarkedText Interpreter::run(const Block& root) {
  scopes_.push_back({.parent = 0, .serial = 0});
  TextBuilder out(budget_);
  execute(root, out);
  return std::move(out.finish().as<String>().content);
}

Interpreter::ScopeGuard::ScopeGuard(Interpreter& interpreter)
    : ScopeGuard(interpreter, interpreter.innermost_scope()) {}

Interpreter::ScopeGuard::ScopeGuard(Interpreter& interpreter, ScopeHandle parent)
    : scopes_(interpreter.scopes_) {
  require(parent.index < scopes_.size() && scopes_[parent.index].serial == parent.serial,
          "a macro or loop is used after the end of the block that made it");
  scopes_.push_back({.parent = parent.index, .serial = ++interpreter.scopes_made_});
}

Value Interpreter::look_up(const Value& name) {
  const std::string_view wanted = name.bytes();
  for (size_t index = scopes_.size() - 1;; index = scopes_[index].parent) {
    for (const Scope::Variable& variable : scopes_[index].variables) {
      if (variable.name == wanted) return variable.value;
    }
    if (index == 0) break;
  }
  const Value* given = variables_.find(wanted);
  return given != nullptr ? *given : global_function(budget_, name, now_);
}

void Interpreter::define(std::string_view name, Value value) {
  for (Scope::Variable& variable : scopes_.back().variables) {
    if (variable.name != name) continue;
    variable.value = std::move(value);
    return;
  }
  scopes_.back().variables.push_back({name, std::move(value)});
}

void Interpreter::assign(const Expression& target, const Value& value) {
  if (target.type == Expression::Type::Name) return define(target.value.bytes(), value);
  if (target.type == Expression::Type::Attribute) {
    const Value owner = evaluate(*target.operands[0]);
    if (!owner.is(Kind::Namespace)) owner.fail_expecting("a namespace to set an attribute of");
    Container& attributes = owner.change(budget_);
    attributes.set(target.value, value);
    return attributes.charge_items(budget_);
  }
  const std::vector<Value> parts = elements(budget_, value);
  require(parts.size() == target.operands.size(), "cannot unpack {} values into {} names",
          parts.size(), target.operands.size());
  for (size_t i = 0; i < parts.size(); ++i) assign(*target.operands[i], parts[i]);
}

Interpreter::Flow Interpreter::execute(const Block& block, TextBuilder& out) {
  for (const Statement* statement : block) {
    if (const Flow flow = execute(*statement, out); flow != Flow::Next) return flow;
  }
  return Flow::Next;
}

Interpreter::Flow Interpreter::execute(const Statement& statement, TextBuilder& out) {
  using Type = Statement::Type;
  if (statement.type == Type::Break) return Flow::Break;
  if (statement.type == Type::Continue) return Flow::Continue;
  if (statement.type == Type::If) {
    const bool holds = evaluate(*statement.condition).is_true();
    return execute(holds ? statement.body : statement.otherwise, out);
  }
  const Value value = evaluate(*statement.value);
  line_ = statement.line;
  switch (statement.type) {
    case Type::Print: print(out, value); break;
    case Type::Set: assign(*statement.target, value); break;
    case Type::For: return run_loop(statement, value, 0, out);
    case Type::With: {
      const ScopeGuard scope(*this);
      assign(*statement.target, value);
      return execute(statement.body, out);
    }
    default: break;
  }
  return Flow::Next;
}

Interpreter::Flow Interpreter::run_loop(const Statement& statement, const Value& iterable,
                                        int depth, TextBuilder& out) {
  const ScopeHandle outer = innermost_scope();
  Loop::Condition accepts;
  if (statement.condition != nullptr) {
    accepts = [this, outer, &statement](const Value& item) {
      const ScopeGuard scope(*this, outer);
      assign(*statement.target, item);
      return evaluate(*statement.condition).is_true();
    };
  }
  const auto loop = std::make_shared<Loop>(budget_, iterable, std::move(accepts));
  loop->depth = depth;
  loop->statement = &statement;
  loop->scope = outer;
  // As in Jinja, `else` runs unless some pass reached the end of the body.
  bool completed_a_pass = false;
  for (; loop->reaches(budget_, loop->index); ++loop->index) {
    budget_.step();
    const ScopeGuard scope(*this);
    define("loop", {Kind::Loop, loop});
    assign(*statement.target, loop->item(loop->index));
    const Flow flow = execute(statement.body, out);
    if (flow == Flow::Break) break;
    completed_a_pass |= flow == Flow::Next;
  }
  if (completed_a_pass) return Flow::Next;
  const ScopeGuard scope(*this);
  return execute(statement.otherwise, out);
}

Value Interpreter::capture(const Block& block) {
  const ScopeGuard scope(*this);
  TextBuilder out(budget_);
  execute(block, out);
  return out.finish();
}

}  // namespace myna::jinja
