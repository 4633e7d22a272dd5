#include "cli/verify/comparison.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"

namespace myna::verify {
namespace {

constexpr double infinite_error = std::numeric_limits<double>::infinity();
/// Tokens that a model rules out get minus infinity or some huge number, which all mean the same.
constexpr double least_log_probability = -1e4;
/// The reference's own rounding cannot order tokens that are closer than this.
constexpr double tie = 1e-5;

struct StepComparison {
  bool same_top = false;
  double error = infinite_error;
  double divergence = infinite_error;
};

StepComparison compare_step(std::span<const float> logits, const RecordedPrompt& prompt, int step) {
  std::vector<float> expected(logits.size());
  decode_rows(prompt.outputs, step, 1, expected.data());
  const auto top = std::max_element(logits.begin(), logits.end());
  double total = 0;
  for (const float logit : logits) total += std::exp(double{logit} - *top);
  const double shift = *top + std::log(total);

  const float best = *std::max_element(expected.begin(), expected.end());
  StepComparison result{expected[top - logits.begin()] >= best - tie, 0, 0};
  for (size_t token = 0; token < logits.size(); ++token) {
    const double wanted = std::max<double>(expected[token], least_log_probability);
    const double difference = wanted - std::max(logits[token] - shift, least_log_probability);
    if (std::isnan(difference)) return {};
    result.error = std::max(result.error, std::abs(difference));
    // The last two terms sum to zero, and keep rounding from making the result negative.
    result.divergence += std::exp(wanted) * (difference - 1) + std::exp(wanted - difference);
  }
  return result;
}

SequenceState start_sequence(Runner& runner, const RecordedPrompt& prompt) {
  require(runner.has_encoder() == !prompt.source.empty(),
          "only one of the model and the reference has an encoder");
  SequenceState state = runner.new_sequence();
  if (runner.has_encoder()) {
    require(state.reserve_source(std::ssize(prompt.source)), "there is no room for the source");
    runner.encode(state, prompt.source);
  }
  return state;
}

double relative_distance(std::span<const float> found, std::span<const float> expected) {
  double distance = 0, length = std::numeric_limits<double>::min();
  for (size_t i = 0; i < found.size(); ++i) {
    distance += std::pow(found[i] - expected[i], 2);
    length += std::pow(expected[i], 2);
  }
  return std::isnan(distance) ? infinite_error : std::sqrt(distance / length);
}

void compare_pooled(Runner& runner, const RecordedPrompt& prompt, Agreement& agreement) {
  const std::vector<float> found = runner.embed(prompt.tokens);
  const std::vector<float> expected = tensor_floats(prompt.outputs);
  require(found.size() == expected.size(), "the model gives {} values, and the reference {}",
          found.size(), expected.size());
  for (size_t i = 0; i < found.size(); ++i) {
    const double error = std::abs(found[i] - expected[i]);
    agreement.prompt_error =
        std::isnan(error) ? infinite_error : std::max(agreement.prompt_error, error);
  }
  // There is no most likely token that could differ.
  agreement.same_top = ++agreement.steps;
  agreement.divergence_sum += std::pow(relative_distance(found, expected), 2) / 2;
}

}  // namespace

void compare_outputs(Runner& runner, const RecordedPrompt& prompt, Agreement& agreement) {
  if (prompt.is_pooled) return compare_pooled(runner, prompt, agreement);
  require(prompt.outputs.row_length() == runner.vocabulary_size(),
          "the model has {} tokens, and the reference {}", runner.vocabulary_size(),
          prompt.outputs.row_length());
  const std::span<const Token> tokens = prompt.tokens;
  const int first = prompt.first_step();

  std::vector<StepComparison> whole;
  SequenceState state = start_sequence(runner, prompt);
  runner.evaluate(state, tokens, first, [&](int index, std::span<const float> logits) {
    whole.push_back(compare_step(logits, prompt, index - first));
  });
  state.clear();

  state = start_sequence(runner, prompt);
  runner.evaluate(state, tokens.first(first), first, {});
  for (int step = 0; step < prompt.steps(); ++step) {
    const Piece piece{&state, tokens.subspan(first + step, 1)};
    const StepComparison alone = compare_step(runner.advance({&piece, 1}).values[0], prompt, step);
    agreement.steps += 1;
    agreement.same_top += alone.same_top && whole[step].same_top ? 1 : 0;
    agreement.prompt_error = std::max(agreement.prompt_error, whole[step].error);
    agreement.step_error = std::max(agreement.step_error, alone.error);
    agreement.divergence_sum += std::max(alone.divergence, whole[step].divergence);
  }
}

std::vector<double> layer_errors(Runner& runner, const RecordedPrompt& prompt) {
  const int64_t layers = prompt.layers.shape[0], count = prompt.layers.shape[1];
  std::vector<double> errors(layers);
  std::vector<float> expected(prompt.layers.row_length());
  SequenceState state = start_sequence(runner, prompt);
  for (int64_t done = 0; done < count;) {
    const int64_t rows = std::min<int64_t>(count - done, runner.limits().max_tokens);
    const Piece piece{&state, std::span(prompt.tokens).subspan(done, rows)};
    const StepResults results = runner.advance({&piece, 1});
    require(std::ssize(results.values) == layers + 1,
            "the model has {} layers, and the reference {}", results.values.size() - 1, layers);
    for (int64_t layer = 0; layer < layers; ++layer) {
      const std::span<const float> found = results.values[layer + 1];
      require(found.size() == rows * expected.size(),
              "the last value of layer {} is not as wide as the reference's output", layer);
      for (int64_t row = 0; row < rows; ++row) {
        decode_rows(prompt.layers, layer * count + done + row, 1, expected.data());
        const auto values = found.subspan(row * expected.size(), expected.size());
        errors[layer] = std::max(errors[layer], relative_distance(values, expected));
      }
    }
    done += rows;
  }
  return errors;
}

std::optional<std::string> tokenizer_difference(const Tokenizer& tokenizer,
                                                const std::vector<RecordedText>& texts) {
  for (size_t number = 0; number < texts.size(); ++number) {
    const std::vector<Token>& expected = texts[number].tokens;
    const std::vector<Token> found = tokenizer.encode(MarkedText{texts[number].text}, {});
    if (found == expected) continue;
    const auto [ours, theirs] =
        std::mismatch(found.begin(), found.end(), expected.begin(), expected.end());
    return fmt::format("token {} of text {} is {}, and the reference has {}", ours - found.begin(),
                       number, ours == found.end() ? "missing" : std::to_string(*ours),
                       theirs == expected.end() ? "none" : std::to_string(*theirs));
  }
  return std::nullopt;
}

}  // namespace myna::verify
