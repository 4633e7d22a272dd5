// Experts on the CPU with a cache on a GPU, for which the reference device stands in.
#include "backends/experts/cpu_experts.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <random>
#include <utility>

#include "backends/experts/expert_dispatch.h"
#include "backends/experts/expert_layers.h"
#include "backends/selftest/expert_devices.h"
#include "backends/stack_writer.h"
#include "base/log.h"
#include "expert_programs.h"
#include "support/errors.h"

namespace myna::selftest {
namespace {

struct WritableRows final : TensorData {
  explicit WritableRows(const Tensor& tensor) : row_bytes(tensor.row_bytes()) {
    std::vector<std::byte> scratch;
    const std::byte* first = tensor.data->rows(0, tensor.row_count(), scratch);
    bytes.assign(first, first + tensor.bytes());
  }
  const std::byte* rows(int64_t first, int64_t, std::vector<std::byte>&) const override {
    return &bytes[first * row_bytes];
  }

  size_t row_bytes;
  std::vector<std::byte> bytes;
};

/// As on a GPU, a copy reads its source as late as it may.
class WritablePlan final : public Plan, public StackWriter {
 public:
  WritablePlan(Program program, const PlanOptions& options, int& copied)
      : program_(std::move(program)), copied_(copied) {
    for (NamedTensor& weight : program_.weights)
      weight.tensor.data = rows_.emplace_back(std::make_shared<WritableRows>(weight.tensor));
    plan_ = open_device("reference")->compile(program_, options);
  }

  StepResults run(int entry, const Batch& batch) override {
    wait();
    return plan_->run(entry, batch);
  }
  void copy_state(StateBlock from, int to) override { plan_->copy_state(from, to); }
  void save_state(StateBlock block, std::span<std::byte> bytes) override {
    plan_->save_state(block, bytes);
  }
  void restore_state(StateBlock block, std::span<const std::byte> bytes) override {
    plan_->restore_state(block, bytes);
  }
  void start_profile() override { plan_->start_profile(); }
  std::vector<OperationTime> finish_profile() override { return plan_->finish_profile(); }
  StackWriter* stack_writer() override { return this; }

  size_t packed_bytes(int weight) override { return (member_bytes(weight) + 255) / 256 * 256; }
  std::byte* allocate(size_t bytes) override {
    const std::lock_guard lock(mutex_);
    return memory_.emplace_back(std::make_unique_for_overwrite<std::byte[]>(bytes)).get();
  }
  void pack(int weight, const std::byte* rows, std::byte* packed) override {
    std::copy_n(rows, member_bytes(weight), packed);
  }
  void start(std::span<const Copy> copies) override {
    pending_.insert(pending_.end(), copies.begin(), copies.end());
  }
  void wait() override {
    for (const auto& [packed, weight, member] : std::exchange(pending_, {})) {
      std::copy_n(packed, member_bytes(weight),
                  &rows_[weight]->bytes.at(member * member_bytes(weight)));
      ++copied_;
    }
  }

 private:
  size_t member_bytes(int weight) const {
    const Tensor& tensor = program_.weights[weight].tensor;
    return tensor.bytes() / tensor.shape[0];
  }

  Program program_;
  int& copied_;
  std::vector<std::shared_ptr<WritableRows>> rows_;
  std::unique_ptr<Plan> plan_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<std::byte[]>> memory_;
  std::vector<Copy> pending_;
};

class WritableDevice final : public Device {
 public:
  explicit WritableDevice(int& copied) : copied_(copied) {}

  std::string name() const override { return "writable"; }
  std::string description() const override { return name(); }
  size_t free_memory() const override { return 0; }
  double measure_bandwidth() override { return 0; }
  std::unique_ptr<Plan> compile(const Program& program, const PlanOptions& options) override {
    return std::make_unique<WritablePlan>(program, options, copied_);
  }

 private:
  int& copied_;
};

TEST(CpuExperts, AgreeWithTheReferenceWhereverTheyAreComputed) {
  set_log_level(LogLevel::Warning);
  std::map<ExpertHome, int> copied;
  for (const Case& test : expert_cases()) {
    const CaseResults expected = run_case(*open_device("reference"), test);
    for (const ExpertHome home : {ExpertHome::Cpu, ExpertHome::CpuUnpinned}) {
      for (const Batching batching : {Batching::Mixed, Batching::Stepwise}) {
        const auto device =
            with_cached_experts(std::make_unique<WritableDevice>(copied[home]), home);
        EXPECT_LE(worst_error(run_case(*device, test, batching), expected),
                  allowed_error(test.precision))
            << test.name;
      }
    }
  }
  EXPECT_GT(copied[ExpertHome::CpuUnpinned], 0);
  EXPECT_GT(copied[ExpertHome::Cpu], copied[ExpertHome::CpuUnpinned]);
}

TEST(CpuExperts, NeedADeviceThatCanReplaceThem) {
  const auto device = with_cached_experts(open_device("reference"), ExpertHome::Cpu);
  EXPECT_ERROR(run_case(*device, expert_cases().back()), "reference cannot cache experts");
}

TEST(CpuExperts, SlotsFillTheirMemory) {
  std::vector<ExpertLayer> layers;
  for (int i = 0; i < 48; ++i)
    layers.push_back({.experts = 128, .kind = i % 2, .packed_bytes = i % 2 == 0 ? 900U : 1000U});
  for (const size_t bytes : {200'000, 2'000'000, 5'500'000}) {
    share_out_slots(layers, bytes);
    size_t taken = size_t{900} * layers[0].staged + size_t{1000} * layers[1].staged;
    for (const ExpertLayer& layer : layers) taken += layer.cached * layer.packed_bytes;
    EXPECT_GT(layers[0].staged, 0);
    EXPECT_LE(taken, bytes);
    EXPECT_GT(taken, bytes - 1000);
  }
}

TEST(ExpertDispatch, CachesTheMostUsedExperts) {
  for (const bool must_pack : {false, true}) {
    ExpertDispatch dispatch(64, 8, must_pack);
    std::mt19937 generator(1);
    for (int token = 0; token < 300; ++token) {
      std::vector<int> choosers(64);
      choosers[60 + token % 2] = choosers[62 + token / 2 % 2] = choosers[generator() % 60] = 1;
      dispatch.decide(choosers, 1, 0);
    }
    for (int expert = 60; expert < 64; ++expert)
      EXPECT_EQ(dispatch.place(expert).kind, ExpertPlace::Kind::Cached) << expert;
  }
}

TEST(ExpertDispatch, SendsAPromptsBusiestExpertsAndLeavesTheRestToTheCpu) {
  using enum ExpertPlace::Kind;
  ExpertDispatch dispatch(8, 2, false);
  const std::vector<int> choosers = {1, 1, 1, 60, 2, 40, 0, 20};
  EXPECT_EQ(dispatch.decide(choosers, 64, 6), (std::vector{3, 5, 7}));
  EXPECT_EQ(dispatch.place(0).kind, Cached);
  EXPECT_EQ(dispatch.place(5).kind, Staged);
  EXPECT_EQ(dispatch.place(4).kind, Cpu);
  EXPECT_EQ(dispatch.decide(choosers, 64, 1), std::vector{3});
  EXPECT_EQ(dispatch.place(5).kind, Cpu);
}

}  // namespace
}  // namespace myna::selftest
