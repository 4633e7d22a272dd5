// One request's trouble does not reach another: full queues and pools, cancellation and faults.
#include <atomic>
#include <cmath>
#include <future>
#include <thread>

#include "toys.h"

namespace myna::toys {
namespace {

/// Holds the engine inside its first step until it is opened.
class Gate {
 public:
  void pass() {
    if (!std::exchange(was_reached_, true)) reached_.set_value();
    is_open_.wait();
  }
  void wait_until_reached() { reached_.get_future().wait(); }
  void open() { opened_.set_value(); }

 private:
  bool was_reached_ = false;
  std::promise<void> reached_, opened_;
  std::future<void> is_open_ = opened_.get_future();
};

void expect_idle(const Engine& engine) {
  const EngineCounters counters = engine.counters();
  EXPECT_EQ(counters.running_requests, 0);
  EXPECT_EQ(counters.waiting_requests, 0);
  EXPECT_EQ(counters.state_bytes_in_use, 0u);
}

bool has_token(const Batch& batch, Token token) {
  return std::count(batch.tokens.begin(), batch.tokens.end(), token) > 0;
}

TEST(Load, RequestsThatOverfillThePoolAllFinishAsTheyWouldAlone) {
  for (const Kind kind : all_kinds) {
    const LoadedModel model = decoder({kind});
    Gate gate;
    WatchedDevice device;
    device.before_step = [&](const Batch&) { gate.pass(); };
    Engine engine(model, device, {.context_length = 640, .max_sequences = 4});
    const auto request = [](int i) { return scored_request(random_tokens(30 + 9 * i, i), 500); };
    std::vector<Generation> generations;
    for (int i = 0; i < 6; ++i) generations.push_back(engine.submit(request(i)));
    gate.open();
    for (int i = 0; i < 6; ++i) {
      EXPECT_EQ(collect(generations[i]).scores, ask_alone(model, request(i)).scores) << kind;
    }
    EXPECT_EQ(engine.counters().preemptions > 0, kind != Kind::Recurrent) << kind;
    expect_idle(engine);
  }
}

TEST(Load, AFullQueueRefusesAtOnceAndAStalledStepShows) {
  Gate gate;
  WatchedDevice device;
  device.before_step = [&](const Batch&) { gate.pass(); };
  Engine engine(decoder(), device, {.max_sequences = 1, .max_waiting_requests = 2});
  std::vector<Generation> generations;
  for (int i = 0; i < 3; ++i) generations.push_back(engine.submit(scored_request({'a'}, 3)));
  EXPECT_THROW(engine.submit(scored_request({'a'}, 3)), EngineBusy);
  gate.wait_until_reached();
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  EXPECT_GE(engine.counters().step_in_progress_seconds, 0.02);
  gate.open();
  for (Generation& generation : generations) EXPECT_EQ(collect(generation).tokens.size(), 3u);
  expect_idle(engine);
}

TEST(Load, CancelledWorkStopsAfterTheStepInProgressOrNeverStarts) {
  Gate gate;
  WatchedDevice device;
  device.before_step = [&](const Batch&) { gate.pass(); };
  Engine engine(decoder(), device, {.max_sequences = 1, .batch_tokens = 64});
  const Request request = scored_request(random_tokens(1000, 1), 5);
  Generation running = engine.submit(request), queued = engine.submit(scored_request({'!'}, 5));
  gate.wait_until_reached();
  running.cancel();
  queued.cancel();
  gate.open();
  EXPECT_EQ(collect(running).finish.reason, FinishReason::Cancelled);
  EXPECT_EQ(collect(queued).finish.reason, FinishReason::Cancelled);
  EXPECT_EQ(engine.counters().steps, 1);
  expect_idle(engine);

  const Reply again = ask(engine, request);
  EXPECT_EQ(again.finish.timings.cached_tokens, 64);
  EXPECT_EQ(again.scores, ask_alone(decoder(), request).scores);
}

TEST(Load, AStreamGetsATokenInEveryStepOfALongPrompt) {
  Gate gate;
  std::atomic<int> shared_steps = 0, lone_prompt_steps = 0;
  WatchedDevice device;
  device.before_step = [&](const Batch& batch) {
    gate.pass();
    if (batch.tokens.size() > 2) ++(batch.sequences.size() == 2 ? shared_steps : lone_prompt_steps);
  };
  Engine engine(decoder(), device, {.batch_tokens = 128});
  Generation chat = engine.submit(scored_request({'!'}, 100));
  gate.wait_until_reached();
  Generation document = engine.submit(scored_request(random_tokens(2000, 1), 1));
  gate.open();
  collect(document);
  EXPECT_EQ(shared_steps, 16);
  EXPECT_EQ(lone_prompt_steps, 0);
}

TEST(Load, AReaderThatLagsGivesUpItsPlaceAndLosesNothing) {
  const LoadedModel model = decoder({Kind::Hybrid});
  WatchedDevice device;
  Engine engine(model, device, {.max_sequences = 1, .max_unread_bytes = 4000});
  const Request request = scored_request(random_tokens(10, 1), 300);
  Generation lagging = engine.submit(request);
  EXPECT_EQ(ask(engine, scored_request({'!'}, 5)).tokens.size(), 5u);
  EXPECT_LT(engine.counters().generated_tokens, 100);
  EXPECT_EQ(collect(lagging).scores, ask_alone(model, request).scores);
}

TEST(Load, AFaultOfTheDeviceFailsOnlyTheRequestThatCausesIt) {
  const LoadedModel model = decoder({Kind::Hybrid});
  Gate gate;
  WatchedDevice device;
  device.before_step = [&](const Batch& batch) {
    gate.pass();
    if (batch.tokens.size() > 1 && has_token(batch, marker_token)) throw std::bad_alloc();
  };
  Engine engine(model, device);
  Request good = scored_request(random_tokens(50, 1), 30);
  good.sampling.logit_bias = {{marker_token, -INFINITY}};
  Generation first = engine.submit(good);
  gate.wait_until_reached();
  Generation bad = engine.submit(scored_request({'a', marker_token}, 5));
  gate.open();
  EXPECT_EQ(collect(bad).finish.error.value().kind(), ErrorKind::OutOfMemory);
  EXPECT_EQ(collect(first).scores, ask_alone(model, good).scores);
  expect_idle(engine);
}

TEST(Load, LogitsThatAreNotFiniteFailTheRequestAndAreNotCached) {
  std::atomic<bool> is_broken = true;
  WatchedDevice device;
  device.change_results = [&](const Batch& batch, std::span<float> logits) {
    if (is_broken && batch.sequences[0].position == 205) logits[9] = NAN;
  };
  Engine engine(decoder(), device);
  const Request request = scored_request(random_tokens(200, 1), 20);
  EXPECT_ERROR(ask(engine, request), "not finite");
  is_broken = false;
  const Reply again = ask(engine, request);
  EXPECT_EQ(again.finish.timings.cached_tokens, 0);
  EXPECT_EQ(again.tokens.size(), 20u);
}

TEST(Load, StoppingEndsEveryRequestWithAnError) {
  WatchedDevice device;
  Engine engine(decoder(), device, {.max_unread_bytes = 1000});
  Generation generation = engine.submit(scored_request({'a'}, 5000));
  engine.stop();
  EXPECT_EQ(collect(generation).finish.reason, FinishReason::Failed);
  EXPECT_THROW(engine.submit(scored_request({'a'}, 1)), EngineBusy);
}

}  // namespace
}  // namespace myna::toys
