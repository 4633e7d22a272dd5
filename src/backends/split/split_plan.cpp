#include "backends/split/split_plan.h"

#include <algorithm>
#include <future>

#include "backends/split/micro_batches.h"
#include "base/error.h"

namespace myna {

SplitPlan::SplitPlan(Program whole, PlanOptions options, const SplitProgram& split,
                     std::span<const Part> parts)
    : whole_(std::move(whole)),
      options_(std::move(options)),
      micro_options_(parts[0].options),
      routes_(split.routes),
      stations_(parts.size()) {
  std::vector<std::future<void>> compiled;
  for (size_t i = 0; i < parts.size(); ++i) {
    const Program& program = split.parts[i];
    Station& station = stations_[i];
    station.name = fmt::format("{}:{}", i, parts[i].device->name());
    station.block_bytes = {slot_bytes(program)};
    for (int pool = 0; pool < std::ssize(program.pools); ++pool)
      station.block_bytes.push_back(page_bytes(program, pool, options_));
    if (program.entries.empty() && program.caches.empty() && program.slots.empty()) continue;
    compiled.push_back(std::async(std::launch::async, [&program, &station, &part = parts[i]] {
      station.plan = part.device->compile(program, part.options);
    }));
  }
  for (std::future<void>& result : compiled) result.get();
}

SplitPlan::~SplitPlan() {
  for (const std::unique_ptr<Step>& step : submitted_) wait_for(*step);
}

std::unique_ptr<SplitPlan::Step> SplitPlan::make_step(int entry, const Batch& batch) {
  check_batch(whole_, options_, entry, batch);
  const std::vector<Batch> micros = cut_into_micro_batches(batch, micro_options_);
  std::unique_ptr<Step> step = concluded_ ? std::move(concluded_) : std::make_unique<Step>();
  step->failure = nullptr;
  step->relays.resize(micros.size());
  for (size_t i = 0; i < micros.size(); ++i) step->relays[i].start(routes_[entry], micros[i]);
  return step;
}

StepResults SplitPlan::run(int entry, const Batch& batch) {
  std::unique_ptr<Step> step = make_step(entry, batch);
  if (step->relays.size() == 1 && submitted_.empty()) {
    // Nothing could overlap, and waking a thread for each segment would slow decoding.
    Relay& relay = step->relays[0];
    while (!relay.is_done()) relay.run_next(*stations_[relay.next().part].plan);
  } else {
    launch(*step);
  }
  return conclude(std::move(step));
}

void SplitPlan::submit(int entry, const Batch& batch) {
  launch(*submitted_.emplace_back(make_step(entry, batch)));
}

StepResults SplitPlan::collect() {
  if (submitted_.empty()) fail(ErrorKind::Internal, "no step is under way");
  std::unique_ptr<Step> step = std::move(submitted_.front());
  submitted_.pop_front();
  return conclude(std::move(step));
}

void SplitPlan::launch(Step& step) {
  step.unfinished = static_cast<int>(step.relays.size());
  for (Relay& relay : step.relays) pass_on(step, relay);
}

/// Lanes keep their order, so each segment sees a sequence's micro-batches in theirs.
void SplitPlan::pass_on(Step& step, Relay& relay) {
  if (relay.is_done()) return end_relay(step, nullptr);
  Station& station = stations_[relay.next().part];
  const auto work = [this, &step, &relay, &station] {
    try {
      relay.run_next(*station.plan);
    } catch (...) {
      return end_relay(step, std::current_exception());
    }
    pass_on(step, relay);
  };
  try {
    station.lane.add(work);
  } catch (const std::bad_alloc&) {
    end_relay(step, std::current_exception());
  }
}

void SplitPlan::end_relay(Step& step, const std::exception_ptr& failure) {
  const std::lock_guard lock(mutex_);
  if (!step.failure) step.failure = failure;
  if (--step.unfinished == 0) step_ended_.notify_all();
}

void SplitPlan::wait_for(const Step& step) {
  std::unique_lock lock(mutex_);
  step_ended_.wait(lock, [&] { return step.unfinished == 0; });
}

StepResults SplitPlan::conclude(std::unique_ptr<Step> ending) {
  wait_for(*ending);
  concluded_ = std::move(ending);
  Step& step = *concluded_;
  if (step.failure) std::rethrow_exception(step.failure);
  if (step.relays.size() == 1) return step.relays[0].results();

  step.values.clear();
  step.candidates.clear();
  for (const Relay& relay : step.relays) {
    const StepResults own = relay.results();
    step.values.resize(own.values.size());
    for (size_t i = 0; i < own.values.size(); ++i)
      step.values[i].insert(step.values[i].end(), own.values[i].begin(), own.values[i].end());
    step.candidates.insert(step.candidates.end(), own.candidates.begin(), own.candidates.end());
  }
  return {.values = {step.values.begin(), step.values.end()}, .candidates = step.candidates};
}

void SplitPlan::in_turn(Station& station, const std::function<void()>& work) {
  if (submitted_.empty()) return work();
  const auto task = std::make_shared<std::packaged_task<void()>>(work);
  std::future<void> done = task->get_future();
  station.lane.add([task] { (*task)(); });
  done.get();
}

size_t SplitPlan::block_bytes(int pool) const {
  require(pool >= StateBlock::slots && pool < std::ssize(whole_.pools), "pool {} does not exist",
          pool);
  size_t bytes = 0;
  for (const Station& station : stations_) bytes += station.block_bytes[pool + 1];
  return bytes;
}

void SplitPlan::for_each_holder(int pool, size_t bytes, const StateUse& use) {
  require(bytes == block_bytes(pool), "a block of state has {} bytes, not {}", block_bytes(pool),
          bytes);
  size_t offset = 0;
  for (Station& station : stations_) {
    const size_t own = station.block_bytes[pool + 1];
    if (own > 0) in_turn(station, [&] { use(*station.plan, offset, own); });
    offset += own;
  }
}

void SplitPlan::copy_state(StateBlock from, int to) {
  for_each_holder(from.pool, block_bytes(from.pool),
                  [&](Plan& plan, size_t, size_t) { plan.copy_state(from, to); });
}

void SplitPlan::save_state(StateBlock block, std::span<std::byte> bytes) {
  for_each_holder(block.pool, bytes.size(), [&](Plan& plan, size_t offset, size_t own) {
    plan.save_state(block, bytes.subspan(offset, own));
  });
}

void SplitPlan::restore_state(StateBlock block, std::span<const std::byte> bytes) {
  for_each_holder(block.pool, bytes.size(), [&](Plan& plan, size_t offset, size_t own) {
    plan.restore_state(block, bytes.subspan(offset, own));
  });
}

void SplitPlan::start_profile() {
  for (Station& station : stations_) {
    if (station.plan) in_turn(station, [&] { station.plan->start_profile(); });
  }
}

std::vector<OperationTime> SplitPlan::finish_profile() {
  std::vector<OperationTime> times;
  for (Station& station : stations_) {
    if (!station.plan) continue;
    in_turn(station, [&] {
      for (const OperationTime& time : station.plan->finish_profile())
        times.push_back({station.name + " " + time.name, time.calls, time.seconds});
    });
  }
  std::sort(times.begin(), times.end(), [](auto& a, auto& b) { return a.seconds > b.seconds; });
  return times;
}

}  // namespace myna
