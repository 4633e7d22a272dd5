#include "server/run.h"

#include <condition_variable>
#include <mutex>

#include "base/log.h"

namespace myna::server {
namespace {

void log_reply(Call& call, const Reply& reply) {
  const Timings& timings = reply.finish.timings;
  log(LogLevel::Info,
      "event=reply path={} model={} prompt_tokens={} cached_tokens={} generated_tokens={} "
      "queue_ms={:.0f} prompt_ms={:.0f} generation_ms={:.0f}",
      call.exchange.request().path, Value(call.model().name()).text(), timings.prompt_tokens,
      timings.cached_tokens, timings.generated_tokens, timings.queue_seconds * 1e3,
      timings.prompt_seconds * 1e3, timings.generation_seconds * 1e3);
}

}  // namespace

/// Lets one thread wait for many generations.
class Run::Doorbell {
 public:
  void ring(size_t index) {
    {
      const std::lock_guard lock(mutex_);
      rung_.push_back(index);
    }
    changed_.notify_one();
  }

  /// The generations that have events; none if the time came first.
  std::vector<size_t> wait_until(Call::Clock::time_point time, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, stop, time, [&] { return !rung_.empty(); });
    return std::exchange(rung_, {});
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<size_t> rung_;
};

Run::Run(Call& call, const Job& job) : call_(call), doorbell_(std::make_shared<Doorbell>()) {
  const size_t count = job.prompts.size() * job.copies;
  require(count <= call.settings.limits.choices,
          "the prompts times n make {} replies, more than the limit of {} (--max-choices)", count,
          call.settings.limits.choices);
  Engine& engine = call.model().engine();
  for (size_t index = 0; index < count; ++index) {
    if (call.exchange.stop_token().stop_requested()) throw http::Stopped();
    Request request = job.request;
    request.prompt = job.prompts[index / job.copies];
    if (request.sampling.seed) *request.sampling.seed += index % job.copies;
    if (job.make_constraint) request.constraint = job.make_constraint();
    request.on_event = [doorbell = doorbell_, index] { doorbell->ring(index); };
    builders_.emplace_back(job, index);
    generations_.push_back(engine.submit(std::move(request)));
  }
}

std::vector<Reply> Run::follow(const Listener& listener) {
  const std::stop_token stop = call_.exchange.stop_token();
  std::vector<Reply> replies(builders_.size());
  for (size_t unfinished = builders_.size(); unfinished > 0;) {
    for (const size_t index : doorbell_->wait_until(call_.keep_alive_due(), stop)) {
      ReplyBuilder& builder = builders_[index];
      while (!builder.is_finished() && !stop.stop_requested()) {
        std::optional<Event> event = generations_[index].poll();
        if (!event) break;
        builder.add(std::move(*event), listener);
        if (!builder.is_finished()) continue;
        generations_[index].cancel();
        replies[index] = builder.take();
        log_reply(call_, replies[index]);
        --unfinished;
      }
    }
    if (unfinished > 0 && stop.stop_requested()) throw http::Stopped();
    if (Call::Clock::now() >= call_.keep_alive_due()) listener.keep_alive();
  }
  return replies;
}

}  // namespace myna::server
