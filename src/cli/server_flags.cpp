#include "cli/server_flags.h"

#include "base/file.h"
#include "base/log.h"

namespace myna {
namespace {

Argument& declare_list(CommandLine& line, std::string_view spelling, std::vector<std::string>& list,
                       std::string help) {
  const auto add = [&list](const std::string& text) {
    const std::vector<std::string> items = split_list(text);
    require(!items.empty(), "expected a list with at least one item");
    list.insert(list.end(), items.begin(), items.end());
  };
  return line.on_value(spelling, add, std::move(help));
}

Argument& declare_seconds(CommandLine& line, std::string_view spelling, double& seconds,
                          std::string_view help) {
  const auto set = [&seconds](const std::string& text) {
    seconds = parse_as<double>(text);
    require(seconds > 0 && seconds <= 1e9, "expected a positive number of seconds, not {}", text);
  };
  return line.on_value(spelling, set, fmt::format("{} (default: {})", help, seconds));
}

/// A file without keys is an error, since the server would then be open to all.
void read_key_file(const std::string& path, std::vector<std::string>& keys) {
  const size_t before = keys.size();
  for (const std::string& text : split_list(read_file(path), '\n')) {
    const size_t begin = text.find_first_not_of(" \t\r");
    if (begin == std::string::npos || text[begin] == '#') continue;
    keys.push_back(text.substr(begin, text.find_last_not_of(" \t\r") + 1 - begin));
  }
  require(keys.size() > before, "{} holds no key", path);
}

void declare_network(CommandLine& line, server::ServerOptions& options) {
  server::AccessRules& access = options.settings.access;
  const auto set_port = [&options](const std::string& text) {
    options.network.port = parse_as<int>(text);
    require(options.network.port >= 0 && options.network.port <= 65535, "{} is not a port", text);
  };
  const auto set_prefix = [&options](std::string text) {
    require(text.empty() || text.starts_with('/'), "expected a path that starts with /");
    if (text.ends_with('/')) text.pop_back();
    options.settings.path_prefix = std::move(text);
  };
  const auto read_keys = [&access](const std::string& path) {
    read_key_file(path, access.api_keys);
  };
  line.heading("Server");
  line.option("--host HOST", options.network.host, "Where to listen (default: 127.0.0.1)")
      .env("LLAMA_ARG_HOST");
  line.on_value("--port PORT", set_port, "0 for any free one (default: 8080)")
      .env("LLAMA_ARG_PORT");
  line.on_value("--api-prefix PATH", set_prefix, "A path in front of every route")
      .env("LLAMA_ARG_API_PREFIX");
  declare_list(line, "--api-key KEYS", access.api_keys, "Keys, one of which a caller must give")
      .env("LLAMA_API_KEY");
  line.on_value("--api-key-file FILE", read_keys, "The same, one a line")
      .env("LLAMA_ARG_API_KEY_FILE");
  declare_list(line, "--allow-hosts NAMES", access.hosts, "Names in Host, beside localhost; or *");
  declare_list(line, "--cors-origins ORIGINS", access.origins, "Pages that may call, or *")
      .env("LLAMA_ARG_CORS_ORIGINS");
  line.flag("--no-webui, --no-ui", options.settings.web_page, "Serve no web page", false)
      .env("LLAMA_ARG_NO_WEBUI");
}

void declare_chat(CommandLine& line, server::Settings& settings) {
  server::ReasoningOptions& reasoning = settings.reasoning;
  const auto set_variables = [&settings](const std::string& text) {
    settings.template_variables = server::Field::parse(text, "the value");
    require(settings.template_variables.is_object(), "expected a JSON object");
  };
  const auto set_switch = [&reasoning](const std::string& text) {
    reasoning.enabled = text == "auto" ? std::nullopt : std::optional(parse_as<bool>(text));
  };
  const auto set_place = [&reasoning](const std::string& text) {
    require(text == "auto" || text == "deepseek" || text == "none",
            "expected auto, deepseek or none, not \"{}\"", text);
    reasoning.in_content = text == "none";
  };
  line.heading("Chat");
  line.on_value("--chat-template-kwargs JSON", set_variables, "Variables for the template")
      .env("LLAMA_ARG_CHAT_TEMPLATE_KWARGS");
  line.on_value("-rea, --reasoning [on|off|auto]", set_switch, "Whether the model thinks first")
      .env("LLAMA_ARG_REASONING");
  line.option("--reasoning-effort LEVEL", reasoning.effort, "For the templates that read it")
      .env("LLAMA_ARG_REASONING_EFFORT");
  line.option("--reasoning-budget N", reasoning.budget, "The most tokens of reasoning; -1 for any")
      .env("LLAMA_ARG_THINK_BUDGET");
  line.on_value("--reasoning-format FORMAT", set_place, "none leaves reasoning in the content")
      .env("LLAMA_ARG_THINK");
}

void declare_sizes(CommandLine& line, http::Options& network, server::RequestLimits& limits) {
  line.heading("Limits");
  declare_limit(line, "--max-body-bytes N", network.max_body_bytes, "Of one request");
  declare_limit(line, "--max-total-body-bytes N", network.max_total_body_bytes, "Of all at once");
  declare_limit(line, "--max-header-bytes N", network.max_header_bytes, "Of one request");
  declare_limit(line, "--max-headers N", network.max_headers, "In one request");
  declare_limit(line, "--max-connections N", network.max_connections, "Open at once");
  declare_limit(line, "--max-unsent-bytes N", network.max_unsent_bytes, "Before a stream pauses");
  declare_limit(line, "--max-messages N", limits.messages, "In one request");
  declare_limit(line, "--max-tools N", limits.tools, "In one request");
  declare_limit(line, "--max-tool-name-bytes N", limits.tool_name_bytes, "Of each tool");
  declare_limit(line, "--max-stop-strings N", limits.stop_strings, "In one request");
  declare_limit(line, "--max-stop-bytes N", limits.stop_string_bytes, "Of each stop string");
  declare_limit(line, "--max-choices N", limits.choices, "Replies to one request");
  declare_limit(line, "--max-logprobs N", limits.top_logprobs, "Alternatives to each token");
}

void declare_times(CommandLine& line, http::Options& network, server::Settings& settings) {
  const auto set_ping = [&settings](const std::string& text) {
    settings.keep_alive_seconds = std::min(parse_as<double>(text), 1e9);
  };
  line.heading("Times, in seconds");
  declare_seconds(line, "--read-timeout S", network.read_seconds, "For headers, or a stalled body");
  declare_seconds(line, "--idle-timeout S", network.idle_seconds, "Between requests");
  declare_seconds(line, "-to, --timeout S", network.write_seconds,
                  "For a client that reads nothing")
      .env("LLAMA_ARG_TIMEOUT");
  declare_seconds(line, "--drain-timeout S", network.drain_seconds, "From SIGTERM to the exit");
  declare_seconds(line, "--stall-timeout S", settings.stall_seconds, "A longer step is unhealthy");
  line.on_value("--sse-ping-interval S", set_ping,
                "Between keep-alives; -1 for none (default: 15)");
}

void declare_foreign(CommandLine& line, std::string_view spelling, std::function<void()> react,
                     std::string variable = "") {
  if (line.find(spelling.substr(0, spelling.find_first_of(", "))) != nullptr) return;
  const auto on_value = [react](const std::string& /*text*/) { react(); };
  const bool takes_value = spelling.ends_with(" X");
  (takes_value ? line.on_value(spelling, on_value, "")
               : line.on_flag(spelling, std::move(react), ""))
      .env(std::move(variable));
}

/// llama-server's other flags. Those that would change a reply, or who can read it, are refused.
void declare_foreign_flags(CommandLine& line) {
  line.heading("");
  for (const char* spelling : {"--metrics", "--slots", "--webui, --ui", "--no-context-shift",
                               "--no-mmproj", "--no-mmproj-offload", "--threads-http X"}) {
    declare_foreign(line, spelling, [] {});
  }
  for (const std::string_view spelling :
       {"--model-draft, -md X", "--gpu-layers-draft, -ngld X", "--spec-type X",
        "--spec-draft-n-max X", "--split-mode, -sm X", "--tensor-split, -ts X", "--main-gpu, -mg X",
        "--cpu-moe, -cmoe", "--n-cpu-moe, -ncmoe X", "--override-tensor, -ot X", "--keep X",
        "--slot-save-path X", "--sleep-idle-seconds X", "--slot-prompt-similarity, -sps X",
        "--log-file X", "--numa X", "--no-slots", "--no-cont-batching, -nocb"}) {
    const std::string_view name = spelling.substr(0, spelling.find_first_of(", "));
    declare_foreign(line, spelling, [name] { log(LogLevel::Warning, "{} has no effect", name); });
  }
  constexpr std::pair<const char*, const char*> refused[] = {
      {"--embeddings, --embedding", "LLAMA_ARG_EMBEDDINGS"},
      {"--reranking, --rerank", "LLAMA_ARG_RERANKING"},
      {"--pooling X", "LLAMA_ARG_POOLING"},
      {"--mmproj, -mm X", "LLAMA_ARG_MMPROJ"},
      {"--model-url, -mu X", "LLAMA_ARG_MODEL_URL"},
      {"--models-preset X", "LLAMA_ARG_MODELS_PRESET"},
      {"--context-shift", "LLAMA_ARG_CONTEXT_SHIFT"},
      {"--rope-scaling X", "LLAMA_ARG_ROPE_SCALING_TYPE"},
      {"--rope-scale X", "LLAMA_ARG_ROPE_SCALE"},
      {"--yarn-orig-ctx X", "LLAMA_ARG_YARN_ORIG_CTX"},
      {"--ssl-key-file X", "LLAMA_ARG_SSL_KEY_FILE"},
      {"--ssl-cert-file X", "LLAMA_ARG_SSL_CERT_FILE"},
      {"--override-kv X", ""},
      {"--lora X", ""},
      {"--grammar X", ""},
      {"--grammar-file X", ""},
      {"--json-schema, -j X", ""}};
  for (const auto& [spelling, variable] : refused) {
    declare_foreign(
        line, spelling, [] { fail(ErrorKind::Unsupported, "myna does not support it"); }, variable);
  }
}

}  // namespace

Argument& declare_limit(CommandLine& line, std::string_view spelling, size_t& limit,
                        std::string_view help) {
  const auto set = [&limit](const std::string& text) {
    require(parse_as<int64_t>(text) > 0, "expected a positive integer, not {}", text);
    limit = parse_as<int64_t>(text);
  };
  return line.on_value(spelling, set, fmt::format("{} (default: {})", help, limit));
}

void declare_server_flags(CommandLine& line, server::ServerOptions& options) {
  declare_network(line, options);
  declare_chat(line, options.settings);
  declare_foreign_flags(line);
  declare_times(line, options.network, options.settings);
  declare_sizes(line, options.network, options.settings.limits);
}

}  // namespace myna
