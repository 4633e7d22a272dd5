// Grows a reply from the engine's events, and tells a listener what each one added.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "server/job.h"

namespace myna {
class ReplyParser;
struct ReplyDelta;
}  // namespace myna

namespace myna::server {

/// Text that was added to the end of a part.
struct Delta {
  const Part& part;
  bool opens_part;
  const std::string& text;
};

/// What one token added. Text that was held back to the end comes in a step with no token.
struct Step {
  const TokenEvent* token = nullptr;
  std::vector<Delta> deltas;
};

/// Every member is optional.
struct Listener {
  std::function<void(const Reply&, const PromptEvent&)> on_prompt;
  std::function<void(const Reply&, const Step&)> on_step;
  std::function<void(const Reply&)> on_finish;
  /// Must send something.
  std::function<void()> keep_alive;
};

class ReplyBuilder {
 public:
  ReplyBuilder(const Job& job, size_t index);

  /// Throws the error of a request that failed.
  void add(Event event, const Listener& listener);
  /// A line limit can finish a reply before the engine does.
  bool is_finished() const { return reply_.is_finished; }
  Reply take() { return std::move(reply_); }

 private:
  using Clock = std::chrono::steady_clock;

  void add_prompt(const PromptEvent& event, const Listener& listener);
  void add_token(TokenEvent& event, const Listener& listener);
  /// The step refers to `pieces`.
  Step add_pieces(const std::vector<ReplyDelta>& pieces, const TokenEvent* token);
  void finish(FinishEvent event, const Listener& listener);
  /// Drops the text that lies beyond the line limits. True if the reply ends there.
  bool cut_at_line_limits(std::string& text);

  Reply reply_;
  std::shared_ptr<ReplyParser> parser_;
  Clock::time_point started_ = Clock::now();
  std::optional<Clock::time_point> prompt_end_;
  LineLimits line_limits_;
  std::optional<std::string> end_of_turn_;
  int indent_ = -1;  ///< Of a later line that holds nothing else so far.
};

}  // namespace myna::server
