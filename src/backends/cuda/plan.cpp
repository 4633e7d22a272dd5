// Runs steps. Each shape of batch is lowered once, and captured as a graph if it keeps coming back.
#include "backends/cuda/plan.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>

#include "backends/cuda/drawer.h"
#include "backends/cuda/early_step.h"
#include "backends/cuda/launcher.h"
#include "backends/cuda/lowering.h"
#include "backends/cuda/small_transfers.h"
#include "backends/cuda/stack_writer.h"
#include "backends/reference/device.h"
#include "base/error.h"
#include "graph/rewrite.h"

namespace myna::cuda {
namespace {

constexpr size_t most_kept_steps = 256;
/// The kernels of a larger step outlast their launches, so a graph would gain nothing.
constexpr int most_captured_tokens = 256;
/// Left for the kernels' code, the graphs and the batch.
constexpr size_t spare_bytes = size_t{96} << 20;

static_assert(DrawTokens::most_candidates == SelectLargest::most_in_rounds);

Program rewritten_for_cuda(Program program) {
  for (Graph& graph : program.entries) {
    hoist_output_selection(graph);
    fuse_maps(graph);
  }
  reference::fold_constants(program);
  return program;
}

class CudaPlan final : public Plan {
 public:
  CudaPlan(const Program& program, const PlanOptions& options, int device_index,
           const Hardware& hardware)
      : program_(rewritten_for_cuda(program)),
        options_(options),
        device_index_(device_index),
        hardware_(hardware),
        weights_(program_),
        state_(program_, options),
        batch_(options),
        launcher_(hardware) {
    for (const Graph& graph : program_.entries) indices_.emplace_back(graph);
    check_room(0);
    weights_.upload(device_index);
    embeddings_.reserve(1);  // Lowering needs an address for Given inputs.
    const size_t workspace_bytes = largest_workspace();
    check_room(workspace_bytes, weights_.bytes());
    state_.allocate();
    workspace_.reserve(workspace_bytes);
    const size_t counter_bytes = attention_counters * sizeof(int);
    counters_ = allocate_device(counter_bytes);
    check(cudaMemsetAsync(counters_.get(), 0, counter_bytes, launcher_.stream()),
          "clearing memory");
  }

  StepResults run(int entry, const Batch& batch) override {
    check_batch(program_, options_, entry, batch);
    enter();
    const std::optional<EarlyStep> early = std::exchange(early_, std::nullopt);
    const BatchShape shape = make_room(shape_of(entry, batch));
    KeptStep& step = step_for(shape);
    if (early && early->is(shape, batch)) {
      state_.move_to_spare(batch.sequences[0].slot);
    } else {
      start(step, shape, batch);
    }
    StepResults results = fetch_results(shape, step.lowered.results);
    shape.candidates > 0 ? draw_and_wait(step, shape, batch, results) : launcher_.wait();
    return results;
  }

  void copy_state(StateBlock from, int to) override {
    enter();
    const auto sources = state_.parts_of(from), targets = state_.parts_of({from.pool, to});
    note_write({from.pool, to});
    for (size_t i = 0; i < sources.size() && from.index != to; ++i)
      copy(targets[i].data(), sources[i].data(), sources[i].size());
  }

  void save_state(StateBlock block, std::span<std::byte> bytes) override {
    for_each_part(block, bytes.size(), [&](std::span<std::byte> part, size_t offset) {
      copy(bytes.data() + offset, part.data(), part.size());
    });
  }

  void restore_state(StateBlock block, std::span<const std::byte> bytes) override {
    for_each_part(block, bytes.size(), [&](std::span<std::byte> part, size_t offset) {
      copy(part.data(), bytes.data() + offset, part.size());
    });
    note_write(block);
  }

  void start_profile() override {
    early_.reset();
    profiler_.emplace();
  }

  std::vector<OperationTime> finish_profile() override {
    const std::optional<Profiler> profiler = std::exchange(profiler_, std::nullopt);
    return profiler ? profiler->times() : std::vector<OperationTime>{};
  }

  StackWriter* stack_writer() override { return &stack_writer_; }

 private:
  struct KeptStep {
    LoweredStep lowered;
    CapturedGraph graph;
    int64_t runs = 0;
    int64_t last_use = 0;
  };

  /// The plan may be used from another thread than the one that made it.
  void enter() const { check(cudaSetDevice(device_index_), "choosing the GPU"); }

  void note_write(StateBlock block) {
    if (early_ && early_->reads(block)) early_.reset();
  }

  void start(KeptStep& step, const BatchShape& shape, const Batch& batch) {
    batch_.write(shape, batch, state_);
    if (!small_transfers_.offer(batch.embeddings))
      copy_to_device(embeddings_.data(), batch.embeddings.data(), batch.embeddings.size_bytes());
    const std::vector<Launch>& launches = step.lowered.launches;
    // A step of decoding is sure to come back.
    if (++step.runs == (shape.longest == 1 ? 1 : 2) && shape.tokens <= most_captured_tokens)
      step.graph = launcher_.capture(launches);
    if (profiler_) profiler_->begin(launches, launcher_);
    step.graph ? launcher_.replay(step.graph) : launcher_.issue(launches);
    if (profiler_) profiler_->end(launches, launcher_);
  }

  /// Draws from a step's candidates and waits, with the next step queued if that is known.
  void draw_and_wait(const KeptStep& step, const BatchShape& shape, const Batch& batch,
                     StepResults& results) {
    const Graph& graph = program_.entries[shape.entry];
    DrawTokens draw = drawer_.prepare(batch.draws, shape.rows(graph.nodes[graph.results[0]].rows),
                                      shape.candidates);
    const bool goes_on = step.graph && !profiler_ && EarlyStep::can_follow(program_, shape, batch);
    if (goes_on) draw.next = batch_.next_step(shape, state_.spare_place());
    const Launch launch = launch_of(draw, hardware_);
    launcher_.issue({&launch, 1});
    goes_on ? launcher_.replay_and_wait_for_earlier(step.graph) : launcher_.wait();
    Drawer::describe(draw, results);
    if (goes_on && results.drawn[0] >= 0) early_.emplace(shape, batch, results.drawn[0]);
  }

  void copy(std::byte* to, const std::byte* from, size_t bytes) const {
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, launcher_.stream()), "copying state");
  }

  template <class Use>
  void for_each_part(StateBlock block, size_t bytes, Use use) const {
    enter();
    const auto parts = state_.parts_of(block);
    const size_t expected = block.pool == StateBlock::slots
                                ? slot_bytes(program_)
                                : page_bytes(program_, block.pool, options_);
    require(bytes == expected, "a block of state has {} bytes, not {}", expected, bytes);
    size_t offset = 0;
    for (const std::span<std::byte> part : parts)
      use(part, std::exchange(offset, offset + part.size()));
    launcher_.wait();
  }

  /// `taken` of the bytes that the plan needs are already its own.
  void check_room(size_t workspace_bytes, size_t taken = 0) const {
    const size_t free = free_device_memory() + taken;
    const size_t fixed = weights_.bytes() + workspace_bytes + spare_bytes;
    if (fixed + state_.bytes() <= free) return;
    const std::string needs = fmt::format(
        "the GPU has {} MiB free, but the weights take {} MiB, the context {} MiB and the batch {} "
        "MiB",
        free >> 20, weights_.bytes() >> 20, state_.bytes() >> 20,
        (workspace_bytes + spare_bytes) >> 20);
    size_t bytes_in_page = 0;
    for (int pool = 0; pool < std::ssize(program_.pools); ++pool)
      bytes_in_page += page_bytes(program_, pool, options_);
    const size_t left = free - std::min(free, fixed + options_.slots * slot_bytes(program_));
    // The engine adds two pages for each sequence, and the next try needs a workspace too.
    const auto pages = static_cast<int64_t>(left * 9 / 10 / std::max<size_t>(bytes_in_page, 1)) -
                       int64_t{2} * options_.max_sequences;
    if (bytes_in_page > 0 && pages > 0) {
      fail(ErrorKind::OutOfMemory, "{}; a context (-c) of about {} tokens would fit", needs,
           pages * page_tokens);
    }
    if (weights_.bytes() + spare_bytes < free) {
      fail(ErrorKind::OutOfMemory,
           "{}; the weights would fit with a smaller batch (-ub), context (-c) or number of "
           "sequences (-np)",
           needs);
    }
    fail(ErrorKind::OutOfMemory, "{}; choose a file of at most {} MiB, or --device cpu", needs,
         free / 10 * 8 >> 20);
  }

  LoweringContext context_for(const BatchShape& shape) const {
    return {program_,
            indices_[shape.entry],
            hardware_,
            weights_,
            state_,
            options_.key_type == TensorType::F32,
            shape,
            batch_.step(shape),
            reinterpret_cast<const float*>(embeddings_.data()),
            reinterpret_cast<int*>(counters_.get()),
            drawer_.candidates()};
  }

  size_t largest_workspace() const {
    const int tokens = options_.max_tokens, outputs = std::min(options_.max_outputs, tokens);
    size_t bytes = 0;
    for (int entry = 0; entry < std::ssize(indices_); ++entry) {
      Workspace workspace;
      lower_step(context_for({entry, tokens, 1, tokens, outputs, outputs}), workspace);
      bytes = std::max(bytes, workspace.place());
    }
    return bytes;
  }

  /// Settles whether the step gives candidates, and makes the buffers outside the workspace fit.
  BatchShape make_room(BatchShape shape) {
    const Graph& graph = program_.entries[shape.entry];
    const Node* first = graph.results.empty() ? nullptr : &graph.nodes[graph.results[0]];
    const size_t rows = first == nullptr ? 0 : shape.rows(first->rows);
    if (rows == 0 || shape.candidates < 0 ||
        shape.candidates > std::min<int64_t>(first->width(), SelectLargest::most_in_rounds)) {
      shape.candidates = 0;
    }
    const size_t most_rows = std::max<size_t>(rows, options_.max_outputs);
    if (shape.candidates > 0 && drawer_.reserve(most_rows)) steps_.clear();
    if (embeddings_.reserve(shape.embedding_floats * sizeof(float))) steps_.clear();
    return shape;
  }

  KeptStep& step_for(const BatchShape& shape) {
    auto found = steps_.find(shape);
    if (found == steps_.end()) {
      if (steps_.size() == most_kept_steps + 16 * indices_.size()) {
        steps_.erase(std::min_element(
            steps_.begin(), steps_.end(),
            [](const auto& a, const auto& b) { return a.second.last_use < b.second.last_use; }));
      }
      found = steps_.emplace(shape, KeptStep{lower(shape)}).first;
    }
    found->second.last_use = ++step_count_;
    return found->second;
  }

  LoweredStep lower(const BatchShape& shape) {
    Workspace workspace;
    lower_step(context_for(shape), workspace);
    if (const size_t bytes = workspace.place(); bytes > workspace_.size()) {
      steps_.clear();
      workspace_.reserve(bytes);
    }
    workspace.rewind(workspace_.data());
    LoweredStep lowered = lower_step(context_for(shape), workspace);
    lowered.launches.insert(lowered.launches.begin(), launch_of(batch_.upload(), hardware_));
    small_transfers_.add_launches(program_.entries[shape.entry], shape, embeddings_.data(),
                                  hardware_, lowered);

    return lowered;
  }

  /// Only queues the copies.
  StepResults fetch_results(const BatchShape& shape, const std::vector<Floats>& on_device) {
    const Graph& graph = program_.entries[shape.entry];
    const auto count_of = [&](size_t i) {
      const Node& node = graph.nodes[graph.results[i]];
      return on_device[i].data == nullptr
                 ? 0
                 : static_cast<size_t>(shape.rows(node.rows) * node.width());
    };
    size_t floats = 0;
    for (size_t i = 0; i < on_device.size(); ++i) floats += count_of(i);
    results_.reserve(floats * sizeof(float));
    StepResults results;
    auto* next = reinterpret_cast<float*>(results_.data());
    for (size_t i = 0; i < on_device.size(); next += count_of(i++)) {
      const bool has_arrived = small_transfers_.is_on_host(on_device[i]);
      results.values.emplace_back(has_arrived ? on_device[i].data : next, count_of(i));
      if (count_of(i) == 0 || has_arrived) continue;
      const size_t width = graph.nodes[graph.results[i]].width(), row_bytes = width * sizeof(float);
      check(cudaMemcpy2DAsync(next, row_bytes, on_device[i].data,
                              on_device[i].stride * sizeof(float), row_bytes, count_of(i) / width,
                              cudaMemcpyDeviceToHost, launcher_.stream()),
            "fetching results");
    }
    return results;
  }

  Program program_;
  PlanOptions options_;
  int device_index_;
  Hardware hardware_;
  std::deque<GraphIndex> indices_;
  Weights weights_;
  State state_;
  BatchBuffer batch_;
  SmallTransfers small_transfers_;
  GrowingDeviceMemory workspace_, embeddings_;
  DeviceMemory counters_;
  GrowingPinnedMemory results_;
  Drawer drawer_;
  std::optional<EarlyStep> early_;
  Launcher launcher_;
  std::map<BatchShape, KeptStep> steps_;
  int64_t step_count_ = 0;
  std::optional<Profiler> profiler_;
  CudaStackWriter stack_writer_{program_, weights_, device_index_, launcher_.stream(),
                                [this] { steps_.clear(); }};
};

}  // namespace

std::unique_ptr<Plan> compile(const Program& program, const PlanOptions& options, int device_index,
                              const Hardware& hardware) {
  return std::make_unique<CudaPlan>(program, options, device_index, hardware);
}

}  // namespace myna::cuda
