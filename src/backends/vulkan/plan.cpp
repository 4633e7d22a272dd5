// Runs batches: the first with given counts is recorded, and the others replay that recording.
#include "backends/vulkan/plan.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/reference/device.h"
#include "backends/vulkan/commands.h"
#include "backends/vulkan/lowering.h"
#include "backends/vulkan/stack_writer.h"
#include "base/error.h"
#include "graph/rewrite.h"

namespace myna::vulkan {
namespace {

constexpr size_t most_recordings = 64;
/// Multiplications in one submission: a fraction of a second on an integrated device.
constexpr double submission_work = 5e10;
/// Fewer would leave a large card idle.
constexpr size_t fewest_cut_groups = 512;

Program rewritten_for_vulkan(Program program) {
  for (Graph& graph : program.entries) {
    hoist_output_selection(graph);
    fuse_maps(graph);
  }
  reference::fold_constants(program);
  return program;
}

BatchCounts counts_for(const Graph& graph, const Batch& batch) {
  BatchCounts counts = counts_of(batch);
  if (graph.results.empty() || batch.candidates <= 0) return counts;
  const Node& logits = graph.nodes[graph.results[0]];
  if (counts.rows(logits.rows) > 0 &&
      batch.candidates <= std::min<int64_t>(logits.width(), most_candidates)) {
    counts.candidates = batch.candidates;
  }
  return counts;
}

struct Recording {
  explicit Recording(const Context& context) : commands(context) {}

  Commands commands;
  StepResults results;
  // Only in a profile: a time before the first step, and one after each.
  Owned<VkQueryPool> times;
  std::vector<std::string> shaders;
};

class VulkanPlan final : public Plan {
 public:
  VulkanPlan(std::shared_ptr<Gpu> gpu, const Program& program, const PlanOptions& options)
      : gpu_(std::move(gpu)),
        context_(gpu_->context),
        program_(rewritten_for_vulkan(program)),
        options_(options),
        weights_(context_, program_),
        state_(context_, program_, options_) {
    // Lowering the largest batch finds the weights, and shows now if memory is short.
    const size_t tokens = options.max_tokens, outputs = options.max_outputs;
    const size_t sequences = options.max_sequences;
    for (const Graph& graph : program_.entries) {
      lower_in_workspace(graph, {tokens, std::min(outputs, tokens), outputs, sequences});
    }
    weights_.send();
  }

  StepResults run(int entry, const Batch& batch) override {
    check_batch(program_, options_, entry, batch);
    const std::pair key(entry, counts_for(program_.entries[entry], batch));
    if (weights_.take_factor_change()) recordings_.clear();
    if (!recordings_.contains(key)) {
      if (recordings_.size() >= most_recordings + 16 * program_.entries.size()) recordings_.clear();
      auto made = record(program_.entries[entry], key.second);
      recordings_[key] = std::move(made);
    }
    Recording& recording = *recordings_[key];
    BatchLayout(key.second, options_).write(batch, host_->data());
    stack_writer_.wait();
    recording.commands.run();
    if (recording.times) add_to_profile(recording);
    return recording.results;
  }

  void copy_state(StateBlock from, int to) override { state_.copy(from, to); }
  void save_state(StateBlock block, std::span<std::byte> bytes) override {
    state_.save(block, bytes);
  }
  void restore_state(StateBlock block, std::span<const std::byte> bytes) override {
    state_.restore(block, bytes);
  }

  void start_profile() override {
    if (context_.hardware().timestamp_bits == 0) {
      fail(ErrorKind::Unsupported, "this Vulkan device cannot time its work");
    }
    is_profiling_ = true;
    recordings_.clear();
  }

  std::vector<OperationTime> finish_profile() override {
    is_profiling_ = false;
    recordings_.clear();
    std::vector<OperationTime> times;
    for (const auto& entry : std::exchange(profile_, {})) times.push_back(entry.second);
    return times;
  }

  StackWriter* stack_writer() override { return &stack_writer_; }

 private:
  /// Says whether the buffer was replaced, which ends the recordings that used it.
  bool grow(std::unique_ptr<Buffer>& buffer, size_t bytes, Buffer::Side side) {
    if (buffer && buffer->size() >= bytes) return false;
    recordings_.clear();
    buffer.reset();
    buffer = std::make_unique<Buffer>(context_, bytes, side);
    return true;
  }

  Lowered lower_in_workspace(const Graph& graph, const BatchCounts& counts) {
    const Resources resources{context_, program_, options_, weights_, state_};
    const auto lowered_now = [&] {
      std::vector<Place> starts;
      for (const auto& buffer : workspace_) starts.push_back(buffer ? buffer->start() : Place{});
      return lower(resources, graph, counts, starts);
    };
    Lowered lowered = lowered_now();
    const std::vector<size_t> needed = lowered.workspace_bytes;
    workspace_.resize(std::max(workspace_.size(), needed.size()));
    bool has_grown = false;
    for (size_t i = 0; i < needed.size(); ++i) {
      has_grown |= grow(workspace_[i], needed[i], Buffer::Side::Device);
    }
    if (has_grown) lowered = lowered_now();
    return lowered;
  }

  std::unique_ptr<Recording> record(const Graph& graph, const BatchCounts& counts) {
    const Lowered lowered = lower_in_workspace(graph, counts);
    const size_t batch_bytes = BatchLayout(counts, options_).size;
    std::vector<size_t> sizes;
    for (const ValueId result : graph.results) {
      const Node& node = graph.nodes[result];
      const bool is_shortened = sizes.empty() && counts.candidates > 0;
      sizes.push_back(counts.rows(node.rows) * (is_shortened ? counts.candidates * sizeof(Candidate)
                                                             : node.width() * sizeof(float)));
    }
    grow(host_, round_up(std::accumulate(sizes.begin(), sizes.end(), batch_bytes), 1 << 16),
         Buffer::Side::Host);
    weights_.send();
    gpu_->pipelines.prepare(lowered.steps);

    auto recording = std::make_unique<Recording>(context_);
    Commands& commands = recording->commands;
    commands.copy(host_->start(), workspace_[0]->start(), batch_bytes);
    commands.barrier();
    is_profiling_ ? record_timed(lowered.steps, *recording) : record_waves(lowered.steps, commands);
    commands.barrier();
    StepResults& results = recording->results;
    for (size_t i = 0, at = batch_bytes; i < sizes.size(); at += sizes[i++]) {
      commands.copy(lowered.results[i], host_->start() + at, sizes[i]);
      results.values.emplace_back(reinterpret_cast<const float*>(host_->data() + at),
                                  sizes[i] / sizeof(float));
    }
    if (counts.candidates > 0) {
      results.candidates = {reinterpret_cast<const Candidate*>(host_->data() + batch_bytes),
                            sizes[0] / sizeof(Candidate)};
      results.values[0] = {};
    }
    return recording;
  }

  /// `work` is that of the submission so far. A long step is cut between its groups.
  void record_step(const Step& step, Commands& commands, double& work) {
    const double share = step.work / static_cast<double>(step.groups);
    const size_t pieces = std::max<size_t>(std::llround(step.work / submission_work), 1);
    const size_t at_once = std::max(divide_up(step.groups, pieces), fewest_cut_groups);
    for (size_t first = 0; first < step.groups; first += at_once) {
      if (work > submission_work) {
        commands.split();
        work = 0;
      }
      gpu_->pipelines.dispatch(commands.current(), step, first, at_once);
      work += share * static_cast<double>(std::min(at_once, step.groups - first));
    }
  }

  void record_waves(const std::vector<Step>& steps, Commands& commands) {
    int wave = 0;
    double work = 0;
    for (const Step& step : steps) {
      if (std::exchange(wave, step.wave) != step.wave) commands.shader_barrier();
      record_step(step, commands, work);
    }
  }

  void record_timed(const std::vector<Step>& steps, Recording& recording) {
    const VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                     .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                     .queryCount = static_cast<uint32_t>(steps.size() + 1)};
    recording.times = context_.make(vkCreateQueryPool, vkDestroyQueryPool, info, "profiling");
    Commands& commands = recording.commands;
    const auto note_time = [&] {
      vkCmdWriteTimestamp(commands.current(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
                          recording.times.get(), recording.shaders.size());
    };
    vkCmdResetQueryPool(commands.current(), recording.times.get(), 0, info.queryCount);
    note_time();
    double work = 0;
    for (const Step& step : steps) {
      record_step(step, commands, work);
      commands.shader_barrier();
      recording.shaders.push_back(
          fmt::format("{}{}{}", step.kernel.shader, step.detail.empty() ? "" : " ", step.detail));
      note_time();
    }
  }

  void add_to_profile(const Recording& recording) {
    std::vector<uint64_t> ticks(recording.shaders.size() + 1);
    check(vkGetQueryPoolResults(context_.device(), recording.times.get(), 0, ticks.size(),
                                ticks.size() * sizeof(uint64_t), ticks.data(), sizeof(uint64_t),
                                VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
          "profiling");
    const uint64_t valid = UINT64_MAX >> (64 - context_.hardware().timestamp_bits);
    for (size_t i = 0; i < recording.shaders.size(); ++i) {
      OperationTime& time = profile_[recording.shaders[i]];
      time.name = recording.shaders[i];
      ++time.calls;
      time.seconds += static_cast<double>((ticks[i + 1] - ticks[i]) & valid) *
                      context_.limits().timestampPeriod * 1e-9;
    }
  }

  std::shared_ptr<Gpu> gpu_;
  const Context& context_;
  Program program_;
  PlanOptions options_;
  Weights weights_;
  State state_;
  std::vector<std::unique_ptr<Buffer>> workspace_{1};
  std::unique_ptr<Buffer> host_;  ///< The batch, and then the results.
  std::map<std::pair<int, BatchCounts>, std::unique_ptr<Recording>> recordings_;
  bool is_profiling_ = false;
  std::map<std::string, OperationTime> profile_;
  VulkanStackWriter stack_writer_{context_, program_, weights_};
};

}  // namespace

std::unique_ptr<Plan> make_plan(std::shared_ptr<Gpu> gpu, const Program& program,
                                const PlanOptions& options) {
  return std::make_unique<VulkanPlan>(std::move(gpu), program, options);
}

}  // namespace myna::vulkan
