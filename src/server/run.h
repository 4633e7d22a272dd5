// A job on its way through the engine. Destroying it cancels whatever is unfinished.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "engine/generation.h"
#include "server/call.h"
#include "server/reply_builder.h"

namespace myna::server {

/// A job of many replies is submitted a few at a time, so that it neither fills the queue nor makes
/// other callers wait for all of it.
class Run {
 public:
  /// Begins to submit the job, which must outlive this, so that a refusal comes before a stream.
  Run(Call& call, const Job& job);

  /// Waits for all the replies: those to the first prompt, then those to the second, and so on.
  /// Throws if one fails, or as soon as the handler is asked to stop.
  std::vector<Reply> follow(const Listener& listener = {});

 private:
  class Doorbell;
  struct Open {
    ReplyBuilder builder;
    Generation generation;
  };

  void submit_more();
  void submit(size_t index);
  void read_events(size_t index, const Listener& listener);
  void record(const Reply& reply);

  Call& call_;
  const Job& job_;
  std::shared_ptr<Doorbell> doorbell_;
  size_t submitted_ = 0;
  std::map<size_t, Open> open_;
  std::vector<Reply> replies_;
};

}  // namespace myna::server
