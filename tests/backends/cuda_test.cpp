// The CUDA back end. Without a card, or the module, these are reported as skipped.
#include <algorithm>
#include <numeric>

#include "backends/selftest/expert_devices.h"
#include "backends/selftest/selftest.h"
#include "expert_programs.h"
#include "support/errors.h"

namespace myna {
namespace {

class Cuda : public ::testing::Test {
 protected:
  void SetUp() override {
    try {
      device = open_device("cuda");
    } catch (const Error& error) {
      GTEST_SKIP() << error.what();
    }
  }

  /// A result that depends on a cache and on a slot.
  void build_with_state() {
    selftest::CaseBuilder g(program);
    const ValueId x = g.rows({1, 64});
    const int keys = g.cached(x, Cache::Role::Keys), values = g.cached(x, Cache::Role::Values);
    g.finish({g.history(g.attention({x}, {keys, values, 0.01F}), 2)});
  }

  static std::vector<float> floats_of(const StepResults& results) {
    return {results.values[0].begin(), results.values[0].end()};
  }

  std::unique_ptr<Device> device;
  Program program;
};

TEST_F(Cuda, EveryOperationAgreesWithTheReferenceAndRepeats) {
  const auto reference = open_device("reference");
  for (const selftest::Case& test : selftest::all_cases()) {
    const selftest::CaseResults actual = run_case(*device, test);
    EXPECT_LE(selftest::worst_error(actual, run_case(*reference, test)),
              allowed_error(test.precision))
        << test.name;
    EXPECT_TRUE(run_case(*device, test) == actual) << test.name;
  }
}

TEST_F(Cuda, ExpertsCanBeCachedFromTheCpu) {
  const auto caching = with_cached_experts(std::move(device), selftest::ExpertHome::Cpu);
  for (const selftest::Case& test : selftest::expert_cases()) {
    EXPECT_LE(
        selftest::worst_error(run_case(*caching, test), run_case(*open_device("reference"), test)),
        allowed_error(test.precision))
        << test.name;
  }
}

TEST_F(Cuda, CandidatesAreTheLargestLogitsWithTiesToTheLowerToken) {
  constexpr int width = 70001;
  selftest::CaseBuilder g(program);
  g.finish({g.select_outputs(g.apply(Function::Floor, {g.rows({width}, 9)}))});
  const auto plan = device->compile(program, {.max_outputs = 2});
  Batch batch{.sequences = {{.count = 3}}, .tokens = {5, 6, 7}, .outputs = {0, 2}};
  const std::vector<float> logits = floats_of(plan->run(0, batch));
  std::vector<int> order(width);
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](int a, int b) { return logits[width + a] > logits[width + b]; });
  // A shape's second step is captured as a graph.
  for (const int count : {1, 1, 64, 64, 256}) {
    batch.candidates = count;
    const std::span<const Candidate> found = plan->run(0, batch).candidates;
    ASSERT_EQ(std::ssize(found), 2 * count);
    for (int i = 0; i < count; ++i) {
      ASSERT_EQ(found[count + i].token, order[i]);
      ASSERT_EQ(found[count + i].logit, logits[width + order[i]]);
    }
  }
}

TEST_F(Cuda, CopiedAndRestoredStateContinuesAlike) {
  build_with_state();
  const PlanOptions options{.pages = {3}, .slots = 3};
  const auto plan = device->compile(program, options);
  const auto step = [&](int32_t place, int position, const std::vector<int32_t>& tokens) {
    const SequenceStep sequence{position, static_cast<int>(tokens.size()), place, 0, {{&place, 1}}};
    return floats_of(plan->run(0, {{sequence}, tokens}));
  };
  step(0, 0, {1, 2, 3});
  for (const int pool : {StateBlock::slots, 0}) {
    plan->copy_state({pool, 0}, 1);
    std::vector<std::byte> saved(pool == 0 ? page_bytes(program, 0, options) : slot_bytes(program));
    plan->save_state({pool, 0}, saved);
    plan->restore_state({pool, 2}, saved);
    EXPECT_ERROR(plan->restore_state({pool, 3}, saved), "does not exist");
  }
  const std::vector<float> expected = step(0, 3, {4});
  EXPECT_EQ(step(1, 3, {4}), expected);
  EXPECT_EQ(step(2, 3, {4}), expected);
}

TEST_F(Cuda, NegativeTokensTakeTheBatchsEmbeddings) {
  GraphBuilder g(program, "generate");
  const ValueId table = g.constant(tensor_from_floats({1, 2}, std::vector<float>{1, 2}));
  g.finish({g.lookup(table, g.token_ids(), true)});
  const std::vector<float> embeddings = {3, 4, 5, 6};
  const Batch batch{
      .sequences = {{.count = 4}}, .tokens = {-2, 0, -1, -3}, .embeddings = embeddings};
  EXPECT_THAT(floats_of(device->compile(program, {})->run(0, batch)),
              ::testing::ElementsAre(5, 6, 1, 2, 3, 4, 0, 0));
}

TEST_F(Cuda, TooLargeAContextIsToldWhatWouldFit) {
  build_with_state();
  EXPECT_ERROR(device->compile(program, {.pages = {1 << 30}}), "tokens would fit");
}

TEST_F(Cuda, AMissingCardIsNamed) { EXPECT_ERROR(open_device("cuda99"), "there is no cuda99"); }

}  // namespace
}  // namespace myna
