#include "api/job.h"

#include <algorithm>

#include "api/boundary.h"

namespace myna::api {
namespace {

int32_t finish_code_of(FinishReason reason, bool writes_reply) {
  switch (reason) {
    case FinishReason::StopString: return MYNA_FINISH_STOP;
    case FinishReason::TokenLimit:
      return writes_reply ? MYNA_FINISH_MAX_TOKENS : MYNA_FINISH_COMPLETE;
    case FinishReason::ContextFull: return MYNA_FINISH_CONTEXT_FULL;
    case FinishReason::Cancelled: return MYNA_FINISH_CANCELLED;
    default: return MYNA_FINISH_COMPLETE;
  }
}

}  // namespace
}  // namespace myna::api

myna_job::myna_job(std::shared_ptr<myna::api::SharedModel> model, myna::api::JobRequest job)
    : model_(std::move(model)),
      parser_(std::move(job.parser)),
      writes_reply_(!job.request.embeds && !job.request.prompt_logprobs),
      generation_(model_->engine().submit(std::move(job.request))) {}

const myna_event* myna_job::next(int32_t timeout_ms) {
  const Clock::time_point start = Clock::now();
  while (unread_.empty() && !finish_) {
    if (!receive(start, timeout_ms)) return nullptr;
  }
  if (unread_.empty()) {
    rethrow_failure();
    latest_ = {};
  } else {
    latest_ = std::move(unread_.front());
    unread_.pop_front();
  }
  event_ = {latest_.kind, latest_.token, latest_.text.c_str(), latest_.text.size()};
  return &event_;
}

const myna_result* myna_job::wait(int32_t timeout_ms) {
  const Clock::time_point start = Clock::now();
  for (unread_.clear(); !finish_; unread_.clear()) {
    if (!receive(start, timeout_ms)) return nullptr;
  }
  rethrow_failure();
  return &result_;
}

void myna_job::rethrow_failure() const {
  if (const auto& error = finish_->error) throw myna::Error(*error);
}

bool myna_job::receive(Clock::time_point start, int32_t timeout_ms) {
  using std::chrono::milliseconds;
  const auto left =
      std::chrono::ceil<milliseconds>(start + milliseconds(timeout_ms) - Clock::now());
  std::optional<myna::Event> event = timeout_ms < 0
                                         ? std::optional(generation_.wait())
                                         : generation_.wait_for(std::max(left, milliseconds(0)));
  if (!event) return false;
  if (const auto* token = std::get_if<myna::TokenEvent>(&*event)) {
    add_token(*token);
  } else if (const auto* prompt = std::get_if<myna::PromptEvent>(&*event)) {
    for (const myna::ScoredToken& score : prompt->scores) {
      tokens_.push_back(score.token);
      add_score(score);
    }
  } else {
    finish(std::get<myna::FinishEvent>(std::move(*event)));
  }
  return true;
}

void myna_job::add_token(const myna::TokenEvent& event) {
  tokens_.push_back(event.token);
  if (event.score) add_score(*event.score);
  unread_.push_back({MYNA_EVENT_TOKEN, event.token});
  if (!parser_) return add_delta({.text = event.text});
  for (myna::ReplyDelta& delta : parser_->push(event.text)) add_delta(std::move(delta));
}

void myna_job::add_score(const myna::ScoredToken& score) {
  logprobs_.push_back(score.logprob);
  for (const myna::TokenScore& likely : score.top) {
    top_tokens_.push_back(likely.token);
    top_logprobs_.push_back(likely.logprob);
  }
}

void myna_job::add_delta(myna::ReplyDelta delta) {
  using Kind = myna::ReplyDelta::Kind;
  if (delta.kind == Kind::Call && delta.opens_part) {
    call_names_.push_back(delta.name);
    call_arguments_.emplace_back();
    unread_.push_back({MYNA_EVENT_CALL, 0, std::move(delta.name)});
  }
  if (delta.text.empty()) return;
  const auto append = [&](int32_t kind, std::string& whole) {
    whole += delta.text;
    unread_.push_back({kind, 0, delta.text});
  };
  if (delta.kind == Kind::Text) append(MYNA_EVENT_TEXT, text_);
  if (delta.kind == Kind::Reasoning) append(MYNA_EVENT_REASONING, reasoning_);
  if (delta.kind == Kind::Call) append(MYNA_EVENT_ARGUMENTS, call_arguments_.back());
}

void myna_job::finish(myna::FinishEvent event) {
  finish_ = std::make_unique<myna::FinishEvent>(std::move(event));
  if (parser_) {
    for (myna::ReplyDelta& delta : parser_->finish()) add_delta(std::move(delta));
  }
  for (const std::string& name : call_names_) name_pointers_.push_back(name.c_str());
  for (const std::string& text : call_arguments_) argument_pointers_.push_back(text.c_str());
  const size_t width = model_->engine().loaded().model.embedder.value_or(myna::Embedder()).width;
  result_ = {.finish = myna::api::finish_code_of(finish_->reason, writes_reply_),
             .prompt_tokens = finish_->timings.prompt_tokens,
             .cached_tokens = finish_->timings.cached_tokens,
             .text = text_.c_str(),
             .text_length = text_.size(),
             .reasoning = reasoning_.c_str(),
             .reasoning_length = reasoning_.size(),
             .call_count = call_names_.size(),
             .call_names = name_pointers_.data(),
             .call_arguments = argument_pointers_.data(),
             .token_count = tokens_.size(),
             .tokens = tokens_.data(),
             .logprobs = logprobs_.empty() ? nullptr : logprobs_.data(),
             .top_count = tokens_.empty() ? 0 : top_tokens_.size() / tokens_.size(),
             .top_tokens = top_tokens_.data(),
             .top_logprobs = top_logprobs_.data(),
             .embedding_rows = width == 0 ? 0 : finish_->embedding.size() / width,
             .embedding_width = width,
             .embedding = finish_->embedding.data()};
}

myna_error* myna_job_next(myna_job* job, int32_t timeout_ms, const myna_event** event) {
  using namespace myna::api;
  return guarded([&] {
    output(event, "event");
    *event = given(job, "job")->next(timeout_ms);
  });
}

myna_error* myna_job_wait(myna_job* job, int32_t timeout_ms, const myna_result** result) {
  using namespace myna::api;
  return guarded([&] {
    output(result, "result");
    *result = given(job, "job")->wait(timeout_ms);
  });
}

void myna_job_cancel(myna_job* job) {
  if (job) job->cancel();
}

void myna_job_free(myna_job* job) { delete job; }
