// The tokens that a GPU draws are those of the engine's sampler.
#include "backends/selftest/selftest.h"
#include "engine/sampling/sampler.h"
#include "support/cuda.h"

namespace myna {
namespace {

using CudaDraws = CudaTest;
constexpr int logit_count = 5000;

TEST_F(CudaDraws, AreThoseOfTheSamplerOnWholeRows) {
  selftest::CaseBuilder g(program);
  g.finish({g.select_outputs(g.rows({logit_count}, 3))});
  std::vector<SamplingOptions> chains = {{},
                                         {.temperature = 0},
                                         {.temperature = 2, .top_k = 200, .top_p = 1, .min_p = 0},
                                         {.temperature = 1, .top_p = 0.5F},
                                         {.top_k = 5, .min_p = 0.4F},
                                         {.repeat_penalty = 1.3F, .presence_penalty = 0.5F},
                                         {.temperature = 0, .frequency_penalty = 2},
                                         {.typical_p = 0.5F}};
  const int rows = static_cast<int>(chains.size());
  const auto plan = device->compile(program, {.max_outputs = rows});
  Batch batch{.sequences = {{.count = rows}}};
  std::vector<Sampler> on_host, on_device;
  for (int row = 0; row < rows; ++row) {
    chains[row].seed = row;
    for (Token token = 0; token < 40; ++token) chains[row].logit_bias.push_back({token, -INFINITY});
    on_host.emplace_back(chains[row], std::span<const Token>(), nullptr);
    batch.outputs.push_back(row);
  }
  on_device = on_host;
  SamplerScratch scratch;
  for (int step = 0; step < 1000; ++step) {
    batch.tokens.assign(rows, step % 7);
    batch.candidates = 0;
    batch.draws.clear();
    const StepResults whole = plan->run(0, batch);
    std::vector<Token> expected;
    for (size_t row = 0; row < chains.size(); ++row) {
      expected.push_back(on_host[row].choose(OutputRows{whole, logit_count, 0}[row], {}, scratch));
      batch.candidates = std::max(batch.candidates, on_device[row].candidates_needed());
      batch.draws.push_back(on_device[row].next_draw());
    }
    const StepResults drawn = plan->run(0, batch);
    for (size_t row = 0; row < chains.size(); ++row) {
      const Logits logits = OutputRows{drawn, logit_count, batch.candidates}[row];
      ASSERT_EQ(logits.drawn, chains[row].typical_p < 1 ? -1 : expected[row]) << row << " " << step;
      ASSERT_EQ(on_device[row].choose(logits, {}, scratch), expected[row]);
    }
  }
}

TEST_F(CudaDraws, LeaveLogitsThatAreNotFiniteToTheHost) {
  selftest::CaseBuilder g(program);
  // For tokens 0, 1 and 2: no numbers, infinities and ordinary values.
  const ValueId ids = g.apply(Function::ToFloat, {g.token_ids()});
  const ValueId factor = g.apply(
      Function::Divide,
      {g.real(1), g.apply(Function::Sqrt, {g.apply(Function::Subtract, {ids, g.real(1)})})});
  g.finish({g.apply(Function::Multiply, {g.rows({logit_count}), factor})});
  const Batch batch{.sequences = {{.count = 3}},
                    .tokens = {0, 1, 2},
                    .candidates = 64,
                    .draws = std::vector<Draw>(3, {.top_k = 40})};
  const auto plan = device->compile(program, {});
  EXPECT_THAT(plan->run(0, batch).drawn, ::testing::ElementsAre(-1, -1, ::testing::Ge(0)));
}

}  // namespace
}  // namespace myna
