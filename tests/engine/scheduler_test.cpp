#include "engine/scheduler.h"

#include <gmock/gmock.h>

#include <list>
#include <random>

namespace myna::scheduling {
namespace {

using ::testing::ElementsAre;

struct Work : Task {
  int length = 0;  ///< The prompt and the reply so far.
  int reply_left = 0;
  int held = 0;
};

/// Plays the engine, with a memory that counts tokens.
class World : public TaskMemory {
 public:
  explicit World(StepLimits limits, int capacity = 1 << 30)
      : scheduler(limits, *this), capacity_(capacity) {}

  Work& add(int prompt, int reply) {
    Work& work = works_.emplace_back();
    work.arrival = std::ssize(works_);
    work.length = work.pending = work.piece_limit = prompt;
    work.reply_left = reply;
    scheduler.add(work);
    return work;
  }

  /// Gives the tokens of each task in the step.
  std::vector<int> step() {
    const std::span<const Assignment> planned = scheduler.plan_step();
    last.assign(planned.begin(), planned.end());
    std::vector<int> sizes;
    for (const Assignment& assignment : last) {
      sizes.push_back(assignment.tokens + assignment.draft);
      advance(static_cast<Work&>(*assignment.task), assignment.tokens);
    }
    return sizes;
  }

  bool admit(Task& task, std::span<Task* const> running) override {
    int needed = task.pending;
    for (const Task* other : running) needed += static_cast<const Work*>(other)->length;
    return needed <= capacity_;
  }
  bool reserve(const Assignment& assignment) override {
    Work& work = static_cast<Work&>(*assignment.task);
    const int wanted = work.length - work.pending + assignment.tokens + assignment.draft;
    int total = wanted - work.held;
    for (const Work& other : works_) total += other.held;
    if (total <= capacity_) work.held = wanted;
    return total <= capacity_;
  }
  void suspend(Task& task) override {
    Work& work = static_cast<Work&>(task);
    work.held = 0;
    work.pending = work.piece_limit = work.length;
    work.is_streaming = false;
  }

  Scheduler scheduler;
  std::vector<Assignment> last;
  std::vector<int64_t> finished;

 private:
  void advance(Work& work, int tokens) {
    work.pending -= tokens;
    if (work.pending == 0) {
      ++work.length;
      work.pending = 1;
      work.is_streaming = true;
      if (--work.reply_left == 0) {
        work.held = 0;
        scheduler.remove(work);
        finished.push_back(work.arrival);
      }
    }
    work.piece_limit = work.pending;
  }

  int capacity_;
  std::list<Work> works_;
};

TEST(Scheduler, ReadsALonePromptInFullSteps) {
  World world({4, 512, 4});
  world.add(1200, 2);
  for (const int expected : {512, 512, 176, 1}) EXPECT_THAT(world.step(), ElementsAre(expected));
  EXPECT_THAT(world.step(), ElementsAre());
}

TEST(Scheduler, KeepsStepsShortWhileAnyoneStreams) {
  World world({4, 512, 4});
  world.add(4, 100);
  world.step();
  world.add(5000, 1);
  EXPECT_THAT(world.step(), ElementsAre(1, 127));
  world.scheduler.record_step(128, 0.1);
  EXPECT_THAT(world.step(), ElementsAre(1, 255));
  world.scheduler.record_step(256, 0.001);
  EXPECT_THAT(world.step(), ElementsAre(1, 511));
}

TEST(Scheduler, LetsAShortPromptPassALongOneWithoutStarvingIt) {
  World world({4, 512, 4});
  world.add(5000, 1);
  world.add(4000, 1);
  world.add(20, 1);
  EXPECT_THAT(world.step(), ElementsAre(256, 236, 20));
}

TEST(Scheduler, PreemptsTheYoungestAndFinishesAll) {
  World world({4, 512, 4}, 100);
  for (int i = 0; i < 4; ++i) world.add(20, 70);
  for (int steps = 0; steps < 1000 && !world.step().empty();) ++steps;
  EXPECT_THAT(world.finished, ElementsAre(1, 2, 3, 4));
  EXPECT_GT(world.scheduler.preemptions(), 0);
}

TEST(Scheduler, DoesNotLetSmallTasksOvertakeOneThatWaitsForMemory) {
  World world({4, 512, 4}, 100);
  world.add(50, 5);
  world.add(90, 1);
  world.add(1, 1);
  EXPECT_THAT(world.step(), ElementsAre(50));
  EXPECT_EQ(world.scheduler.waiting_count(), 2);
}

TEST(Scheduler, GivesAPausedTasksPlaceToAnother) {
  World world({1, 512, 1});
  Work& slow = world.add(10, 5);
  world.add(7, 1);
  world.step();
  slow.is_paused = true;
  EXPECT_THAT(world.step(), ElementsAre(7));
  EXPECT_THAT(world.step(), ElementsAre());
  slow.is_paused = false;
  EXPECT_THAT(world.step(), ElementsAre(11));
}

TEST(Scheduler, DropsADraftBeforeItPreempts) {
  World world({2, 512, 16}, 30);
  Work& first = world.add(10, 5);
  world.add(10, 5);
  world.step();
  first.draft = 4;
  EXPECT_THAT(world.step(), ElementsAre(5, 1));
  first.draft = 12;
  EXPECT_THAT(world.step(), ElementsAre(1, 1));
  EXPECT_EQ(world.scheduler.preemptions(), 0);
}

TEST(Scheduler, RunsASuspectAlone) {
  World world({4, 512, 4});
  world.add(10, 1);
  world.add(20, 1).runs_alone = true;
  EXPECT_THAT(world.step(), ElementsAre(20));
}

TEST(Scheduler, NeverCutsAnIndivisiblePrompt) {
  World world({4, 512, 512});
  for (const int length : {400, 300, 100}) world.add(length, 1).is_indivisible = true;
  EXPECT_THAT(world.step(), ElementsAre(400, 100));
  EXPECT_THAT(world.step(), ElementsAre(300));
}

TEST(Scheduler, KeepsWithinItsLimitsUnderAnyLoad) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
    const int sequences = up_to(6);
    const StepLimits limits{sequences, sequences + up_to(200) - 1, sequences + up_to(10) - 1};
    World world(limits, 400);
    for (int added = 0, steps = 0; world.finished.size() < 12; ++steps) {
      ASSERT_LT(steps, 100'000) << "seed " << seed;
      if (added < 12 && up_to(3) == 1) {
        ++added;
        world.add(up_to(300), up_to(60)).scores_every_token = up_to(4) == 1;
      }
      for (Task* task : world.scheduler.running()) task->draft = up_to(8) - 1;
      int tokens = 0, outputs = 0;
      for (const int size : world.step()) tokens += size;
      for (const Assignment& piece : world.last) {
        ASSERT_GT(piece.tokens, 0);
        outputs += piece.draft + (piece.task->scores_every_token ? piece.tokens : 1);
      }
      ASSERT_LE(std::ssize(world.last), limits.sequences);
      ASSERT_LE(tokens, limits.tokens) << "seed " << seed;
      ASSERT_LE(outputs, limits.outputs) << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace myna::scheduling
