#include "engine/sampling_options.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace myna {
namespace {

/// The first name of a stage is the one that is shown.
constexpr std::pair<std::string_view, SamplerStage> stage_names[] = {
    {"penalties", SamplerStage::Penalties},
    {"dry", SamplerStage::Dry},
    {"top_n_sigma", SamplerStage::TopNSigma},
    {"top_k", SamplerStage::TopK},
    {"typ_p", SamplerStage::TypicalP},
    {"top_p", SamplerStage::TopP},
    {"min_p", SamplerStage::MinP},
    {"xtc", SamplerStage::Xtc},
    {"temperature", SamplerStage::Temperature},
    {"typical_p", SamplerStage::TypicalP},
    {"typical", SamplerStage::TypicalP},
    {"typ", SamplerStage::TypicalP},
    {"nucleus", SamplerStage::TopP},
    {"temp", SamplerStage::Temperature},
};

constexpr size_t most_stages = 64;
constexpr size_t most_sequence_breakers = 1024;

}  // namespace

SamplerStage sampler_stage_named(std::string_view name) {
  std::string plain(name);
  std::replace(plain.begin(), plain.end(), '-', '_');
  for (const auto& [known, stage] : stage_names) {
    if (known == plain) return stage;
  }
  fail(
      "unknown sampler \"{}\": choose from penalties, dry, top_n_sigma, top_k, typ_p, top_p, "
      "min_p, xtc and temperature",
      name);
}

std::string_view sampler_stage_name(SamplerStage stage) {
  return stage_names[static_cast<int>(stage)].first;
}

void check_sampling_options(const SamplingOptions& options, int vocabulary_size) {
  const std::pair<std::string_view, float> numbers[] = {
      {"temperature", options.temperature},
      {"dynatemp_range", options.dynamic_temperature_range},
      {"dynatemp_exponent", options.dynamic_temperature_exponent},
      {"typical_p", options.typical_p},
      {"top_n_sigma", options.top_n_sigma},
      {"xtc_threshold", options.xtc_threshold},
      {"repeat_penalty", options.repeat_penalty},
      {"presence_penalty", options.presence_penalty},
      {"frequency_penalty", options.frequency_penalty},
      {"dry_multiplier", options.dry_multiplier},
      {"dry_base", options.dry_base},
      {"mirostat_tau", options.mirostat_tau},
      {"mirostat_eta", options.mirostat_eta}};
  for (const auto& [name, value] : numbers) {
    require(std::isfinite(value), "{} must be a finite number", name);
  }
  const std::pair<std::string_view, float> shares[] = {
      {"top_p", options.top_p},
      {"min_p", options.min_p},
      {"xtc_probability", options.xtc_probability}};
  for (const auto& [name, value] : shares) {
    require(value >= 0 && value <= 1, "{} must be from 0 to 1, not {}", name, value);
  }
  require(options.repeat_penalty > 0, "repeat_penalty must be above 0");
  require(options.repeat_last_n >= -1, "repeat_last_n must be -1 or more");
  require(options.dry_last_n >= -1, "dry_penalty_last_n must be -1 or more");
  require(options.dry_allowed_length >= 0, "dry_allowed_length cannot be negative");
  require(options.dry_sequence_breakers.size() <= most_sequence_breakers,
          "there are {} sequence breakers; the limit is {}", options.dry_sequence_breakers.size(),
          most_sequence_breakers);
  require(options.min_keep >= 0, "min_keep cannot be negative");
  require(options.mirostat >= 0 && options.mirostat <= 2, "mirostat must be 0, 1 or 2");
  require(options.stages.size() <= most_stages, "there are {} samplers; the limit is {}",
          options.stages.size(), most_stages);
  for (const LogitBias& bias : options.logit_bias) {
    require(bias.token >= 0 && bias.token < vocabulary_size,
            "logit_bias names the token {}, but the vocabulary has {}", bias.token,
            vocabulary_size);
    require(bias.bias < INFINITY, "the logit_bias of token {} must be below infinity", bias.token);
  }
}

}  // namespace myna
