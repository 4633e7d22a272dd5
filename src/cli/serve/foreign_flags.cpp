// llama-server's flags that have no counterpart here. They are left out of the help.
#include <algorithm>

#include "base/log.h"
#include "cli/serve/flags.h"

namespace myna {
namespace {

// clang-format off
/// They ask for what is always so.
constexpr std::string_view satisfied_flags[] = {
    "--jinja", "--metrics", "--no-context-shift", "--no-mmproj, --no-mmproj-auto", "--mmap",
    "--cont-batching, -cb", "--kv-unified, -kvu", "--models-autoload", "--log-timestamps",
    "--no-skip-chat-parsing", "--no-agent, -no-ag", "--no-ui-mcp-proxy, --no-webui-mcp-proxy"};

/// They tune speed, memory or logs. A last word X stands for a value.
constexpr std::string_view tuning_flags[] = {
    "--numa X", "--rpc X", "--no-host",
    "--kv-offload, -kvo", "--no-kv-offload, -nkvo", "--op-offload", "--no-op-offload",
    "--repack", "--no-repack, -nr", "--direct-io, -dio", "--no-direct-io, -ndio", "--check-tensors",
    "--cpu-mask, -C X", "--cpu-range, -Cr X", "--cpu-strict X", "--cpu-mask-batch, -Cb X",
    "--cpu-range-batch, -Crb X", "--cpu-strict-batch X", "--prio-batch X", "--poll-batch X",
    "--threads-http X", "--no-cont-batching, -nocb", "--no-kv-unified, -no-kvu",
    "--backend-sampling, -bs", "--reuse-port", "--mmproj-auto", "--mtmd-batch-max-tokens X",
    "--lookup-cache-static, -lcs X", "--lookup-cache-dynamic, -lcd X", "--adaptive-decay X",
    "--spec-draft-cpu-mask, --cpu-mask-draft, -Cd X", "--spec-draft-prio, --prio-draft X",
    "--spec-draft-cpu-range, --cpu-range-draft, -Crd X", "--spec-draft-poll, --poll-draft X",
    "--spec-draft-cpu-strict, --cpu-strict-draft X", "--spec-draft-ncmoe X", "--media-path X",
    "--spec-draft-cpu-mask-batch, --cpu-mask-batch-draft, -Cbd X",
    "--spec-draft-cpu-strict-batch, --cpu-strict-batch-draft X",
    "--spec-draft-prio-batch, --prio-batch-draft X", "--spec-draft-poll-batch, --poll-batch-draft X",
    "--cache-idle-slots", "--no-cache-idle-slots", "--slot-prompt-similarity, -sps X",
    "--no-models-autoload", "--props", "--tags X", "--no-jinja",
    "--mmproj-offload", "--no-mmproj-offload", "--image-min-tokens X", "--image-max-tokens X",
    "--gpu-layers-draft, --n-gpu-layers-draft, --spec-draft-ngl, -ngld X",
    "--device-draft, --spec-draft-device, -devd X", "--threads-draft, --spec-draft-threads, -td X",
    "--cache-type-k-draft, -ctkd X", "--cache-type-v-draft, -ctvd X",
    "--draft-p-min, --spec-draft-p-min X", "--spec-ngram-mod-n-min X", "--spec-ngram-mod-n-max X",
    "--spec-ngram-mod-n-match X", "--perf", "--no-perf", "--log-verbosity, --verbosity, -lv X",
    "--log-colors [on|off|auto]", "--log-prefix", "--no-log-prefix", "--no-log-timestamps",
    "--ui-config, --webui-config X", "--ui-config-file, --webui-config-file X"};

/// With the environment variable of each.
constexpr std::pair<std::string_view, const char*> refused_flags[] = {
    {"--mmproj, -mm X", "LLAMA_ARG_MMPROJ"}, {"--mmproj-url, -mmu X", "LLAMA_ARG_MMPROJ_URL"},
    {"--ssl-key-file X", "LLAMA_ARG_SSL_KEY_FILE"}, {"--ssl-cert-file X", "LLAMA_ARG_SSL_CERT_FILE"},
    {"--docker-repo, -dr X", "LLAMA_ARG_DOCKER_REPO"}, {"--path X", "LLAMA_ARG_STATIC_PATH"},
    {"--tools X", "LLAMA_ARG_TOOLS"}, {"--skip-chat-parsing", "LLAMA_ARG_SKIP_CHAT_PARSING"},
    {"--reasoning-budget-message X", "LLAMA_ARG_THINK_BUDGET_MESSAGE"},
    {"--reasoning-preserve", "LLAMA_ARG_REASONING_PRESERVE"},
    {"--rope-freq-scale X", "LLAMA_ARG_ROPE_FREQ_SCALE"},
    {"--yarn-ext-factor X", "LLAMA_ARG_YARN_EXT_FACTOR"},
    {"--yarn-attn-factor X", "LLAMA_ARG_YARN_ATTN_FACTOR"},
    {"--yarn-beta-slow X", "LLAMA_ARG_YARN_BETA_SLOW"},
    {"--yarn-beta-fast X", "LLAMA_ARG_YARN_BETA_FAST"},
    {"--control-vector X", ""}, {"--control-vector-scaled X", ""}, {"--spm-infill", ""},
    {"--lora-init-without-apply", ""}, {"--adaptive-target X", ""},
    {"--control-vector-layer-range X", ""}, {"--no-reasoning-preserve", ""},
    {"--cors-methods X", ""}, {"--cors-headers X", ""},
    {"--agent, -ag", ""}, {"--log-prompts-dir X", ""},
    {"--mcp-servers-config X", ""},
    {"--mcp-servers-json X", ""}};
// clang-format on

std::string_view first_name(std::string_view spelling) {
  return spelling.substr(0, spelling.find_first_of(", "));
}

void declare_foreign(CommandLine& line, std::string_view spelling, void (*react)(),
                     const char* variable = "") {
  if (line.find(first_name(spelling)) != nullptr) return;
  const auto on_value = [react](const std::string& /*text*/) { react(); };
  const bool takes_value = spelling.ends_with(" X") || spelling.ends_with(']');
  (takes_value ? line.on_value(spelling, on_value, "") : line.on_flag(spelling, react, ""))
      .env(variable);
}

}  // namespace

void declare_foreign_flags(CommandLine& line) {
  const auto ignore = [] {};
  const auto refuse = [] { fail(ErrorKind::Unsupported, "myna does not support it"); };
  line.heading("");
  for (const std::string_view spelling : satisfied_flags) declare_foreign(line, spelling, ignore);
  for (const std::string_view spelling : tuning_flags) declare_foreign(line, spelling, ignore);
  for (const auto& [spelling, variable] : refused_flags)
    declare_foreign(line, spelling, refuse, variable);
}

void warn_of_idle_flags(const CommandLine& line) {
  for (const std::string& word : line.words()) {
    const std::string name = word.substr(0, word.find('='));
    const Argument* argument = name.starts_with('-') ? line.find(name) : nullptr;
    if (argument == nullptr || !argument->heading.empty()) continue;
    const auto is_this = [&](std::string_view spelling) {
      return line.find(first_name(spelling)) == argument;
    };
    if (std::none_of(std::begin(satisfied_flags), std::end(satisfied_flags), is_this)) {
      log(LogLevel::Warning, "{} has no effect", name);
    }
  }
}

}  // namespace myna
