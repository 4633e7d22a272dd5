#include "cli/selftest/architecture_cases.h"

#include <algorithm>

#include "engine/runner.h"
#include "model/evidence.h"

namespace myna::selftest {
namespace {

/// The prompt crosses a page, and is read in two steps.
constexpr int sample_prompt_tokens = 70;
constexpr int sample_steps = 10;
const EngineOptions sample_engine{.context_length = 128,
                                  .max_sequences = 1,
                                  .batch_tokens = 48,
                                  .key_type = TensorType::F32,
                                  .value_type = TensorType::F32,
                                  .prefix_cache_bytes = 0};

CaseResults run_sample(const Model& model, Device& device) {
  std::vector<Token> all(sample_prompt_tokens + sample_steps);
  for (size_t i = 0; i < all.size(); ++i) all[i] = (i * i + 3 * i) % model.vocabulary_size;
  const std::span<const Token> tokens = all;
  Runner runner(model, device, sample_engine);
  std::vector<std::vector<float>> rows;
  if (model.embedder) return {{runner.embed(tokens.first(sample_engine.batch_tokens))}};

  SequenceState state = runner.new_sequence();
  if (runner.has_encoder() && state.reserve_source(sample_engine.batch_tokens)) {
    runner.encode(state, tokens.last(sample_engine.batch_tokens));
  }
  const auto keep = [&](int, std::span<const float> row) {
    rows.emplace_back(row.begin(), row.end());
  };
  runner.evaluate(state, tokens.first(sample_prompt_tokens), 0, keep);
  for (size_t i = sample_prompt_tokens; i < tokens.size(); ++i) {
    runner.evaluate(state, tokens.subspan(i, 1), 0, keep);
  }
  return {rows};
}

}  // namespace

std::vector<ArchitectureCase> architecture_cases() {
  const auto registry = std::make_shared<const Registry>(read_registry());
  std::vector<ArchitectureCase> cases;
  for (const Architecture& architecture : registry->architectures) {
    const Evidence evidence = find_evidence(architecture, {}).value_or(Evidence{});
    for (const Sample& sample : evidence.samples) {
      const auto run = [registry, &architecture, sample](Device& device) {
        const ModelOptions options{.context_length = sample_engine.context_length};
        return run_sample(sample_model(*registry, architecture, sample, options), device);
      };
      cases.push_back({architecture.name + ": " + sample.name, run});
    }
  }
  return cases;
}

double usual_error(const CaseResults& actual, const CaseResults& expected) {
  std::vector<double> errors;
  for (size_t row = 0; row < expected[0].size(); ++row) {
    errors.push_back(worst_error({{actual[0].at(row)}}, {{expected[0][row]}}));
  }
  std::sort(errors.begin(), errors.end());
  return errors[errors.size() * 9 / 10];
}

}  // namespace myna::selftest
