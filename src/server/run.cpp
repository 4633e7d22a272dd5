#include "server/run.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "base/log.h"
#include "server/traffic.h"

namespace myna::server {
namespace {

const char* ending_name(FinishReason reason) {
  switch (reason) {
    case FinishReason::StopString: return "stop_string";
    case FinishReason::TokenLimit: return "token_limit";
    case FinishReason::ContextFull: return "context_full";
    default: return "end";
  }
}

}  // namespace

/// Lets one thread wait for many generations.
class Run::Doorbell {
 public:
  /// `most` rings can wait at once, and they allocate nothing on the engine's thread.
  explicit Doorbell(size_t most) { rung_.reserve(most); }

  void ring(size_t index) {
    {
      const std::lock_guard lock(mutex_);
      if (std::find(rung_.begin(), rung_.end(), index) == rung_.end()) rung_.push_back(index);
    }
    changed_.notify_one();
  }

  /// The generations that have events; none if the time came first.
  std::vector<size_t> wait_until(Call::Clock::time_point time, const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    changed_.wait_until(lock, stop, time, [&] { return !rung_.empty(); });
    std::vector<size_t> rung = rung_;
    rung_.clear();
    return rung;
  }

 private:
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<size_t> rung_;
};

Run::Run(Call& call, const Job& job) : call_(call), job_(job) {
  const size_t count = job.prompts.size() * job.copies;
  require(job.request.embeds || count <= call.settings.limits.choices,
          "the prompts times n make {} replies, more than the limit of {} (--max-choices)", count,
          call.settings.limits.choices);
  const int context = call.model().engine().context_length();
  for (const std::vector<Token>& prompt : job.prompts) {
    if (std::ssize(prompt) > context) throw PromptTooLong(static_cast<int>(prompt.size()), context);
  }
  replies_.resize(count);
  doorbell_ = std::make_shared<Doorbell>(count);
  submit_more();
}

std::vector<Reply> Run::follow(const Listener& listener) {
  const std::stop_token stop = call_.exchange.stop_token();
  while (!open_.empty() || submitted_ < replies_.size()) {
    if (stop.stop_requested()) throw http::Stopped();
    if (Call::Clock::now() >= call_.keep_alive_due()) listener.keep_alive();
    auto due = call_.keep_alive_due();
    // Others have filled the queue, and nothing tells when it has room again.
    if (open_.empty()) due = std::min(due, Call::Clock::now() + std::chrono::milliseconds(10));
    for (const size_t index : doorbell_->wait_until(due, stop)) read_events(index, listener);
    submit_more();
  }
  call_.model().check_files();
  return std::move(replies_);
}

void Run::submit_more() {
  const size_t most_open = size_t{2} * call_.model().engine().options().max_sequences;
  try {
    for (; submitted_ < replies_.size() && open_.size() < most_open; ++submitted_)
      submit(submitted_);
  } catch (const EngineBusy& busy) {
    if (submitted_ == 0) throw EngineBusy(fmt::format("{} (--max-queue)", busy.what()));
  }
}

void Run::submit(size_t index) {
  Request request = job_.request;
  request.prompt = job_.prompts[index / job_.copies];
  if (request.sampling.seed) *request.sampling.seed += index % job_.copies;
  if (job_.make_constraint) request.constraint = job_.make_constraint();
  request.on_event = [doorbell = doorbell_, index] { doorbell->ring(index); };
  open_.emplace(index,
                Open{ReplyBuilder(job_, index), call_.model().engine().submit(std::move(request))});
}

void Run::read_events(size_t index, const Listener& listener) {
  const auto found = open_.find(index);
  if (found == open_.end()) return;
  Open& open = found->second;
  while (!open.builder.is_finished()) {
    std::optional<Event> event = open.generation.poll();
    if (!event || call_.exchange.stop_token().stop_requested()) return;
    open.builder.add(std::move(*event), listener);
  }
  replies_[index] = open.builder.take();
  open_.erase(found);
  record(replies_[index]);
}

void Run::record(const Reply& reply) {
  if (!job_.request.embeds) {
    std::vector<Token> tokens = job_.prompts[reply.prompt_index];
    tokens.insert(tokens.end(), reply.tokens.begin(), reply.tokens.end());
    call_.model().slots().replace(job_.slot, std::move(tokens));
  }
  const Timings& timings = reply.finish.timings;
  if (timings.generated_tokens > 0) {
    call_.traffic.time_reply(
        timings.queue_seconds + timings.prompt_seconds,
        timings.generation_seconds / std::max(timings.generated_tokens - 1, 1));
  }
  // An indexer's thousands of texts would drown the log.
  log(job_.request.embeds && reply.index > 0 ? LogLevel::Debug : LogLevel::Info,
      "event=reply path={} model={} ending={} prompt_tokens={} cached_tokens={} "
      "generated_tokens={} "
      "queue_ms={:.0f} prompt_ms={:.0f} generation_ms={:.0f}",
      Value(call_.path()).text(), Value(call_.model().name()).text(),
      ending_name(reply.finish.reason), timings.prompt_tokens, timings.cached_tokens,
      timings.generated_tokens, timings.queue_seconds * 1e3, timings.prompt_seconds * 1e3,
      timings.generation_seconds * 1e3);
}

}  // namespace myna::server
