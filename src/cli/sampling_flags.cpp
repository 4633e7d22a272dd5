// The flags that set how tokens are chosen.
#include "cli/engine_flags.h"

#include <limits>
#include <utility>

namespace myna {
namespace {

/// As "15043+1" or "15043-inf".
LogitBias parse_logit_bias(const std::string& text) {
  const size_t sign = text.find_first_of("+-");
  require(sign != std::string::npos, "expected TOKEN+BIAS or TOKEN-BIAS, not \"{}\"", text);
  return {parse_as<int>(text.substr(0, sign)), parse_as<float>(text.substr(sign))};
}

std::vector<SamplerStage> parse_stage_letters(const std::string& text) {
  constexpr std::string_view letters = "edskypmxt";  // In the order of `SamplerStage`.
  std::vector<SamplerStage> stages;
  for (const char letter : text) {
    const size_t index = letters.find(letter);
    require(index != std::string_view::npos, "expected letters from {}, not \"{}\"", letters, text);
    stages.push_back(static_cast<SamplerStage>(index));
  }
  return stages;
}

template <class T>
Argument& declare_setting(CommandLine& line, std::string_view spelling, T& target,
                          std::string_view help) {
  return line.option(spelling, target, fmt::format("{} (default: {})", help, target));
}

void declare_penalties(CommandLine& line, SamplingOptions& options) {
  declare_setting(line, "--repeat-last-n N", options.repeat_last_n, "Tokens penalised; -1 for all");
  declare_setting(line, "--repeat-penalty X", options.repeat_penalty, "1 is off");
  declare_setting(line, "--presence-penalty X", options.presence_penalty, "0 is off");
  declare_setting(line, "--frequency-penalty X", options.frequency_penalty, "0 is off");
  declare_setting(line, "--dry-multiplier X", options.dry_multiplier,
                  "Penalises repeated runs of tokens; 0 is off");
  declare_setting(line, "--dry-base X", options.dry_base, "Growth with each token of a run");
  declare_setting(line, "--dry-allowed-length N", options.dry_allowed_length,
                  "The longest run that is not penalised");
  declare_setting(line, "--dry-penalty-last-n N", options.dry_last_n,
                  "Tokens searched; -1 for all");
  line.on_value(
      "--dry-sequence-breaker TEXT",
      [&options, first = true](const std::string& text) mutable {
        if (std::exchange(first, false) || text == "none") options.dry_sequence_breakers.clear();
        if (text != "none") options.dry_sequence_breakers.push_back(text);
      },
      "Text that ends a run, in place of the default ones; may be repeated");
}

void declare_context_shift(CommandLine& line, std::optional<int>& shift_after) {
  // The two flags may come in either order.
  const auto kept = std::make_shared<int>(0);
  line.on_flag(
          "--context-shift", [&shift_after, kept] { shift_after = *kept; },
          "When the context is full, drop its older half and go on")
      .env("LLAMA_ARG_CONTEXT_SHIFT");
  line.on_flag(
      "--no-context-shift", [&shift_after] { shift_after.reset(); }, "End the reply (default)");
  line.on_value(
      "--keep N",
      [&shift_after, kept](const std::string& text) {
        *kept = std::max(parse_as<int>(text), -1);
        if (shift_after) shift_after = *kept;
      },
      "First tokens that a shift keeps; -1 for the prompt (default: 0)");
}

}  // namespace

void declare_sampling_flags(CommandLine& line, Request& defaults) {
  SamplingOptions& options = defaults.sampling;
  line.heading("Sampling");
  line.on_value(
          "-n, --n-predict, --predict N",
          [&defaults](const std::string& text) {
            defaults.max_tokens = std::max(parse_as<int>(text), -1);
          },
          "The most tokens in a reply (default: -1, until the context is full)")
      .env("LLAMA_ARG_N_PREDICT");
  line.flag("--ignore-eos", defaults.ignore_eos, "Never choose a token that ends the reply");
  declare_context_shift(line, defaults.shift_context_after);
  line.on_value(
      "-s, --seed N",
      [&options](const std::string& text) {
        const auto seed = parse_as<int64_t>(text);
        // llama.cpp spells "random" as -1, in 32 bits.
        const bool random = seed == -1 || seed == std::numeric_limits<uint32_t>::max();
        options.seed = random ? std::nullopt : std::optional<uint64_t>(seed);
      },
      "Makes replies repeat (default: -1, random)");
  declare_setting(line, "--temp, --temperature X", options.temperature,
                  "0 takes the most likely token");
  declare_setting(line, "--top-k N", options.top_k, "0 is off").env("LLAMA_ARG_TOP_K");
  declare_setting(line, "--top-p X", options.top_p, "1 is off");
  declare_setting(line, "--min-p X", options.min_p, "0 is off");
  declare_setting(line, "--typical, --typical-p X", options.typical_p, "1 is off");
  declare_setting(line, "--top-nsigma, --top-n-sigma X", options.top_n_sigma, "-1 is off");
  declare_setting(line, "--xtc-probability X", options.xtc_probability,
                  "The chance of dropping the likeliest tokens");
  declare_setting(line, "--xtc-threshold X", options.xtc_threshold, "What XTC counts as likely");
  declare_setting(line, "--dynatemp-range X", options.dynamic_temperature_range,
                  "How far entropy moves the temperature");
  declare_setting(line, "--dynatemp-exp X", options.dynamic_temperature_exponent,
                  "The exponent of that entropy");
  declare_setting(line, "--mirostat N", options.mirostat, "The version of Mirostat; 0 is off");
  declare_setting(line, "--mirostat-ent X", options.mirostat_tau, "Its target entropy");
  declare_setting(line, "--mirostat-lr X", options.mirostat_eta, "Its learning rate");
  declare_penalties(line, options);
  line.on_value(
      "-l, --logit-bias TOKEN+BIAS",
      [&options](const std::string& text) { options.logit_bias.push_back(parse_logit_bias(text)); },
      "Adds to a token's logit; may be repeated");
  line.on_value(
      "--samplers NAMES",
      [&options](const std::string& text) {
        options.stages.clear();
        for (const std::string& name : split_list(text, ';')) {
          options.stages.push_back(sampler_stage_named(name));
        }
      },
      "The stages in order, separated by semicolons");
  line.on_value(
      "--sampler-seq, --sampling-seq LETTERS",
      [&options](const std::string& text) { options.stages = parse_stage_letters(text); },
      "The same, by a letter each (default: edskypmxt)");
}

}  // namespace myna
