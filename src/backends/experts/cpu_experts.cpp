#include "backends/experts/cpu_experts.h"

#include <algorithm>

#include "backends/experts/drive_share.h"
#include "backends/experts/expert_sender.h"
#include "backends/reference/device.h"
#include "backends/split/relay.h"
#include "base/error.h"
#include "base/log.h"
#include "graph/rewrite.h"

namespace myna {
namespace {

/// From here on, a step also borrows the staging stacks.
constexpr size_t least_long_step_tokens = 16;

StackWriter& writer_of(Plan& plan, const Device& gpu) {
  StackWriter* writer = plan.stack_writer();
  if (writer == nullptr) fail(ErrorKind::Unsupported, "{} cannot cache experts", gpu.name());
  return *writer;
}

PlanOptions without_drive(PlanOptions options) {
  options.drive_cache_bytes = 0;
  return options;
}

/// The rows of a request reach the CPU as the tokens of one sequence.
PlanOptions with_room_for_requests(PlanOptions options) {
  options.max_tokens = std::max(options.max_tokens, options.max_outputs);
  options.max_positions = std::max(options.max_positions, options.max_tokens);
  return options;
}

int64_t widest_input(const std::vector<Route>& routes) {
  int64_t columns = 1;
  for (const Route& route : routes) {
    for (const Segment& segment : route.segments)
      columns = std::max(columns, segment.given_columns);
  }
  return columns;
}

class CpuExpertsPlan final : public Plan {
 public:
  CpuExpertsPlan(const Program& program, const std::vector<ExpertLayer>& layers,
                 const PlanOptions& options, Device& gpu, Device& cpu,
                 const CpuExpertsOptions& experts)
      : program_(program),
        options_(options),
        layers_(layers),
        cut_(cut_at_experts(program, layers)),
        gpu_(gpu.compile(cut_.gpu, without_drive(options))),
        cpu_(cpu.compile(cut_.cpu, with_room_for_requests(options))),
        sender_(program, layers, cut_.stacks, writer_of(*gpu_, gpu),
                {experts.threads, experts.packs_ahead, options.drive_cache_bytes > 0}) {
    for (const ExpertLayer& layer : layers)
      dispatches_.emplace_back(layer.experts, layer.cached, sender_.must_pack());
    cpu_batch_.sequences.emplace_back().pages.resize(program.pools.size());
    const size_t floats =
        widest_input(cut_.long_routes) * with_room_for_requests(options).max_tokens;
    std::byte* pinned = gpu_->stack_writer()->allocate(floats * sizeof(float));
    relay_.gather_in({reinterpret_cast<float*>(pinned), floats});
  }

  ~CpuExpertsPlan() override {
    if (uses_ == 0) return;
    const auto percent = [&](int64_t count) {
      return 100. * static_cast<double>(count) / static_cast<double>(uses_);
    };
    log(LogLevel::Info, "experts: {} uses, {:.1f}% cached on the GPU, {:.1f}% sent to it", uses_,
        percent(hits_), percent(sent_));
  }

  StepResults run(int entry, const Batch& batch) override {
    check_batch(program_, options_, entry, batch);
    const bool is_long = batch.tokens.size() >= least_long_step_tokens;
    relay_.start((is_long ? cut_.long_routes : cut_.short_routes)[entry], batch);
    while (!relay_.is_done()) {
      if (relay_.next().part == ExpertCut::Host) {
        relay_.run_next([&](int exchange, const Batch& step) {
          return answer(cut_.exchanges[exchange], step);
        });
      } else {
        relay_.run_next(relay_.next().part == ExpertCut::Gpu ? *gpu_ : *cpu_);
      }
    }
    return relay_.results();
  }

  void copy_state(StateBlock from, int to) override { gpu_->copy_state(from, to); }
  void save_state(StateBlock block, std::span<std::byte> bytes) override {
    gpu_->save_state(block, bytes);
  }
  void restore_state(StateBlock block, std::span<const std::byte> bytes) override {
    gpu_->restore_state(block, bytes);
  }

  void start_profile() override {
    gpu_->start_profile();
    cpu_->start_profile();
  }

  std::vector<OperationTime> finish_profile() override {
    std::vector<OperationTime> times = gpu_->finish_profile();
    for (OperationTime& time : cpu_->finish_profile()) {
      time.name.insert(0, "cpu: ");
      times.push_back(std::move(time));
    }
    return times;
  }

 private:
  /// The expert that a float of a request names, or -1.
  int expert_named(const ExpertExchange& exchange, float choice) const {
    const auto experts = static_cast<float>(layers_[exchange.layer].experts);
    return choice >= 0 && choice < experts ? static_cast<int>(choice) : -1;
  }

  StepResults answer(const ExpertExchange& exchange, const Batch& step) {
    const int rows = row_count(step, exchange.rows);
    const float* requests = step.embeddings.data();
    send_experts(exchange, requests, rows);
    replies_.resize(static_cast<size_t>(rows) * exchange.reply_width());
    cpu_rows_.clear();
    cpu_requests_.clear();
    for (int row = 0; row < rows; ++row)
      share_out_row(exchange, row, requests + int64_t{row} * exchange.request_width());
    if (!cpu_rows_.empty()) compute_on_cpu(exchange);
    return {.values = {replies_}};
  }

  void send_experts(const ExpertExchange& exchange, const float* requests, int rows) {
    const ExpertLayer& layer = layers_[exchange.layer];
    choosers_.assign(layer.experts, 0);
    for (int row = 0; row < rows; ++row, requests += exchange.request_width()) {
      for (const float choice : std::span(requests + exchange.in_width, exchange.used)) {
        if (const int expert = expert_named(exchange, choice); expert >= 0) ++choosers_[expert];
      }
    }
    ExpertDispatch& dispatch = dispatches_[exchange.layer];
    for (int expert = 0; expert < layer.experts; ++expert) {
      uses_ += choosers_[expert];
      if (dispatch.place(expert).kind == ExpertPlace::Kind::Cached) hits_ += choosers_[expert];
    }
    const std::vector<int> sent =
        dispatch.decide(choosers_, rows, exchange.stages ? layer.staged : 0);
    try {
      sender_.send(exchange.layer, sent, dispatch);
    } catch (...) {
      for (const int expert : sent) dispatch.revoke(expert);
      throw;
    }
    for (const int expert : sent) sent_ += choosers_[expert];
  }

  /// Writes a row's reply but for the CPU's sum, and its request to the CPU if there is any.
  void share_out_row(const ExpertExchange& exchange, int row, const float* request) {
    const int used = exchange.used;
    float* reply = &replies_[static_cast<size_t>(row) * exchange.reply_width()];
    float* slots = reply + exchange.out_width;
    std::fill(slots, reply + exchange.reply_width(), -1.F);
    float* cpu_choices = nullptr;
    for (int i = 0; i < used; ++i) {
      const int expert = expert_named(exchange, request[exchange.in_width + i]);
      if (expert < 0) continue;
      const ExpertPlace place = dispatches_[exchange.layer].place(expert);
      if (place.kind != ExpertPlace::Kind::Cpu) {
        slots[(place.kind == ExpertPlace::Kind::Staged ? used : 0) + i] =
            static_cast<float>(place.slot);
        continue;
      }
      if (cpu_choices == nullptr) {
        cpu_rows_.push_back(row);
        cpu_choices = &*cpu_requests_.insert(cpu_requests_.end(), request,
                                             request + exchange.request_width()) +
                      exchange.in_width;
        std::fill_n(cpu_choices, used, -1.F);
      }
      cpu_choices[i] = static_cast<float>(expert);
    }
    if (cpu_choices == nullptr) std::fill(reply, slots, 0.F);
  }

  void compute_on_cpu(const ExpertExchange& exchange) {
    cpu_batch_.sequences[0].count = static_cast<int>(cpu_rows_.size());
    cpu_batch_.tokens.resize(cpu_rows_.size());
    cpu_batch_.embeddings = cpu_requests_;
    const float* sums = cpu_->run(exchange.cpu_entry, cpu_batch_).values[0].data();
    for (const size_t row : cpu_rows_) {
      std::copy_n(sums, exchange.out_width, &replies_[row * exchange.reply_width()]);
      sums += exchange.out_width;
    }
  }

  Program program_;
  PlanOptions options_;
  std::vector<ExpertLayer> layers_;
  ExpertCut cut_;
  std::unique_ptr<Plan> gpu_, cpu_;
  ExpertSender sender_;
  std::vector<ExpertDispatch> dispatches_;
  Relay relay_;

  std::vector<int> choosers_, cpu_rows_;
  std::vector<float> replies_, cpu_requests_;
  Batch cpu_batch_;
  int64_t uses_ = 0, hits_ = 0, sent_ = 0;
};

}  // namespace

CpuExpertsMemory cpu_experts_memory(const Program& program, const Device& gpu) {
  CpuExpertsMemory memory;
  const std::vector<WeightReading> readings = weight_readings(program);
  for (size_t i = 0; i < readings.size(); ++i) {
    const Tensor& tensor = program.weights[i].tensor;
    if (readings[i] == WeightReading::ByExpert ||
        (readings[i] == WeightReading::ByRow && tensor.bytes() >= least_cpu_table_bytes)) {
      memory.cpu_weight_bytes += tensor.bytes();
    } else if (readings[i] != WeightReading::None) {
      memory.gpu_weight_bytes +=
          tensor.shape.size() < 2 ? tensor.bytes() : gpu.matrix_bytes(tensor);
    }
  }
  for (const ExpertLayer& layer : list_expert_layers(program, gpu)) {
    memory.expert_bytes_on_gpu += layer.packed_bytes * layer.experts;
    memory.least_gpu_cache_bytes += 2 * layer.packed_bytes;
  }
  return memory;
}

std::unique_ptr<Plan> compile_with_cpu_experts(const Program& program, const PlanOptions& options,
                                               Device& gpu, Device& cpu,
                                               const CpuExpertsOptions& experts) {
  Program rewritten = program;
  for (Graph& graph : rewritten.entries) hoist_output_selection(graph);
  reference::fold_constants(rewritten);
  std::vector<ExpertLayer> layers = list_expert_layers(rewritten, gpu);
  share_out_slots(layers, experts.gpu_cache_bytes);
  return std::make_unique<CpuExpertsPlan>(rewritten, layers, options, gpu, cpu, experts);
}

}  // namespace myna
