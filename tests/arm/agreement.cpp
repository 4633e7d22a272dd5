// Holds each instruction set that the processor has to the reference back end, and to the same bits
// in any batch. Small enough for an emulator: test_arm.py builds it for Arm.
#include <fmt/format-inl.h>

#include <algorithm>

#include "backends/cpu/device.h"
#include "backends/cpu/instruction_set.h"
#include "backends/reference/device.h"
#include "backends/selftest/cases.h"
#include "base/log.h"

namespace myna {

void write_log(LogLevel, fmt::string_view, fmt::format_args) {}

// The baseline is not built a second time; it is named only so that the choice can be listed.
namespace cpu::baseline {
Kernels make_kernels() { return {}; }
}  // namespace cpu::baseline

namespace selftest {
namespace {

/// A few rows of random blocks, since encoders are slow. One batch takes the kernels for prompts.
Case product_case(const Format& format) {
  const auto build = [&format](CaseBuilder& g) {
    const int64_t columns = (270 / format.block_values + 1) * format.block_values;
    std::mt19937_64 generator;
    const Tensor matrix = tensor_from_bytes(format.type, {19, columns},
                                            random_blocks(format, 19 * columns, generator));
    return Values{g.linear(g.rows({columns}), g.constant(matrix))};
  };
  return {"linear " + std::string(format.name),
          format.integers != nullptr ? Precision::Quantized : Precision::Single,
          build,
          {7, 26}};
}

std::vector<Case> small_cases() {
  std::vector<Case> cases;
  for (const Format* format : all_formats()) {
    if (!holds_integers(format->type)) cases.push_back(product_case(*format));
  }
  for (Case& test : all_cases()) {
    for (const std::string_view start :
         {"map ", "norm ", "rope ", "reduce", "history", "attention grouped, F16",
          "attention odd sizes", "attention soft cap", "selective_scan, state 23",
          "selective_scan, a rate", "delta_rule, state 23", "experts F32"}) {
      if (!test.name.starts_with(start)) continue;
      test.precision = Precision::Single;
      test.lengths = {start.starts_with("attention grouped") ? 70 : 13, 3};
      cases.push_back(test);
    }
  }
  return cases;
}

}  // namespace
}  // namespace selftest
}  // namespace myna

/// Prints the instruction sets, then unless given an argument a line for each case on each.
int main(int count, char**) {
  using namespace myna;
  using namespace myna::selftest;
  std::vector<std::string_view> sets = cpu::instruction_sets();
  fmt::print("{}\n", fmt::join(sets, " "));
  if (count > 1) return 0;
  std::erase(sets, "baseline");
  for (const Case& test : small_cases()) {
    const CaseResults expected = run_case(*reference::open(), test);
    for (const std::string_view set : sets) {
      const CaseResults actual = run_case(*cpu::open(set, {2}), test);
      const double error = worst_error(actual, expected);
      const bool same = run_case(*cpu::open(set, {1}), test, Batching::Stepwise) == actual;
      const char* verdict = error > allowed_error(test.precision) ? "wrong"
                            : same                                ? "ok"
                                                                  : "varies";
      fmt::print("{}: {} on {}, error {:.1e}\n", verdict, test.name, set, error);
    }
  }
}
