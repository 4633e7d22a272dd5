#include "engine/engine.h"

#include <future>
#include <thread>

#include "engine/batcher.h"
#include "engine/decisions/head.h"
#include "engine/request_checks.h"

namespace myna {
namespace {

std::vector<Token> decoder_start(const Model& model, int context_length) {
  if (model.program.find_entry("encode") < 0) return {};
  const auto token_of = [&](const std::string& key) {
    const int64_t token = model.metadata.integer(key).value_or(-1);
    require(token >= 0 && token < model.vocabulary_size, "a model with an encoder needs a valid {}",
            key);
    return static_cast<Token>(token);
  };
  const Token start = token_of(model.architecture + ".decoder_start_token_id");
  const std::string forced = "myna.forced_bos_token_id";
  if (!model.metadata.entries.contains(forced)) return {start};
  require(context_length > 2, "the context (-c) has no room for a reply");
  return {start, token_of(forced)};
}

}  // namespace

/// The engine's thread, and all that it shares with other threads.
class Engine::Worker {
 public:
  Worker(LoadedModel model, Device& device, EngineOptions chosen)
      : loaded(std::move(model)),
        options(std::move(chosen)),
        batcher_(loaded, device, options),
        decision_head_(compile_decision_head(loaded.model, device, batcher_.limits())),
        setting_{
            loaded.tokenizer.get(), batcher_.limits().max_positions, batcher_.limits().max_tokens,
            decoder_start(loaded.model, batcher_.limits().max_positions), loaded.model.embedder},
        counters_(batcher_.count()),
        thread_([this] { work(); }) {}

  ~Worker() { stop(); }

  Generation submit(Request request) {
    check_request(request, loaded, batcher_.limits());
    const auto channel = std::make_shared<EventChannel>(doorbell_, options.max_unread_bytes,
                                                        std::exchange(request.on_event, nullptr));
    auto job = std::make_unique<Job>(std::move(request), setting_, channel);
    {
      const std::lock_guard lock(mutex_);
      if (stopping_) throw EngineBusy("the engine is stopping");
      if (unfinished() - options.max_sequences >= options.max_waiting_requests) {
        throw EngineBusy(fmt::format("the queue is full: {} requests are waiting already",
                                     options.max_waiting_requests));
      }
      arrivals_.push_back(std::move(job));
      ++submitted_;
    }
    doorbell_->ring();
    return Generation(channel);
  }

  void clear_cache() {
    {
      const std::lock_guard lock(mutex_);
      clears_cache_ = true;
    }
    doorbell_->ring();
  }

  void between_steps(std::function<void()> work) {
    std::future<void> done;
    {
      const std::lock_guard lock(mutex_);
      if (stopping_) throw EngineBusy("the engine is stopping");
      done = errands_.emplace_back(std::move(work)).get_future();
    }
    doorbell_->ring();
    done.get();
  }

  /// Only for work between steps.
  SavedCache open_folder(const std::filesystem::path& path) { return batcher_.open_folder(path); }

  void stop() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    doorbell_->ring();
    std::call_once(joined_, [&] { thread_.join(); });
  }

  EngineCounters counters() const {
    const std::lock_guard lock(mutex_);
    EngineCounters counters = counters_;
    counters.waiting_requests = static_cast<int>(unfinished()) - counters.running_requests;
    if (const Clock::rep start = step_start_; start != 0) {
      const auto time = Clock::now().time_since_epoch() - Clock::duration(start);
      counters.step_in_progress_seconds = std::chrono::duration<double>(time).count();
    }
    return counters;
  }

  int context_length() const { return setting_.context_length; }
  DecisionHead* decision_head() { return decision_head_.get(); }

  const LoadedModel loaded;
  const EngineOptions options;

 private:
  using Clock = std::chrono::steady_clock;

  int64_t unfinished() const { return submitted_ - counters_.finished_requests; }

  void work() {
    while (!doorbell_->answer() || take_news()) {
      step_start_ = Clock::now().time_since_epoch().count();
      const bool worked = batcher_.step();
      step_start_ = 0;
      publish();
      const bool is_saving = batcher_.save_some(std::chrono::milliseconds(worked ? 0 : 1));
      if (!worked && !is_saving) doorbell_->wait();
    }
    batcher_.fail_all(EngineBusy("the engine is stopping"));
    publish();
    while (batcher_.save_some(std::chrono::seconds(1))) continue;
  }

  /// False when it is time to stop.
  bool take_news() {
    std::unique_lock lock(mutex_);
    std::vector<std::unique_ptr<Job>> arrivals = std::exchange(arrivals_, {});
    const bool stopping = stopping_;
    const bool clears_cache = std::exchange(clears_cache_, false);
    std::vector<std::packaged_task<void()>> errands = std::exchange(errands_, {});
    lock.unlock();
    for (std::packaged_task<void()>& errand : errands) errand();
    if (clears_cache) batcher_.clear_cache();
    for (std::unique_ptr<Job>& job : arrivals) batcher_.add(std::move(job));
    batcher_.hear_readers();
    publish();
    return !stopping;
  }

  /// The counters go first, so that a reader who sees its request end finds them up to date.
  void publish() {
    const EngineCounters& counters = batcher_.count();
    {
      const std::lock_guard lock(mutex_);
      counters_ = counters;
    }
    for (const std::unique_ptr<Job>& job : batcher_.take_finished()) job->send_outcome();
  }

  Batcher batcher_;
  const std::unique_ptr<DecisionHead> decision_head_;
  const JobSetting setting_;
  const std::shared_ptr<Doorbell> doorbell_ = std::make_shared<Doorbell>();
  std::atomic<Clock::rep> step_start_ = 0;

  mutable std::mutex mutex_;
  std::vector<std::unique_ptr<Job>> arrivals_;
  std::vector<std::packaged_task<void()>> errands_;
  int64_t submitted_ = 0;
  bool clears_cache_ = false;
  bool stopping_ = false;
  EngineCounters counters_;

  std::once_flag joined_;
  std::thread thread_;
};

Engine::Engine(LoadedModel model, Device& device, const EngineOptions& options)
    : worker_(std::make_unique<Worker>(std::move(model), device, options)) {}

Engine::~Engine() = default;

Generation Engine::submit(Request request) { return worker_->submit(std::move(request)); }
void Engine::clear_cache() { worker_->clear_cache(); }
void Engine::between_steps(std::function<void()> work) { worker_->between_steps(std::move(work)); }
DecisionHead* Engine::decision_head() { return worker_->decision_head(); }
void Engine::stop() { worker_->stop(); }
const LoadedModel& Engine::loaded() const { return worker_->loaded; }
int Engine::context_length() const { return worker_->context_length(); }
const EngineOptions& Engine::options() const { return worker_->options; }
EngineCounters Engine::counters() const { return worker_->counters(); }

SavedPrefix Engine::save_prefix(std::span<const Token> tokens,
                                const std::filesystem::path& folder) {
  SavedPrefix saved;
  between_steps([&] { saved = worker_->open_folder(folder).save_only(tokens); });
  return saved;
}

SavedPrefix Engine::restore_prefix(const std::filesystem::path& folder) {
  std::error_code absent;
  require(is_directory(folder, absent), "{} is not a state that myna saved", folder.string());
  SavedPrefix restored;
  between_steps([&] { restored = worker_->open_folder(folder).restore_all(); });
  return restored;
}

const Tokenizer& Engine::tokenizer() const {
  require(loaded().tokenizer != nullptr, "{} has no tokenizer", loaded().path.string());
  return *loaded().tokenizer;
}

}  // namespace myna
