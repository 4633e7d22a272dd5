// The flags that raise or lower the server's limits.
#include <algorithm>
#include <limits>

#include "cli/serve/flags.h"

namespace myna {
namespace {

/// A positive size or count. The help shows its present value as the default.
template <class Integer>
void declare_limit(CommandLine& line, std::string_view spelling, Integer& limit,
                   std::string_view help) {
  const auto set = [&limit](const std::string& text) {
    const auto value = parse_as<int64_t>(text);
    require(value > 0, "expected a positive integer, not {}", text);
    limit = static_cast<Integer>(std::min<uint64_t>(value, std::numeric_limits<Integer>::max()));
  };
  line.on_value(spelling, set, fmt::format("{} (default: {})", help, limit));
}

double parse_seconds(const std::string& text) {
  const auto seconds = parse_as<double>(text);
  require(seconds > 0 && seconds <= 1e9, "expected a positive number of seconds, not {}", text);
  return seconds;
}

Argument& declare_seconds(CommandLine& line, std::string_view spelling, double& seconds,
                          std::string_view help) {
  const auto set = [&seconds](const std::string& text) { seconds = parse_seconds(text); };
  return line.on_value(spelling, set, fmt::format("{} (default: {})", help, seconds));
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
  declare_limit(line, "--max-embedding-inputs N", limits.embedding_inputs, "In one request");
  declare_limit(line, "--max-json-whitespace N", limits.json_whitespace, "Between two JSON tokens");
}

void declare_text_limits(CommandLine& line, GrammarLimits& grammars, jinja::Limits& templates) {
  declare_limit(line, "--max-grammar-bytes N", grammars.text_bytes, "Of a grammar's text");
  declare_limit(line, "--max-grammar-rules N", grammars.rules, "In one grammar");
  declare_limit(line, "--max-grammar-nesting N", grammars.nesting, "In one grammar");
  declare_limit(line, "--max-schema-nesting N", grammars.schema_nesting, "In one schema");
  declare_limit(line, "--max-schema-properties N", grammars.schema_properties, "In one schema");
  declare_limit(line, "--max-schema-enum-values N", grammars.schema_enum_values, "In one schema");
  declare_limit(line, "--max-template-bytes N", templates.source_bytes, "Of the chat template");
  declare_limit(line, "--max-template-nesting N", templates.nesting, "Of its blocks");
  declare_limit(line, "--max-template-depth N", templates.macro_depth, "Of its macros' calls");
  declare_limit(line, "--max-template-steps N", templates.steps, "For one prompt");
  declare_limit(line, "--max-template-output-bytes N", templates.output_bytes, "Of one prompt");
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
  line.on_value("--sse-ping-interval S", set_ping, "Between keep-alives; -1 for none (default: 15)")
      .env("LLAMA_ARG_SSE_PING_INTERVAL");
}

}  // namespace

void declare_limit_flags(CommandLine& line, ServeFlags& flags) {
  server::Settings& settings = flags.server.settings;
  declare_sizes(line, flags.server.network, settings.limits);
  declare_limit(line, "--max-queue N", flags.engine.options.max_waiting_requests,
                "Requests that wait for a place");
  declare_limit(line, "--max-stored-bytes N", settings.max_stored_bytes,
                "Of /v1/responses, in memory");
  declare_text_limits(line, flags.grammar_limits, flags.engine.template_limits);

  declare_times(line, flags.server.network, settings);
  declare_seconds(line, "--template-timeout S", flags.engine.template_limits.seconds,
                  "For one prompt");
  auto& compile_time = flags.grammar_limits.compile_time;
  const auto set_compile_time = [&compile_time](const std::string& text) {
    compile_time = std::chrono::milliseconds(static_cast<int64_t>(parse_seconds(text) * 1e3));
  };
  line.on_value(
      "--grammar-timeout S", set_compile_time,
      fmt::format("To compile a grammar or schema (default: {})", compile_time.count() / 1000));
}

}  // namespace myna
