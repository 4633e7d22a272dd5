#include "text/reply_format.h"

#include <utility>

#include "text/reply/plan.h"
#include "text/reply/stand_ins.h"

namespace myna {

ReplyParser::ReplyParser(std::shared_ptr<const reply::Plan> plan)
    : plan_(std::move(plan)), reader_(std::make_unique<reply::Reader>(plan_->reading)) {}
ReplyParser::ReplyParser(ReplyParser&&) noexcept = default;
ReplyParser& ReplyParser::operator=(ReplyParser&&) noexcept = default;
ReplyParser::~ReplyParser() = default;

std::vector<ReplyDelta> ReplyParser::push(std::string_view text) {
  reader_->push(text);
  return reader_->take_deltas();
}

std::vector<ReplyDelta> ReplyParser::finish() {
  reader_->push("", true);
  return reader_->take_deltas();
}

bool ReplyParser::is_reasoning() const { return reader_->is_reasoning(); }

ReplyConstraint::ReplyConstraint(std::shared_ptr<const reply::Plan> plan)
    : constraint_(std::make_unique<reply::Constraint>(std::move(plan))) {}
ReplyConstraint::ReplyConstraint(ReplyConstraint&&) noexcept = default;
ReplyConstraint& ReplyConstraint::operator=(ReplyConstraint&&) noexcept = default;
ReplyConstraint::~ReplyConstraint() = default;

std::span<const uint64_t> ReplyConstraint::allowed_tokens() {
  return constraint_->allowed_tokens();
}
void ReplyConstraint::accept(Token token) { constraint_->accept(token); }

ReplyParser ReplyPlan::make_parser() const { return ReplyParser(plan_); }

std::optional<ReplyConstraint> ReplyPlan::make_constraint() const {
  const bool is_free = !plan_->calls && !plan_->forbids_calls && plan_->reasoning_budget < 0 &&
                       plan_->at_start.empty();
  return is_free ? std::nullopt : std::optional(ReplyConstraint(plan_));
}

const std::vector<std::string>& ReplyPlan::unenforced() const { return plan_->unenforced; }

ReplyFormat::ReplyFormat(const ChatTemplate& chat_template,
                         std::shared_ptr<const Tokenizer> tokenizer,
                         const std::vector<std::filesystem::path>& architecture_folders)
    : dialect_(std::make_shared<const reply::Dialect>(chat_template, std::move(tokenizer),
                                                      architecture_folders)) {}

const std::string& ReplyFormat::name() const { return dialect_->format().name; }
bool ReplyFormat::has_reasoning() const { return dialect_->recognition().has_reasoning; }
bool ReplyFormat::has_own_calls() const { return dialect_->recognition().has_own_calls; }
const std::vector<Token>& ReplyFormat::marker_tokens() const { return dialect_->marker_tokens(); }

MarkedText ReplyFormat::render(const Json& messages, const ChatOptions& options) const {
  return reply::render_with_stand_ins(*dialect_, messages, options);
}

MarkedText ReplyFormat::render_for_answer(const Json& messages) const {
  MarkedText prompt = render(messages, {.variables = &reply::thinking_switch(false)});
  prompt.text += reply::way_to_answer(dialect_->format(), prompt);
  return prompt;
}

ReplyPlan ReplyFormat::plan(const MarkedText& prompt, const ReplyOptions& options) const {
  ReplyPlan made;
  made.plan_ = std::make_shared<const reply::Plan>(reply::make_plan(dialect_, prompt, options));
  return made;
}

}  // namespace myna
