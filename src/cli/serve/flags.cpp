#include "cli/serve/flags.h"

#include <algorithm>

#include "base/text_file.h"
#include "server/json_text.h"

namespace myna {
namespace {

Argument& declare_names(CommandLine& line, std::string_view spelling,
                        std::vector<std::string>& list, std::string help) {
  const auto add = [&list](const std::string& text) {
    const std::vector<std::string> items = split_list(text);
    require(!items.empty(), "expected a list with at least one item");
    list.insert(list.end(), items.begin(), items.end());
  };
  return line.on_value(spelling, add, std::move(help));
}

/// A file without keys is an error, since the server would then be open to all.
void read_key_file(const std::string& path, std::vector<std::string>& keys) {
  const size_t before = keys.size();
  for (const std::string& text : split_list(read_text_file(path), '\n')) {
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
  line.option("--host HOST", options.network.host,
              "An address, or a path that ends in .sock (default: 127.0.0.1)")
      .env("LLAMA_ARG_HOST");
  line.on_value("--port PORT", set_port, "0 for any free one (default: 8080)")
      .env("LLAMA_ARG_PORT");
  line.on_value("--api-prefix PATH", set_prefix, "A path in front of every route")
      .env("LLAMA_ARG_API_PREFIX");
  declare_names(line, "--api-key KEYS", access.api_keys, "Keys, one of which a caller must give")
      .env("LLAMA_API_KEY");
  line.on_value("--api-key-file FILE", read_keys, "The same, one a line")
      .env("LLAMA_ARG_API_KEY_FILE");
  declare_names(line, "--allow-hosts NAMES", access.hosts, "Names in Host, beside localhost; or *");
  declare_names(line, "--cors-origins ORIGINS", access.origins, "Pages that may call, or *")
      .env("LLAMA_ARG_CORS_ORIGINS");
  line.option("--ui, --webui [on|off]", options.settings.web_page,
              "Serve the web page (default: on)")
      .env("LLAMA_ARG_UI");
  line.flag("--no-ui, --no-webui", options.settings.web_page, "Serve none", false)
      .env("LLAMA_ARG_NO_WEBUI");
  line.option("--slots [on|off]", options.settings.slots, "Serve /slots (default: on)")
      .env("LLAMA_ARG_ENDPOINT_SLOTS");
  line.flag("--no-slots", options.settings.slots, "Do not serve it", false)
      .env("LLAMA_ARG_NO_ENDPOINT_SLOTS");
  line.option("--slot-save-path DIR", options.settings.slot_folder,
              "Where clients may save slots, and restore them from");
}

void declare_chat(CommandLine& line, server::RequestDefaults& defaults) {
  server::ReasoningOptions& reasoning = defaults.reasoning;
  const auto set_variables = [&defaults](const std::string& text) {
    defaults.template_variables = server::Field::parse(text, "the value");
    require(defaults.template_variables.is_object(), "expected a JSON object");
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
  line.option("--prefill-assistant [on|off]", defaults.continues_assistant,
              "Continue a last message of the assistant's (default: on)")
      .env("LLAMA_ARG_PREFILL_ASSISTANT");
  line.flag("--no-prefill-assistant", defaults.continues_assistant, "Answer it instead", false)
      .env("LLAMA_ARG_NO_PREFILL_ASSISTANT");
}

void declare_replies(CommandLine& line, server::RequestDefaults& defaults) {
  using Kind = server::OutputFormat::Kind;
  const auto declare_format = [&](std::string_view spelling, Kind kind, const char* help) {
    const auto set = [&defaults, kind,
                      is_file = spelling.ends_with("FILE")](const std::string& given) {
      const std::string text = is_file ? read_constraint_file(given) : given;
      const std::string json = kind == Kind::Gbnf ? server::Value(text).text() : text;
      defaults.format = {
          kind, server::Field::parse(json, "the value").named("the server's grammar or schema")};
    };
    line.on_value(spelling, set, help);
  };
  Request& request = defaults.request;
  line.heading("Replies, where a request does not say");
  declare_format("--grammar GBNF", Kind::Gbnf, "A grammar that they must match");
  declare_format("--grammar-file FILE", Kind::Gbnf, "The same, from a file");
  declare_format("-j, --json-schema JSON", Kind::JsonSchema, "A schema that they must match");
  declare_format("-jf, --json-schema-file FILE", Kind::JsonSchema, "The same, from a file");
  line.option("-r, --reverse-prompt TEXT", request.stop_strings, "A stop string; may be repeated");
  line.flag("-sp, --special", request.show_special_tokens, "Show special tokens");
  line.option("--cache-prompt [on|off]", request.cache_prompt, "Use the prefix cache (default: on)")
      .env("LLAMA_ARG_CACHE_PROMPT");
  line.flag("--no-cache-prompt", request.cache_prompt, "Do not use it", false)
      .env("LLAMA_ARG_NO_CACHE_PROMPT");
  line.option("--embd-normalize N", defaults.embedding_norm,
              "The norm of embeddings; -1 for none (default: 2)");
}

/// Only the hub's addresses, since only its files can be verified and cached.
void set_model_address(const std::string& address, ModelFlags& model) {
  constexpr std::string_view branch = "/resolve/main/";
  const std::string_view rest =
      server::plain_model_name(std::string_view(address).substr(0, address.find('?')));
  const size_t repository_end = rest.find(branch);
  const std::string_view repository = rest.substr(0, repository_end);
  require(repository_end != std::string_view::npos &&
              std::count(repository.begin(), repository.end(), '/') == 1,
          "expected https://huggingface.co/OWNER/NAME{}FILE; download any other file, and give it "
          "with -m",
          branch);
  model.name = repository;
  model.hub.file = rest.substr(repository_end + branch.size());
}

void declare_models(CommandLine& line, ServeFlags& flags) {
  server::PoolOptions& pool = flags.server.models;
  const auto set_address = [&flags](const std::string& text) {
    set_model_address(text, flags.model);
  };
  const auto set_count = [&pool](const std::string& text) {
    const int count = parse_as<int>(text);
    require(count >= 0, "expected a count, or 0 for no limit, not {}", count);
    pool.max_models = count == 0 ? SIZE_MAX : count;
  };
  const auto set_memory = [&pool](const std::string& text) {
    require(parse_as<int>(text) > 0, "expected a positive integer, not {}", text);
    pool.max_bytes = static_cast<size_t>(parse_as<int>(text)) << 20;
  };
  flags.model.declare(line);
  line.on_value("-mu, --model-url URL", set_address, "The address of a file on the hub")
      .env("LLAMA_ARG_MODEL_URL");
  line.option("-a, --alias NAMES", flags.aliases, "What the API calls the model")
      .env("LLAMA_ARG_ALIAS");
  line.heading("Several models (without any, those of the Hugging Face cache are offered)");
  line.option("--models-dir DIR", flags.models_folder, "A folder of models to load on demand")
      .env("LLAMA_ARG_MODELS_DIR");
  line.option("--models-preset FILE", flags.presets_file, "An INI file of flags for each model")
      .env("LLAMA_ARG_MODELS_PRESET");
  line.on_value("--models-max N", set_count, "Models loaded at once; 0 for any number (default: 4)")
      .env("LLAMA_ARG_MODELS_MAX");
  line.on_value("--models-memory MIB", set_memory, "For their weights (default: what is free)");
  line.option("--sleep-idle-seconds S", pool.idle_seconds,
              "Unload a model that is idle this long (default: -1, never)");
}

}  // namespace

void ServeFlags::declare(CommandLine& line) {
  declare_models(line, *this);
  declare_network(line, server);
  line.option("--log-file FILE", log_file, "Also append the log to this file")
      .env("LLAMA_ARG_LOG_FILE");
  line.flag("--list-devices", lists_devices, "Print the names that --device takes, and exit");
  engine.declare(line);
  declare_sampling_flags(line, defaults.request);
  declare_chat(line, defaults);
  declare_replies(line, defaults);
  declare_limit_flags(line, *this);
  declare_foreign_flags(line);
}

}  // namespace myna
