// `myna verify`: compares a model with transformers in FP32, and says where it departs from it.
#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/subprocess.h"
#include "cli/commands.h"
#include "cli/engine_flags.h"
#include "cli/record.h"
#include "cli/verify/comparison.h"
#include "model/weights/prepare.h"

namespace myna::verify {
namespace {

struct Flags {
  ModelFlags model;
  DeviceFlags device;
  EngineOptions engine{.max_sequences = 1,
                       .key_type = TensorType::F32,
                       .value_type = TensorType::F32,
                       .prefix_cache_bytes = 0};
  std::string reference, record, replay;
  RecorderOptions recorder;
  std::optional<double> max_error, max_divergence;
  bool json = false;

  void declare(CommandLine& line) {
    model.declare(line);
    device.declare(line);
    line.option("-ctk, --cache-type-k TYPE", engine.key_type, "How keys are cached (default: f32)");
    line.option("-ctv, --cache-type-v TYPE", engine.value_type, "The same for values");
    line.heading("Reference");
    line.option("--reference MODEL", reference, "The checkpoint that a GGUF was made from");
    line.option("--python PROGRAM", recorder.python, "An interpreter with torch and transformers")
        .env("MYNA_PYTHON");
    line.flag("--trust-remote-code", recorder.trust_remote_code,
              "Let transformers run the Python files of the checkpoint");
    line.option("--record FILE", record, "Keep the reference's outputs");
    line.option("--replay FILE", replay, "Compare with kept outputs; needs no Python");
    line.heading("Result");
    line.option("--max-error X", max_error, "The largest error allowed in a log-probability");
    line.option("--max-kl X", max_divergence, "Judge by the mean KL divergence alone");
    line.flag("--json", json, "Print JSON");
  }
};

/// What a model must meet. Weights that were rounded cannot give the reference's very numbers.
struct Limits {
  std::optional<double> error;  ///< With this, every most likely token must agree too.
  std::optional<double> divergence;
  double layer_error;

  bool allow(const Agreement& found) const {
    if (divergence && found.mean_divergence() > *divergence) return false;
    return !error || (found.same_top == found.steps &&
                      std::max(found.prompt_error, found.step_error) <= *error);
  }
};

Limits choose_limits(const Flags& flags, const Checkpoint& checkpoint) {
  // In a trained model, FP32's own rounding comes near 1e-3.
  constexpr Limits exact{.error = 5e-3, .layer_error = 1e-4};
  constexpr Limits rounded{.divergence = 1e-3, .layer_error = 0.05};
  constexpr Limits quantized{.divergence = 0.25, .layer_error = 0.5};
  std::vector<TensorType> types = {flags.engine.key_type, flags.engine.value_type};
  if (checkpoint.kind == Checkpoint::Kind::Gguf) {
    for (const auto& entry : checkpoint.tensors) types.push_back(entry.second.type);
  }
  Limits limits = exact;
  for (const TensorType type : types) {
    if (format_of(type).block_values > 1) limits = quantized;
    if (limits.error && (type == TensorType::F16 || type == TensorType::BF16)) limits = rounded;
  }
  if (!flags.max_error && !flags.max_divergence) return limits;
  return {flags.max_error, flags.max_divergence, limits.layer_error};
}

Recording obtain_recording(const Flags& flags, const Checkpoint& checkpoint) {
  if (!flags.replay.empty()) return read_recording(flags.replay);
  std::filesystem::path folder = checkpoint.path;
  if (!flags.reference.empty()) {
    ModelFlags reference = flags.model;
    reference.name = flags.reference;
    reference.hub.file.clear();
    folder = reference.locate();
  }
  require(is_directory(folder),
          "{} is a GGUF: name the checkpoint that it was made from with --reference",
          folder.string());
  const ScratchFolder scratch;
  const std::filesystem::path output =
      flags.record.empty() ? scratch.path() / "recording" : std::filesystem::path(flags.record);
  make_recording(folder, output, flags.recorder);
  return read_recording(output);
}

/// A checkpoint, as myna loads it.
struct Subject {
  const Checkpoint& checkpoint;
  ModelOptions options;
  Model model = load_prepared_model(checkpoint, options);
};

/// Compiles the model once, or for each prompt where its length changes the mathematics.
void for_each_prompt(const Flags& flags, const Subject& subject, const Recording& recording,
                     const std::function<void(Runner&, const RecordedPrompt&)>& visit) {
  EngineOptions engine = flags.engine;
  const std::unique_ptr<Device> device = flags.device.open(engine);
  std::optional<Runner> runner;
  if (!subject.model.depends_on_context) {
    for (const RecordedPrompt& prompt : recording.prompts) {
      engine.context_length = std::max(engine.context_length, prompt.length());
    }
    runner.emplace(subject.model, *device, engine);
  }
  for (const RecordedPrompt& prompt : recording.prompts) {
    if (subject.model.depends_on_context) {
      ModelOptions options = subject.options;
      engine.context_length = options.context_length = prompt.length();
      runner.emplace(load_prepared_model(subject.checkpoint, options), *device, engine);
    }
    visit(*runner, prompt);
  }
}

struct Verdict {
  Agreement agreement;
  bool outputs_agree = false;
  int texts = 0;  ///< 0 if either side has no tokenizer.
  std::optional<std::string> tokenizer_fault;
  std::vector<double> layer_errors;  ///< Only if the outputs disagree.
  std::optional<int64_t> first_bad_layer;

  bool passed() const { return outputs_agree && !tokenizer_fault; }
};

void find_bad_layer(const Flags& flags, const Checkpoint& checkpoint, const Recording& recording,
                    double limit, Verdict& verdict) {
  std::vector<double> worst;
  ModelOptions options = flags.model.options;
  options.expose_layers = true;
  try {
    for_each_prompt(flags, {checkpoint, options}, recording,
                    [&](Runner& runner, const auto& prompt) {
                      const std::vector<double> errors = layer_errors(runner, prompt);
                      worst.resize(errors.size());
                      for (size_t i = 0; i < errors.size(); ++i)
                        worst[i] = std::max(worst[i], errors[i]);
                    });
  } catch (const Error& error) {
    log(LogLevel::Warning, "cannot compare the layers: {}", error.what());
    return;
  }
  const auto bad = std::find_if(worst.begin(), worst.end(), [&](double e) { return e > limit; });
  if (bad != worst.end()) verdict.first_bad_layer = bad - worst.begin();
  verdict.layer_errors = std::move(worst);
}

void print_json(const Model& model, const Verdict& verdict) {
  const Agreement& found = verdict.agreement;
  Record record = {{"architecture", model.architecture},  {"passed", verdict.passed()},
                   {"steps", int64_t{found.steps}},       {"same_top", int64_t{found.same_top}},
                   {"prompt_error", found.prompt_error},  {"step_error", found.step_error},
                   {"mean_kl", found.mean_divergence()},  {"texts", int64_t{verdict.texts}},
                   {"layer_errors", verdict.layer_errors}};
  RecordValue& fault = record.emplace_back("tokenizer_fault", RecordValue()).second;
  if (verdict.tokenizer_fault) fault = *verdict.tokenizer_fault;
  RecordValue& layer = record.emplace_back("first_bad_layer", RecordValue()).second;
  if (verdict.first_bad_layer) layer = *verdict.first_bad_layer;
  fmt::print("{}\n", record_json(record, 2));
}

void print_text(const Model& model, const Verdict& verdict, const Limits& limits) {
  const Agreement& found = verdict.agreement;
  const auto limit = [](const std::optional<double>& value) {
    return value ? fmt::format(" (limit {:g})", *value) : "";
  };
  fmt::print("architecture     {}\n", model.architecture);
  if (model.embedder) {
    fmt::print("pooled values    largest error {:.2g} in {} texts{}\n", found.prompt_error,
               found.steps, limit(limits.error));
  } else {
    fmt::print("top-1            {}/{}\n", found.same_top, found.steps);
    fmt::print("log-probability  largest error {:.2g} in a prompt pass, {:.2g} step by step{}\n",
               found.prompt_error, found.step_error, limit(limits.error));
    fmt::print("KL divergence    {:.2g} on average{}\n", found.mean_divergence(),
               limit(limits.divergence));
  }
  fmt::print("tokenizer        {}\n", verdict.texts == 0
                                          ? "not compared, since one side has none"
                                          : verdict.tokenizer_fault.value_or(fmt::format(
                                                "the same on {} texts", verdict.texts)));
  if (const auto layer = verdict.first_bad_layer) {
    fmt::print("first to diverge layer {} (from 0), with a relative error of {:.2g}\n", *layer,
               verdict.layer_errors[*layer]);
  } else if (!verdict.layer_errors.empty()) {
    fmt::print("first to diverge what follows the last layer: the final norm or the head\n");
  }
  fmt::print("{}\n", verdict.passed() ? "PASSED" : "FAILED");
}

int run(const Flags& flags) {
  const Checkpoint checkpoint =
      open_checkpoint(flags.model.locate(), flags.model.options.weights.reading);
  // Faults of myna's own come before the slow reference.
  const Subject subject{checkpoint, flags.model.options};
  const Model& model = subject.model;
  const std::shared_ptr<const Tokenizer> tokenizer = load_tokenizer(checkpoint);
  const Recording recording = obtain_recording(flags, checkpoint);
  const Limits limits = choose_limits(flags, checkpoint);

  Verdict verdict;
  for_each_prompt(flags, subject, recording, [&](Runner& runner, const auto& prompt) {
    compare_outputs(runner, prompt, verdict.agreement);
  });
  verdict.outputs_agree = limits.allow(verdict.agreement);
  if (!verdict.outputs_agree)
    find_bad_layer(flags, checkpoint, recording, limits.layer_error, verdict);
  if (tokenizer) {
    verdict.texts = static_cast<int>(recording.texts.size());
    verdict.tokenizer_fault = tokenizer_difference(*tokenizer, recording.texts);
  }
  flags.json ? print_json(model, verdict) : print_text(model, verdict, limits);
  return verdict.passed() ? 0 : 1;
}

}  // namespace
}  // namespace myna::verify

namespace myna {

int verify_command(CommandLine& line) {
  verify::Flags flags;
  flags.declare(line);
  line.parse();
  return verify::run(flags);
}

}  // namespace myna
