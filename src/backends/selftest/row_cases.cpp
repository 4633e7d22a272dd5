// Cases for the primitives and composites that work within a row.
#include "backends/selftest/cases.h"
#include "base/error.h"

namespace myna::selftest {
namespace {

using enum Function;

Values float_function(CaseBuilder& g, Function function) {
  const bool positive = function == Sqrt || function == Log || function == Power;
  const bool discrete = function >= FloorDivide && function <= Equal;
  Values operands;
  for (int i = 0; i < operand_count(function); ++i) {
    ValueId x = g.rows({3, 37}, function == Power ? 1 : 4);
    if (positive && i == 0) x = g.apply(Abs, {x});
    // Halves are exact, so that ties occur and no quotient is rounded across an integer.
    if (discrete) x = g.apply(Add, {g.apply(Floor, {x}), g.real(0.5F)});
    if (function == Select && i == 0) x = g.apply(Less, {x, g.real(0)});
    operands.push_back(x);
  }
  return {g.apply(function, operands)};
}

Values integer_function(CaseBuilder& g, Function function) {
  constexpr int64_t large = int64_t{1} << 62;
  Values results;
  for (const int64_t first_range : {large, int64_t{3}}) {
    Values operands = {g.integer_rows({19}, -first_range, first_range)};
    for (int i = 1; i < operand_count(function); ++i)
      operands.push_back(g.integer_rows({19}, -3, 66));
    // The remainder shows low bits that a float would lose.
    const ValueId low_bits = g.apply(Modulo, {g.apply(function, operands), g.integer(1009)});
    // Errors are relative, so a comparison that never holds must not give all zeros.
    results.push_back(g.apply(ToFloat, {g.apply(Add, {low_bits, g.integer(1)})}));
  }
  return results;
}

Values broadcasting(CaseBuilder& g) {
  const ValueId x = g.rows({3, 5, 7});
  const ValueId wide = g.rows({2, 700});
  const ValueId angle = g.apply(Multiply, {g.positions(), g.random({6}, 0.05F)});
  const ValueId folded = g.softmax(g.apply(Exp, {g.random({7})}));
  return {g.apply(Add, {g.apply(Multiply, {x, g.rows({3, 1, 7})}), g.rows({5, 1})}),
          g.apply(Subtract, {g.rows({1}), g.apply(Multiply, {x, folded})}),
          g.apply(Multiply, {wide, g.apply(Sigmoid, {g.rows({2, 1})})}), g.apply(Cos, {angle}),
          g.apply(ToFloat, {g.apply(ToInteger, {g.apply(Multiply, {x, g.real(4)})})})};
}

Values long_expression(CaseBuilder& g) {
  ValueId x = g.rows({33});
  for (int i = 0; i < 30; ++i)
    x = g.apply(Add,
                {g.apply(Multiply, {g.apply(Tanh, {x}), g.real(0.5F + i / 64.F)}), g.rows({33})});
  return {x};
}

Values views(CaseBuilder& g) {
  const ValueId x = g.rows({4, 6, 10});
  const ValueId numbers = g.integer_rows({3, 4}, -9, 9);
  return {
      g.slice(x, 0, 1, 2),
      g.slice(x, 1, 2, 3),
      g.slice(x, 2, 9, 4, -2),
      g.transpose(x, 0, 2),
      g.broadcast(g.slice(x, 1, 5, 1), {2, 4, 3, 10}),
      g.apply(Negate, {g.slice(g.slice(g.reshape(x, {-1}), 0, 7, 100), 0, 3, 50)}),
      g.concat({x, g.rows({4, 1, 10}), g.random({4, 2, 10})}, 1),
      g.apply(ToFloat, {g.concat({g.transpose(numbers, 0, 1), g.reshape(numbers, {4, 3})}, -1)})};
}

Values indexing(CaseBuilder& g) {
  const ValueId x = g.rows({3, 41});
  const ValueId indices = g.integer_rows({3, 9}, -2, 43);
  const ValueId tied = g.apply(Floor, {x});
  return {g.gather(x, indices),
          g.gather(g.random({41}), g.integer_rows({5}, 0, 40)),
          g.apply(ToFloat, {g.gather(g.integer_rows({3, 41}, -99, 99), indices)}),
          g.scatter(x, indices, g.rows({3, 9})),
          g.apply(ToFloat, {g.top_k(tied, 8)}),
          g.apply(ToFloat, {g.top_k(g.rows({300}), 1)}),
          g.apply(ToFloat, {g.top_k(x, 41)}),
          g.lookup(g.random({11, 13}), g.integer_rows({4}, -1, 12))};
}

Values reductions(CaseBuilder& g) {
  const ValueId x = g.rows({5, 77});
  return {g.reduce(op::Reduce::Kind::Sum, x),
          g.reduce(op::Reduce::Kind::Max, x),
          g.reduce(op::Reduce::Kind::Max, g.rows({3}, 1, -9)),
          g.product(g.rows({2, 3, 19}), g.rows({2, 5, 19})),
          g.product(g.random({4, 77}), x),
          g.softmax(g.rows({3, 131}, 5)),
          g.softmax(g.rows({2}))};
}

Values row_sets(CaseBuilder& g) {
  const ValueId x = g.apply(Tanh, {g.rows({21})});
  return {g.select_outputs(g.apply(Multiply, {g.norm(x, {1e-5F}), g.positions()})), g.pool_spans(x),
          x};
}

Values norms(CaseBuilder& g, int64_t size) {
  const ValueId x = g.rows({3, size}, 2, 1);
  return {g.norm(x, {1e-5F}), g.norm(x, {0.1F}, g.random({size})),
          g.norm(x, {1e-6F}, g.random({3, size})),
          g.norm(x, {1e-5F, true}, g.random({size}), g.random({size}))};
}

Values ropes(CaseBuilder& g, op::Rope::Pairs pairs) {
  const auto turned = [&](int64_t size, int64_t count, int offset) {
    return g.rope(g.rows({3, size}), g.rows({count}), g.rows({count}), {pairs, offset});
  };
  return {turned(128, 64, 0), turned(80, 10, 0), turned(50, 7, 36)};
}

}  // namespace

void add_row_cases(std::vector<Case>& cases) {
  const auto add = [&](std::string name, auto build) {
    cases.push_back({std::move(name), Precision::Single, build});
  };
  for (auto id = static_cast<int>(Negate); id <= static_cast<int>(Select); ++id) {
    const auto function = static_cast<Function>(id);
    if (function == ToFloat || function == ToInteger) continue;
    if (function < And || function == Select) {
      add(fmt::format("map {}", function_name(function)),
          [=](CaseBuilder& g) { return float_function(g, function); });
    }
    if (function <= Abs || (function >= Add && function != Divide && function != Power)) {
      add(fmt::format("map integer {}", function_name(function)),
          [=](CaseBuilder& g) { return integer_function(g, function); });
    }
  }
  add("map broadcasting", broadcasting);
  add("map long expression", long_expression);
  add("view and concat", views);
  add("gather, scatter, top_k and lookup", indexing);
  add("reduce, product and softmax", reductions);
  add("select_outputs and pool_spans", row_sets);
  for (const int size : {7, 128, 1031})
    add(fmt::format("norm {}", size), [=](CaseBuilder& g) { return norms(g, size); });
  add("rope halves", [](CaseBuilder& g) { return ropes(g, op::Rope::Pairs::Halves); });
  add("rope adjacent", [](CaseBuilder& g) { return ropes(g, op::Rope::Pairs::Adjacent); });
}

}  // namespace myna::selftest
