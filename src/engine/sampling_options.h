// How a token is chosen from logits. Names, defaults and meanings are llama.cpp's.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer.h"

namespace myna {

enum class SamplerStage { Penalties, Dry, TopNSigma, TopK, TypicalP, TopP, MinP, Xtc, Temperature };

struct LogitBias {
  Token token;
  float bias;  ///< Minus infinity bans the token.
};

struct SamplingOptions {
  std::optional<uint64_t> seed;  ///< Absent: a random one.

  float temperature = 0.8f;  ///< 0 or less: the most likely token.
  float dynamic_temperature_range = 0;
  float dynamic_temperature_exponent = 1;
  int top_k = 40;  ///< 0 or less: off.
  float top_p = 0.95f;
  float min_p = 0.05f;
  float typical_p = 1;
  float top_n_sigma = -1;  ///< 0 or less: off.
  float xtc_probability = 0;
  float xtc_threshold = 0.1f;
  int min_keep = 0;  ///< The fewest tokens that top-p, min-p, typical-p and XTC leave.

  /// How many of the latest tokens, the prompt's included, are penalised. -1: all.
  int repeat_last_n = 64;
  float repeat_penalty = 1;
  float presence_penalty = 0;
  float frequency_penalty = 0;

  float dry_multiplier = 0;
  float dry_base = 1.75f;
  int dry_allowed_length = 2;
  int dry_last_n = 64;
  std::vector<std::string> dry_sequence_breakers = {"\n", ":", "\"", "*"};

  /// 1 or 2: temperature and that version of Mirostat take the place of `stages`.
  int mirostat = 0;
  float mirostat_tau = 5;
  float mirostat_eta = 0.1f;

  std::vector<LogitBias> logit_bias;  ///< Applied before every stage.
  std::vector<SamplerStage> stages = {
      SamplerStage::Penalties, SamplerStage::Dry,      SamplerStage::TopNSigma,
      SamplerStage::TopK,      SamplerStage::TypicalP, SamplerStage::TopP,
      SamplerStage::MinP,      SamplerStage::Xtc,      SamplerStage::Temperature};
};

/// Takes "top_k", "top-k", "typ_p" and so on. Any other name is an error.
SamplerStage sampler_stage_named(std::string_view name);
std::string_view sampler_stage_name(SamplerStage stage);

/// Throws an error that names the first setting out of its range.
void check_sampling_options(const SamplingOptions& options, int vocabulary_size);

}  // namespace myna
