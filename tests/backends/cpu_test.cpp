#include <gtest/gtest.h>

#include "backends/cpu/instruction_set.h"
#include "backends/cpu/plan.h"
#include "backends/selftest/selftest.h"
#include "base/log.h"
#include "support/errors.h"

namespace myna::selftest {
namespace {

std::unique_ptr<Device> cpu_with(std::string_view instruction_set, int threads) {
  return open_device("cpu:" + std::string(instruction_set), {threads});
}

// These see tokens that come later in the same batch, so they do depend on how it is cut.
bool looks_ahead(const Case& test) {
  for (const char* word : {"bidirectional", "cross", "pool_spans"}) {
    if (test.name.find(word) != std::string::npos) return true;
  }
  return false;
}

TEST(Cpu, EveryInstructionSetAgreesWithTheReference) {
  const auto reference = open_device("reference");
  for (const BuiltCase test : all_cases()) {
    const CaseResults expected = run_case(*reference, test);
    for (const std::string_view set : cpu::instruction_sets()) {
      // Floating-point weights are otherwise computed in F32.
      const bool rounds =
          set == "avx512bf16" && test.cache_type != TensorType::F32 &&
          (test.name.starts_with("linear") || test.name.starts_with("feed-forward"));
      const double allowed = allowed_error(
          test.precision == Precision::Half && !rounds ? Precision::Single : test.precision);
      EXPECT_LE(worst_error(run_case(*cpu_with(set, 2), test), expected), allowed)
          << test.name << " on " << set;
    }
  }
}

TEST(Cpu, GivesTheSameBitsForAnyBatchingAndThreads) {
  for (const BuiltCase test : all_cases()) {
    if (looks_ahead(test)) continue;
    for (const std::string_view set : cpu::instruction_sets()) {
      const CaseResults mixed = run_case(*cpu_with(set, 3), test, Batching::Mixed);
      EXPECT_TRUE(run_case(*cpu_with(set, 1), test, Batching::Alone) == mixed)
          << test.name << " on " << set;
      EXPECT_TRUE(run_case(*cpu_with(set, 1), test, Batching::Stepwise) == mixed)
          << test.name << " on " << set;
    }
  }
}

class DeviceWithoutMemory final : public Device {
 public:
  std::string name() const override { return "cpu"; }
  std::string description() const override { return name(); }
  size_t free_memory() const override { return 0; }
  double measure_bandwidth() override { return 0; }
  std::unique_ptr<Plan> compile(const Program& program, const PlanOptions& options) override {
    return cpu::compile(program, options, {cpu::load_kernels(""), 2, 0});
  }
};

TEST(Cpu, WeightsLeftInTheFileGiveTheSameBits) {
  set_log_level(LogLevel::Error);
  DeviceWithoutMemory unpacked;
  int compared = 0;
  for (const Case& test : all_cases()) {
    if (!test.name.starts_with("feed-forward") && !test.name.starts_with("experts")) continue;
    EXPECT_TRUE(run_case(unpacked, test) == run_case(*open_device("cpu"), test)) << test.name;
    ++compared;
  }
  EXPECT_GT(compared, 5);
}

TEST(Cpu, NamesTheInstructionSetsThatItHas) {
  EXPECT_ERROR(open_device("cpu:mmx"), "cpu:baseline");
}

TEST(Selftest, NoticesOneWrongValue) {
  const Case test = all_cases().front();
  const CaseResults expected = run_case(*open_device("reference"), test);
  CaseResults actual = expected;
  EXPECT_EQ(worst_error(actual, expected), 0);
  actual[0][40][5] += 0.01F;
  EXPECT_GT(worst_error(actual, expected), allowed_error(Precision::Single));
  actual[0][40][5] = NAN;
  EXPECT_GT(worst_error(actual, expected), allowed_error(Precision::Quantized));
}

}  // namespace
}  // namespace myna::selftest
