// Turns the engine's events for one request into those of the C interface, and into its result.
#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/model.h"

namespace myna::api {

struct JobRequest {
  Request request;
  std::optional<ReplyParser> parser;  ///< For a chat.
};

}  // namespace myna::api

struct myna_job {
 public:
  myna_job(std::shared_ptr<myna::api::SharedModel> model, myna::api::JobRequest job);

  /// Each gives null if the time passes first.
  const myna_event* next(int32_t timeout_ms);
  const myna_result* wait(int32_t timeout_ms);
  void cancel() { generation_.cancel(); }

 private:
  using Clock = std::chrono::steady_clock;

  struct Unread {
    int32_t kind = MYNA_EVENT_END;
    myna_token token = 0;
    std::string text;
  };

  /// Takes one event from the engine, unless the time passes first.
  bool receive(Clock::time_point start, int32_t timeout_ms);
  void add_token(const myna::TokenEvent& event);
  void add_score(const myna::ScoredToken& score);
  void add_delta(myna::ReplyDelta delta);
  void finish(myna::FinishEvent event);
  void rethrow_failure() const;

  std::shared_ptr<myna::api::SharedModel> model_;
  std::optional<myna::ReplyParser> parser_;
  bool writes_reply_;
  myna::Generation generation_;

  std::deque<Unread> unread_;
  Unread latest_;
  myna_event event_ = {};

  std::string text_, reasoning_;
  std::vector<std::string> call_names_, call_arguments_;
  std::vector<const char*> name_pointers_, argument_pointers_;
  std::vector<myna_token> tokens_, top_tokens_;
  std::vector<float> logprobs_, top_logprobs_;
  std::unique_ptr<myna::FinishEvent> finish_;
  myna_result result_ = {};
};
