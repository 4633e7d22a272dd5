// The flags that choose drafters, in llama-server's spelling.
#include <algorithm>

#include "cli/engine_flags.h"
#include "model/weights/separate_head.h"

namespace myna {
namespace {

constexpr int most_draft_tokens = 1024;

void add_drafter(const std::string& type, SpeculationFlags& flags, SpeculationOptions& options) {
  constexpr std::string_view lookups[] = {"ngram",         "ngram-simple", "ngram-map-k",
                                          "ngram-map-k4v", "ngram-mod",    "ngram-cache"};
  if (std::count(std::begin(lookups), std::end(lookups), type) > 0) {
    options.ngram_lookup = true;
  } else if (type == "draft-mtp") {
    options.own_head = true;
  } else if (type == "draft-simple") {
    flags.needs_model = true;
  } else if (type != "none") {
    fail(ErrorKind::Unsupported,
         "\"{}\" is not supported: choose from none, draft-simple, draft-mtp and ngram-simple",
         type);
  }
}

Argument& declare_draft_length(CommandLine& line, std::string_view spelling, int& target,
                               std::string_view help) {
  const auto set = [&target](const std::string& text) {
    target = parse_as<int>(text);
    require(target >= 0 && target <= most_draft_tokens, "expected 0 to {}, not {}",
            most_draft_tokens, target);
  };
  return line.on_value(spelling, set, fmt::format("{} (default: {})", help, target));
}

/// A drafter shares the main model's device and cache types, and one lookup serves for every kind.
void declare_ignored_draft_flags(CommandLine& line) {
  line.heading("");
  const auto ignore = [](const std::string&) {};
  for (const char* spelling :
       {"-ngld, --spec-draft-ngl, --gpu-layers-draft, --n-gpu-layers-draft N",
        "-devd, --spec-draft-device, --device-draft X", "-cd, --ctx-size-draft N",
        "-td, --spec-draft-threads, --threads-draft N",
        "-tbd, --spec-draft-threads-batch, --threads-batch-draft N",
        "-ctkd, --spec-draft-type-k, --cache-type-k-draft X",
        "-ctvd, --spec-draft-type-v, --cache-type-v-draft X",
        "-otd, --spec-draft-override-tensor, --override-tensor-draft X",
        "-ncmoed, --spec-draft-n-cpu-moe, --n-cpu-moe-draft N",
        "--spec-draft-p-split, --draft-p-split X", "--spec-ngram-mod-n-min N",
        "--spec-ngram-mod-n-max N", "--spec-ngram-mod-n-match N"}) {
    line.on_value(spelling, ignore, "");
  }
  for (const char* kind : {"simple", "map-k", "map-k4v"}) {
    for (const char* setting : {"size-n", "size-m", "min-hits"}) {
      line.on_value(fmt::format("--spec-ngram-{}-{} N", kind, setting), ignore, "");
    }
  }
  for (const char* spelling : {"-cmoed, --spec-draft-cpu-moe, --cpu-moe-draft",
                               "--spec-draft-backend-sampling, --no-spec-draft-backend-sampling"}) {
    line.on_flag(
        spelling, [] {}, "");
  }
}

std::filesystem::path locate_drafter(const std::string& name, const ModelFlags& main) {
  return ModelFlags{.name = name, .hub = {.token = main.hub.token, .offline = main.hub.offline}}
      .locate();
}

}  // namespace

void SpeculationFlags::declare(CommandLine& line, SpeculationOptions& options) {
  line.heading("Speculation");
  line.on_value(
          "--spec-type TYPES",
          [this, &options](const std::string& text) {
            for (const std::string& type : split_list(text)) add_drafter(type, *this, options);
          },
          "Drafters, separated by commas: ngram-simple, draft-mtp, draft-simple (default: none)")
      .env("LLAMA_ARG_SPEC_TYPE");
  line.flag("--spec-default", options.ngram_lookup, "The same as --spec-type ngram-simple");
  line.option("-md, --spec-draft-model, --model-draft MODEL", model,
              "A smaller model with the same vocabulary, or for draft-mtp the file of a head")
      .env("LLAMA_ARG_SPEC_DRAFT_MODEL");
  line.option("-hfd, -hfrd, --spec-draft-hf, --hf-repo-draft NAME", model, "The same, by hub name")
      .env("LLAMA_ARG_SPEC_DRAFT_HF_REPO");
  declare_draft_length(line, "--spec-draft-n-max, --draft-max N", options.max_draft_tokens,
                       "The longest draft")
      .env("LLAMA_ARG_SPEC_DRAFT_N_MAX");
  declare_draft_length(line, "--spec-draft-n-min, --draft-min N", options.min_draft_tokens,
                       "The shortest; the length adapts between the two")
      .env("LLAMA_ARG_SPEC_DRAFT_N_MIN");
  line.option("--spec-draft-p-min, --draft-p-min X", options.min_draft_probability,
              "End a draft where its likeliest token is less likely than this (default: 0)")
      .env("LLAMA_ARG_SPEC_DRAFT_P_MIN");
  line.on_value(
      "--spec-draft-sampling MODE",
      [&options](const std::string& text) {
        options.greedy_drafts = text == "greedy";
        require(options.greedy_drafts || text == "probabilistic",
                "expected probabilistic or greedy, not \"{}\"", text);
      },
      "probabilistic (default) or greedy");
  declare_ignored_draft_flags(line);
}

std::optional<Checkpoint> SpeculationFlags::separate_head(const ModelFlags& main) const {
  if (model.empty()) return std::nullopt;
  Checkpoint file = open_checkpoint(locate_drafter(model, main));
  return is_separate_head(file) ? std::optional(std::move(file)) : std::nullopt;
}

std::shared_ptr<const LoadedModel> SpeculationFlags::load(const ModelFlags& main,
                                                          int context_length) const {
  require(!needs_model || !model.empty(), "--spec-type draft-simple needs a draft model (-md)");
  if (model.empty() || separate_head(main)) return nullptr;
  LoadOptions loading;
  loading.model.architecture_folders = main.options.architecture_folders;
  loading.model.context_length = context_length;
  return std::make_shared<const LoadedModel>(
      load_model_files(locate_drafter(model, main), loading));
}

}  // namespace myna
