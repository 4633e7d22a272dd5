#include "cli/run/conversation.h"

#include <nlohmann/json.hpp>

#include "base/log.h"
#include "engine/constraints.h"

namespace myna {

struct Conversation::Rules {
  Json variables = Json::object();
  std::optional<Grammar> grammar;
  std::optional<ReplyFormat> format;  ///< Present in a chat.
};

namespace {

std::optional<Grammar> compile_run_grammar(const RunSettings& settings, const LoadedModel& loaded) {
  if (settings.grammar.empty() && settings.schema.empty()) return std::nullopt;
  const GrammarCompiler compiler(loaded.tokenizer);
  const Grammar grammar = settings.schema.empty()
                              ? compiler.from_gbnf(settings.grammar)
                              : compiler.from_schema(parse_json(settings.schema, "--json-schema"));
  for (const std::string& keyword : grammar.unenforced()) {
    log(LogLevel::Warning, "the schema's {} is not enforced", keyword);
  }
  return grammar;
}

}  // namespace

Conversation::Conversation(const RunSettings& settings, const Engine& engine)
    : settings_(settings), engine_(engine) {
  const LoadedModel& loaded = engine.loaded();
  require(loaded.tokenizer != nullptr, "{} has no tokenizer", loaded.path.string());
  auto rules = std::make_unique<Rules>();
  if (!settings.template_variables.empty()) {
    rules->variables = parse_json(settings.template_variables, "--chat-template-kwargs");
    require(rules->variables.is_object(), "--chat-template-kwargs must be a JSON object");
  }
  if (settings.reasons) rules->variables["enable_thinking"] = *settings.reasons;
  rules->grammar = compile_run_grammar(settings, loaded);
  if (settings.chats.value_or(settings.system || !loaded.chat_template->is_fallback())) {
    rules->format.emplace(*loaded.chat_template, loaded.tokenizer,
                          settings.model.options.architecture_folders);
  }
  rules_ = std::move(rules);
}

Conversation::~Conversation() = default;

bool Conversation::is_chat() const { return rules_->format.has_value(); }

Request Conversation::chat_request(const std::string& text) {
  Json messages = Json::array();
  const auto add = [&](const char* role, const std::string& content) {
    messages.push_back({{"role", role}, {"content", content}});
  };
  if (settings_.system) add("system", *settings_.system);
  for (const Turn& turn : turns_) {
    add("user", turn.text);
    add("assistant", turn.reply);
    if (!turn.reasoning.empty()) messages.back()["reasoning_content"] = turn.reasoning;
  }
  add("user", text);

  if (!rules_->format) fail(ErrorKind::Internal, "this is no chat");
  const ReplyFormat& format = *rules_->format;
  const MarkedText prompt = format.render(messages, {.variables = &rules_->variables});
  const int budget = settings_.reasons == false ? 0 : settings_.reasoning_budget;
  Request request = settings_.request;
  request.prompt = engine_.tokenizer().encode(prompt, {.add_special = false});
  request.shown_tokens = format.marker_tokens();
  const ReplyPlan plan = format.plan(prompt, {.answer = rules_->grammar,
                                              .reasoning_budget = budget,
                                              .reasoning_in_text = request.show_special_tokens});
  parser_ = plan.make_parser();
  if (auto constraint = plan.make_constraint()) {
    request.constraint = constraint_from(std::move(*constraint));
  }
  if (auto end = engine_.loaded().chat_template->end_of_turn())
    request.stop_strings.push_back(*end);
  return request;
}

Request Conversation::text_request(const std::string& text) const {
  Request request = settings_.request;
  request.prompt = engine_.tokenizer().encode({text}, {});
  if (const auto& grammar = rules_->grammar) {
    request.constraint = constraint_from(GrammarMatcher(*grammar));
  }
  return request;
}

Request Conversation::ask(const std::string& text) {
  current_ = {text};
  if (!is_chat()) return text_request(text);
  Request request = chat_request(text);
  while (request.shift_context_after && !turns_.empty() &&
         std::ssize(request.prompt) >= engine_.context_length()) {
    const auto dropped = (std::ssize(turns_) + 1) / 2;
    log(LogLevel::Info, "the context is full, so the oldest {} of {} turns are dropped", dropped,
        turns_.size());
    turns_.erase(turns_.begin(), turns_.begin() + dropped);
    request = chat_request(text);
  }
  return request;
}

std::vector<ReplyDelta> Conversation::hear(std::string_view text, bool is_last) {
  std::vector<ReplyDelta> deltas = {{.text = std::string(text)}};
  if (parser_) deltas = parser_->push(text);
  if (parser_ && is_last) {
    for (ReplyDelta& delta : parser_->finish()) deltas.push_back(std::move(delta));
  }
  for (const ReplyDelta& delta : deltas) {
    (delta.kind == ReplyDelta::Kind::Reasoning ? current_.reasoning : current_.reply) += delta.text;
  }
  if (is_last) turns_.push_back(std::move(current_));
  return deltas;
}

std::string Conversation::take_last_turn() {
  require(!turns_.empty(), "there is no reply to write again");
  std::string text = std::move(turns_.back().text);
  turns_.pop_back();
  return text;
}

}  // namespace myna
