// A job on its way through the engine. Destroying it cancels whatever is unfinished.
#pragma once

#include <memory>
#include <vector>

#include "engine/generation.h"
#include "server/call.h"
#include "server/reply_builder.h"

namespace myna::server {

class Run {
 public:
  /// Submits the job, so that a refusal comes before a stream has begun.
  Run(Call& call, const Job& job);

  /// Waits for all the replies: those to the first prompt, then those to the second, and so on.
  /// Throws if one fails, or as soon as the handler is asked to stop.
  std::vector<Reply> follow(const Listener& listener = {});

 private:
  class Doorbell;

  Call& call_;
  std::shared_ptr<Doorbell> doorbell_;
  std::vector<Generation> generations_;
  std::vector<ReplyBuilder> builders_;
};

}  // namespace myna::server
