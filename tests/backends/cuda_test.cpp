// The CUDA back end. Without a card, or the module, these are reported as skipped.
#include <algorithm>
#include <numeric>
#include <regex>

#include "backends/selftest/expert_devices.h"
#include "backends/selftest/selftest.h"
#include "expert_programs.h"
#include "support/cuda.h"
#include "support/errors.h"

namespace myna {
namespace {

class Cuda : public CudaTest {
 protected:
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

TEST_F(Cuda, AStepThatStartedEarlyShowsOnlyIfItIsAskedFor) {
  selftest::CaseBuilder g(program);
  const ValueId x = g.rows({1, 64});
  const int keys = g.cached(x, Cache::Role::Keys), values = g.cached(x, Cache::Role::Values);
  const ValueId mixed = g.causal_convolution(
      g.reshape(g.history(g.attention({x}, {keys, values, 0.1F}), 1), {128}), g.random({128, 4}));
  const ValueId key = g.norm(x, {1e-6F}, g.random({64}, 0.01F, 0.1F));
  const ValueId y = g.delta_rule(key, key, g.reshape(mixed, {2, 64}), g.rows({2}, 0.01F, -0.1F),
                                 g.rows({2}, 0.01F, 0.5F));
  g.finish({g.linear(g.reshape(y, {128}),
                     g.matrix({selftest::CaseBuilder::vocabulary, 128}, TensorType::F16))});

  const auto logits_of_reply = [&](bool goes_on) {
    const auto plan = device->compile(program, {.pages = {4}, .slots = 2});
    const int32_t pages[] = {2, 0, 3, 1};
    Batch batch{.sequences = {{.count = 1, .pages = {pages}}}, .tokens = {1}, .candidates = 64};
    std::vector<float> logits;
    for (int& position = batch.sequences[0].position; position < 200; ++position) {
      batch.draws = {{.top_k = 64, .key = static_cast<uint64_t>(position), .goes_on = goes_on}};
      const StepResults results = plan->run(0, batch);
      for (const Candidate& candidate : results.candidates) logits.push_back(candidate.logit);
      batch.tokens[0] = position % 7 == 3 ? 5 : results.drawn[0];
      if (position % 11 == 0) plan->copy_state({StateBlock::slots, 0}, 1);
      if (position % 11 == 4) plan->copy_state({StateBlock::slots, 1}, 0);
      if (position == 150) plan->copy_state({0, 0}, 2);
    }
    return logits;
  };
  EXPECT_TRUE(logits_of_reply(true) == logits_of_reply(false));
}

TEST_F(Cuda, QuantizedCachesRoundAboutAsWellAsTheReference) {
  const auto read_back = [](selftest::CaseBuilder& g) {
    const ValueId own = g.reshape(g.positions(), {1});
    return std::vector{g.read_cache(g.cached(g.rows({4, 128}), Cache::Role::Keys), own)};
  };
  const auto reference = open_device("reference");
  selftest::Case test{.build = read_back};
  const selftest::CaseResults exact = run_case(*reference, test);
  for (const TensorType type : {TensorType::Q8_0, TensorType::Q4_0}) {
    test.cache_type = type;
    const double error = selftest::worst_error(run_case(*device, test), exact);
    const double usual = selftest::worst_error(run_case(*reference, test), exact);
    std::printf("ROUNDING %g %g\n", error, usual);  // KNOB
    EXPECT_GT(error, 0);
    EXPECT_LE(error, 1.1 * usual) << format_of(type).name;
  }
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
  try {
    device->compile(program, {.pages = {1 << 30}});
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), ErrorKind::OutOfMemory);
    std::cmatch found;
    ASSERT_TRUE(std::regex_search(error.what(), found, std::regex("(\\d+) tokens would fit")));
    const int pages = static_cast<int>(std::stoll(found[1]) / page_tokens);
    EXPECT_NO_THROW(device->compile(program, {.pages = {pages + 2}}));
    EXPECT_ERROR(device->compile(program, {.pages = {pages + pages / 4}}), "would fit");
  }
}

TEST_F(Cuda, AMissingCardIsNamed) { EXPECT_ERROR(open_device("cuda99"), "there is no cuda99"); }

}  // namespace
}  // namespace myna
