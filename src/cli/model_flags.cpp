#include "cli/model_flags.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "cli/progress_meter.h"
#include "cli/weight_flags.h"

namespace myna {
namespace {

/// As llama.cpp writes it: KEY=TYPE:VALUE.
void add_override(const std::string& text, Metadata& overrides) {
  const size_t equals = text.find('='), colon = text.find(':', equals);
  require(colon != std::string::npos, "expected KEY=TYPE:VALUE, not \"{}\"", text);
  const std::string type = text.substr(equals + 1, colon - equals - 1);
  const std::string value = text.substr(colon + 1);
  MetadataValue entry{MetadataType::String, value};
  if (type == "int") {
    entry = {MetadataType::I64, parse_as<int64_t>(value)};
  } else if (type == "float") {
    entry = {MetadataType::F32, parse_as<double>(value)};
  } else if (type == "bool") {
    entry = {MetadataType::Bool, int64_t{parse_as<bool>(value)}};
  } else {
    require(type == "str", "the type must be int, float, bool or str, not \"{}\"", type);
  }
  overrides.entries.insert_or_assign(text.substr(0, equals), std::move(entry));
}

void declare_overrides(CommandLine& line, Metadata& overrides) {
  line.on_value(
      "--override-kv KEY=TYPE:VALUE",
      [&](const std::string& list) {
        for (const std::string& text : split_list(list)) add_override(text, overrides);
      },
      "Replace a GGUF key; TYPE is int, float, bool or str");
  const auto shorthand = [&](const char* spelling, const std::string& key, const char* help,
                             const char* variable) {
    const auto set = [&overrides, key](const std::string& value) {
      // For llama.cpp, 0 means the model's own.
      if (value != "0") add_override(fmt::format("*.rope.{}:{}", key, value), overrides);
    };
    line.on_value(spelling, set, help).env(variable);
  };
  shorthand("--rope-scaling KIND", "scaling.type=str", "none, linear or yarn",
            "LLAMA_ARG_ROPE_SCALING_TYPE");
  shorthand("--rope-scale N", "scaling.factor=float", "Stretch the context N times",
            "LLAMA_ARG_ROPE_SCALE");
  shorthand("--rope-freq-base N", "freq_base=float", "RoPE's base", "LLAMA_ARG_ROPE_FREQ_BASE");
  shorthand("--yarn-orig-ctx N", "scaling.original_context_length=int", "The context before YaRN",
            "LLAMA_ARG_YARN_ORIG_CTX");
}

void declare_embedding(CommandLine& line, ModelOptions& options) {
  line.flag("--embeddings, --embedding", options.embeds,
            "Load a decoder to embed texts; embedders and rerankers need no flag")
      .env("LLAMA_ARG_EMBEDDINGS");
  line.flag("--reranking, --rerank", options.embeds, "The same").env("LLAMA_ARG_RERANKING");
  line.on_value(
          "--pooling KIND",
          [&](const std::string& kind) {
            constexpr std::array<std::string_view, 4> kinds = {"none", "mean", "cls", "last"};
            options.embeds = true;
            if (kind == "rank") return;
            const auto* found = std::find(kinds.begin(), kinds.end(), kind);
            require(found != kinds.end(), "expected none, mean, cls, last or rank, not \"{}\"",
                    kind);
            options.pooling = static_cast<Pooling>(found - kinds.begin());
          },
          "none, mean, cls, last or rank (default: the checkpoint's own)")
      .env("LLAMA_ARG_POOLING");
}

}  // namespace

void ModelFlags::declare(CommandLine& line) {
  line.heading("Model");
  line.positional("MODEL", name, "A GGUF file, a Hugging Face folder, or owner/name[:QUANT]");
  line.option("-m, --model MODEL", name, "The same as MODEL").env("LLAMA_ARG_MODEL");
  line.option("-hf, -hfr, --hf-repo NAME", name, "A hub name").env("LLAMA_ARG_HF_REPO");
  declare_loading(line);
  declare_embedding(line, options);
}

void ModelFlags::declare_loading(CommandLine& line) {
  line.option("-hff, --hf-file FILE", hub.file, "An exact file of the hub repository")
      .env("LLAMA_ARG_HF_FILE");
  line.option("-hft, --hf-token TOKEN", hub.token, "The hub's access token (default: $HF_TOKEN)");
  line.flag("--offline", hub.offline, "Download nothing").env("LLAMA_ARG_OFFLINE");
  line.on_value(
      "--architectures DIR",
      [this](const std::string& folder) { options.architecture_folders.emplace_back(folder); },
      "A folder of your own architecture files");
  line.option("--architecture NAME", options.architecture,
              "Use this architecture, whatever the checkpoint calls itself");
  declare_overrides(line, options.overrides);
  declare_weight_flags(line, options.weights);
}

std::filesystem::path ModelFlags::locate() const {
  require(!name.empty(), "no model was named: give a GGUF file, a folder or a hub name with -m");
  HubOptions with_progress = hub;
  with_progress.on_progress = [meter = ProgressMeter()](const DownloadProgress& progress) mutable {
    meter.show(progress.file, progress.done_bytes, progress.total_bytes);
  };
  return locate_model(name, with_progress);
}

}  // namespace myna
