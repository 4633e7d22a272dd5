#include "server/served_model.h"

#include "model/decision_model.h"
#include "server/field.h"
#include "server/json_text.h"
#include "server/model_source.h"
#include "text/reply_format.h"

namespace myna::server {
namespace {

/// False where the template refuses the roles, leaves a message out, or moves one.
bool renders_in_order(const ChatTemplate& chat_template, std::initializer_list<const char*> roles) {
  const auto content = [](size_t index) { return fmt::format("probe{}text", index); };
  List messages;
  size_t count = 0;
  for (const char* role : roles)
    messages.add(Object{{"role", role}, {"content", content(count++)}});
  try {
    const Field probe = Field::parse(messages.text(), "a probe");
    const std::string text = chat_template.render(probe.json()).text;
    size_t place = 0;
    for (size_t index = 0; index < count; ++index) place = text.find(content(index), place);
    return place != std::string::npos;
  } catch (const Error&) {
    return false;
  }
}

SystemMessages place_of_system_messages(const ChatTemplate& chat) {
  if (!renders_in_order(chat, {"user"})) return SystemMessages::FirstOnly;
  if (!renders_in_order(chat, {"system", "user"})) return SystemMessages::Nowhere;
  return renders_in_order(chat, {"system", "user", "assistant", "system", "user"})
             ? SystemMessages::Anywhere
             : SystemMessages::FirstOnly;
}

}  // namespace

ServedModel::ServedModel(std::unique_ptr<Engine> engine, ServingOptions options,
                         const GrammarLimits& limits)
    : options_(std::move(options)),
      engine_(std::move(engine)),
      weights_(weight_totals(model().program)),
      file_bytes_(weight_file_bytes(engine_->loaded().path)),
      files_(weight_files(engine_->loaded().path)) {
  const LoadedModel& loaded = engine_->loaded();
  if (!loaded.tokenizer || model().embedder) return;
  grammars_ = std::make_shared<GrammarCompiler>(loaded.tokenizer, limits);
  reply_format_ = std::make_shared<ReplyFormat>(chat_template(), loaded.tokenizer,
                                                options_.architecture_folders);
  system_messages_ = place_of_system_messages(chat_template());
}

void ServedModel::check_files() const {
  if (const auto file = files_.changed_file()) {
    fail(ErrorKind::System, "{} was changed while in use: unload the model, or restart the server",
         file->string());
  }
}

const ChatTemplate& ServedModel::chat_template() const {
  const auto& chat = engine_->loaded().chat_template;
  require(chat != nullptr, "{} has no tokenizer, so it cannot chat", name());
  return *chat;
}

const ReplyFormat& ServedModel::reply_format() const {
  if (model().decisions && model().embedder) throw OnlyDecides();
  require(reply_format_ != nullptr, "{} does not write text, so it cannot chat", name());
  return *reply_format_;
}

const GrammarCompiler& ServedModel::grammars() const {
  require(grammars_ != nullptr, "{} does not write text, so it cannot follow a grammar", name());
  return *grammars_;
}

std::optional<std::string> ServedModel::template_source() const {
  const auto& chat = engine_->loaded().chat_template;
  return chat && !chat->is_fallback() ? std::optional(chat->source()) : std::nullopt;
}

std::optional<std::string> ServedModel::token_name(std::optional<Token> token) const {
  return token ? std::optional<std::string>(tokenizer().piece(*token)) : std::nullopt;
}

}  // namespace myna::server
