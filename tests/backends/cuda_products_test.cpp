// The CUDA kernels that only batches and matrices larger than the self-test's reach.
#include <numeric>

#include "backends/selftest/selftest.h"
#include "support/cuda.h"

namespace myna {
namespace {

using selftest::CaseBuilder;
using Rows2d = std::vector<std::vector<float>>;

class CudaProducts : public CudaTest {
 protected:
  /// The result for each token of the vocabulary, from the last rows of batches of `size`.
  Rows2d results_in_batches_of(Device& runner, int size, TensorType caches = TensorType::F16) {
    constexpr int vocabulary = CaseBuilder::vocabulary;
    const auto plan =
        runner.compile(program, {.max_tokens = size, .max_positions = size, .key_type = caches});
    Rows2d rows(vocabulary);
    for (int first = 0; first < vocabulary; first += size) {
      Batch batch{.sequences = {{.count = size}}};
      for (int i = 0; i < size; ++i) batch.tokens.push_back((first + i) % vocabulary);
      const std::span<const float> values = plan->run(0, batch).values[0];
      const size_t width = values.size() / size;
      // Rows from all over a large batch.
      for (int i = 0; i<size; i += size> 1000 ? size / vocabulary / vocabulary * vocabulary + 1 : 1)
        rows[batch.tokens[i]].assign(&values[i * width], &values[i * width] + width);
    }
    return rows;
  }

  double error_in_batches_of(int size, const Rows2d& expected) {
    return selftest::worst_error({results_in_batches_of(*device, size)}, {expected});
  }

  static ValueId gated_layer(CaseBuilder& g, ValueId x, int64_t hidden, TensorType type) {
    const int64_t width = g.node(x).width();
    const auto up = [&] { return g.linear(x, g.matrix({hidden, width}, type)); };
    const ValueId gate = g.apply(Function::Silu, {up()});
    return g.linear(g.apply(Function::Multiply, {gate, up()}), g.matrix({width, hidden}, type),
                    g.random({width}, 0.1F));
  }

  static ValueId normed(CaseBuilder& g, ValueId x) {
    return g.norm(x, {1e-6F}, g.random({g.node(x).width()}, 0.1F, 1));
  }

  const double allowed = allowed_error(selftest::Precision::Half);
};

TEST_F(CudaProducts, EveryTypeAgreesWithTheReferenceInEveryKernel) {
  for (const Format* format : all_formats()) {
    if (holds_integers(format->type)) continue;
    program = {};
    CaseBuilder g(program);
    const ValueId x = normed(g, g.rows({512}));
    const ValueId matrix = g.matrix({256, 512}, format->type);
    g.finish({g.linear(x, matrix)});
    const Rows2d expected = results_in_batches_of(*open_device("reference"), 97);
    for (const int size : {1, 3, 8, 13, 50, 128, 30000})
      EXPECT_LE(error_in_batches_of(size, expected), allowed) << format->name << " by " << size;
  }
}

TEST_F(CudaProducts, AFewRowsOfALongLayerAgreeWithMany) {
  for (const auto& [width, hidden] : {std::pair{2304, 2560}, {320, 17024}, {4384, 544}}) {
    program = {};
    CaseBuilder g(program);
    // Far beyond the range of F16, as some models' residual streams are.
    const ValueId x = g.rows({width}, 1e6F);
    g.finish({gated_layer(g, normed(g, x), hidden, TensorType::Q8_0)});
    const Rows2d expected = results_in_batches_of(*device, 97);
    for (const int size : {1, 3, 4, 5, 8})
      EXPECT_LE(error_in_batches_of(size, expected), allowed) << width << " by " << size;
  }
}

TEST_F(CudaProducts, TheSharedExpertRunsInTheExpertsLaunches) {
  CaseBuilder g(program);
  const ValueId x = normed(g, g.rows({256}));
  const ValueId logits = g.rows({6});
  GraphBuilder::ExpertInputs inputs{.x = x, .choices = g.top_k(logits, 2)};
  inputs.shares = g.softmax(g.gather(logits, inputs.choices));
  for (ValueId* stack : {&inputs.gate, &inputs.up, &inputs.down})
    *stack = g.matrix({6, 256, 256}, TensorType::Q4_0);
  const ValueId routed = g.experts(inputs, g.trace(2, [&](std::span<const ValueId> both) {
    return g.apply(Function::Multiply, {g.apply(Function::Silu, {both[0]}), both[1]});
  }));
  g.finish({g.apply(Function::Add, {routed, gated_layer(g, x, 768, TensorType::Q8_0)})});
  const Rows2d expected = results_in_batches_of(*open_device("reference"), 97);
  for (const int size : {1, 7, 60, 500, 12000}) {
    EXPECT_LE(error_in_batches_of(size, expected), allowed) << size;
    const auto plan = device->compile(program, {.max_tokens = size, .max_positions = size});
    plan->start_profile();
    plan->run(0, {.sequences = {{.count = size}}, .tokens = std::vector<int32_t>(size)});
    for (const OperationTime& time : plan->finish_profile())
      EXPECT_THAT(time.name, ::testing::Not(::testing::StartsWith("linear"))) << size;
  }
}

TEST_F(CudaProducts, F32CachesMakeSixteenBitWeightsExact) {
  CaseBuilder g(program);
  g.finish({gated_layer(g, normed(g, g.rows({272})), 150, TensorType::BF16)});
  const Rows2d expected = results_in_batches_of(*open_device("reference"), 97);
  for (const int size : {1, 5, 200}) {
    EXPECT_LE(
        selftest::worst_error({results_in_batches_of(*device, size, TensorType::F32)}, {expected}),
        allowed_error(selftest::Precision::Single))
        << size;
  }
}

}  // namespace
}  // namespace myna
