#include "server/served_model.h"

#include "server/field.h"
#include "server/json_text.h"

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

}  // namespace

ServedModel::ServedModel(std::string name, std::unique_ptr<Engine> engine)
    : name_(std::move(name)), engine_(std::move(engine)), weights_(weight_totals(model().program)) {
  const ChatTemplate* chat = engine_->loaded().chat_template.get();
  if (chat == nullptr || !renders_in_order(*chat, {"user"})) return;
  if (!renders_in_order(*chat, {"system", "user"})) {
    system_messages_ = SystemMessages::Nowhere;
  } else if (renders_in_order(*chat, {"system", "user", "assistant", "system", "user"})) {
    system_messages_ = SystemMessages::Anywhere;
  }
}

const ChatTemplate& ServedModel::chat_template() const {
  const auto& chat = engine_->loaded().chat_template;
  require(chat != nullptr, "{} has no chat template; give one with --chat-template-file", name_);
  return *chat;
}

std::optional<std::string> ServedModel::template_source() const {
  const auto& chat = engine_->loaded().chat_template;
  return chat && !chat->is_fallback() ? std::optional(chat->source()) : std::nullopt;
}

std::optional<std::string> ServedModel::token_name(std::optional<Token> token) const {
  return token ? std::optional<std::string>(tokenizer().piece(*token)) : std::nullopt;
}

}  // namespace myna::server
