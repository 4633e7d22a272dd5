// Runs a model on recorded prompts and measures how far it is from the recording.
#pragma once

#include <optional>

#include "cli/verify/recording.h"
#include "engine/runner.h"

namespace myna::verify {

/// A NaN counts as an infinite error.
struct Agreement {
  int steps = 0;
  int same_top = 0;           ///< Steps whose most likely token is the reference's in both passes.
  double prompt_error = 0;    ///< The largest in a log-probability, with all tokens in one pass.
  double step_error = 0;      ///< The same, a token at a time.
  double divergence_sum = 0;  ///< Of the reference from the model (KL), in the worse pass.

  double mean_divergence() const { return divergence_sum / steps; }
};

void compare_outputs(Runner& runner, const RecordedPrompt& prompt, Agreement& agreement);

/// For each layer, the largest distance of a token's output from the reference's, as a share of
/// that output's length. The runner's model must expose its layers.
std::vector<double> layer_errors(Runner& runner, const RecordedPrompt& prompt);

/// Describes the first text that is tokenized otherwise than in the recording.
std::optional<std::string> tokenizer_difference(const Tokenizer& tokenizer,
                                                const std::vector<RecordedText>& texts);

}  // namespace myna::verify
