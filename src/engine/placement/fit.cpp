#include "engine/placement/fit.h"

#include <algorithm>
#include <numeric>

#include "backends/experts/cpu_experts.h"
#include "backends/experts/drive_share.h"
#include "engine/placement/device_list.h"
#include "engine/placement/layer_shares.h"
#include "engine/working_memory.h"
#include "graph/rewrite.h"

namespace myna {
namespace {

/// Devices whose memory differs by less than this factor get equal work.
constexpr double like_capacity = 1.25;
/// A GPU's driver takes more when experts are sent from the host. This is a margin over an H100's.
constexpr size_t expert_bytes_per_driver_byte = 192;

/// What stays off the GPUs.
struct Spill {
  int expert_layers = 0;  ///< The first layers' routed experts.
  int layers = 0;         ///< The first whole layers, with the output as the last of all.
};

/// A layout, and what it asks of each device.
struct Arrangement {
  Layout layout;
  std::optional<SplitProgram> split;
  std::vector<MemoryShare> shares;  ///< Without a program for a device that holds nothing.
};

/// The least count from `low` to `high` that is enough, or `high`.
template <class Enough>
int least_enough(int low, int high, Enough is_enough) {
  while (low < high) {
    const int middle = low + (high - low) / 2;
    if (is_enough(middle)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

class Fitter {
 public:
  Fitter(const Model& model, Device& device, const EngineOptions& options)
      : model_(model),
        options_(options),
        wishes_(options.placement),
        batch_(size_batches(model, options)),
        devices_(device, wishes_),
        program_(model.program),
        units_(count_layers(program_) + 1),
        expert_layers_(find_expert_layers(program_)),
        pins_(devices_.pin_tensors(program_)) {
    for (Graph& graph : program_.entries) hoist_output_selection(graph);
  }

  Fit fit() && {
    Spill spill{std::min(wishes_.cpu_expert_layers, units_), 0};
    if (!devices_.has_gpus()) spill = {};
    if (devices_.has_gpus() && wishes_.gpu_layers >= 0)
      spill.layers = std::max(units_ - wishes_.gpu_layers, 0);
    Arrangement arrangement = arrange(spill);
    while (!fits_gpus(arrangement) && devices_.add_gpu()) arrangement = arrange(spill);
    if (!fits_gpus(arrangement) && devices_.has_gpus() && wishes_.gpu_layers < 0) {
      if (std::optional<Fit> cached = fit_with_expert_cache()) return std::move(*cached);
      arrangement = arrange(widen(spill));
    }
    return conclude(std::move(arrangement), std::vector<DevicePart>(devices_.size()));
  }

 private:
  Spill widen(Spill spill) {
    const auto is_enough = [&](Spill tried) { return fits_gpus(arrange(tried)); };
    spill.expert_layers = least_enough(spill.expert_layers, units_, [&](int count) {
      return is_enough({count, 0});
    });
    spill.layers = least_enough(0, units_, [&](int count) {
      return is_enough({spill.expert_layers, count});
    });
    return spill;
  }

  Arrangement arrange(Spill spill) {
    Layout layout{std::vector<int>(units_), pins_};
    for (size_t i = 0; i < pins_.size(); ++i) {
      const int layer = expert_layers_[i];
      if (pins_[i] == Layout::with_its_layer && layer >= 0 && layer < spill.expert_layers)
        layout.of_weight[i] = devices_.cpu();
    }
    if (spill.layers > 0) std::fill_n(layout.of_layer.begin(), spill.layers, devices_.cpu());
    const auto dealt = [&](const std::vector<int>& holders) {
      for (size_t i = 0; i < holders.size(); ++i)
        layout.of_layer[spill.layers + i] = devices_.holders()[holders[i]];
      return measure(layout);
    };
    if (devices_.holders().size() == 1) return measure(layout);
    if (!devices_.shares().empty())
      return dealt(deal_by_shares(units_ - spill.layers, devices_.shares()));

    // Each layer as a part of its own shows what it costs. One more part takes the pinned weights.
    Layout apart{std::vector<int>(units_), layout.of_weight};
    std::iota(apart.of_layer.begin(), apart.of_layer.end(), 0);
    for (int& pin : apart.of_weight) pin = pin == Layout::with_its_layer ? pin : units_;
    const SplitProgram split = split_program(program_, place_nodes(program_, apart), units_ + 1);
    std::vector<double> work, memory, capacities;
    for (int unit = spill.layers; unit < units_; ++unit) {
      const Program& part = split.parts[unit];
      work.push_back(static_cast<double>(bytes_per_token(split, unit)));
      memory.push_back(static_cast<double>(estimate_weight_bytes(part, devices_[0]) +
                                           least_state(part, least_default_context)));
    }
    const Program nothing;
    for (const int holder : devices_.holders()) {
      const MemoryShare empty = share(nothing, holder);
      capacities.push_back(static_cast<double>(empty.capacity) -
                           static_cast<double>(empty.working_bytes));
    }
    const auto [least, most] = std::minmax_element(capacities.begin(), capacities.end());
    if (*most <= *least * like_capacity) {
      // A pipeline is as fast as its slowest stage.
      Arrangement even = dealt(deal_by_costs(work, std::vector<double>(capacities.size(), 1)));
      const auto has_room = [&](int holder) { return fits(even.shares[holder]); };
      if (std::all_of(devices_.holders().begin(), devices_.holders().end(), has_room)) return even;
    }
    return dealt(deal_by_costs(memory, capacities));
  }

  Arrangement measure(const Layout& layout) const {
    Arrangement made{layout, {}, std::vector<MemoryShare>(devices_.size())};
    const int first = layout.of_layer[0];
    const auto is_elsewhere = [&](int device) {
      return device != first && device != Layout::with_its_layer;
    };
    if (std::none_of(layout.of_layer.begin(), layout.of_layer.end(), is_elsewhere) &&
        std::none_of(layout.of_weight.begin(), layout.of_weight.end(), is_elsewhere)) {
      made.shares[first] = share(model_.program, first);
      return made;
    }
    made.split = split_program(program_, place_nodes(program_, layout), devices_.size());
    for (int i = 0; i < devices_.size(); ++i) {
      const Program& part = made.split->parts[i];
      if (!part.entries.empty()) made.shares[i] = share(part, i);
    }
    return made;
  }

  MemoryShare share(const Program& part, int index) const {
    const Device& device = devices_[index];
    const size_t driver = is_host(device) ? 0 : device.driver_bytes();
    MemoryShare made =
        share_of(part, device, options_, batch_, devices_.free_memory(index) + driver);
    const int sharers = devices_.count_sharers(index);
    made.capacity /= sharers;
    made.working_bytes += made.on_host ? device.driver_bytes() : driver / sharers;
    if (index == devices_.first_host()) made.working_bytes += estimate_process_bytes(model_);
    return made;
  }

  size_t least_state(const Program& part, int tokens) const {
    return least_state_bytes(model_, part, options_, batch_, tokens);
  }

  bool fits(const MemoryShare& share, int tokens = least_default_context) const {
    return share.program == nullptr ||
           share.weight_bytes + share.working_bytes + least_state(*share.program, tokens) <=
               share.capacity;
  }

  bool fits_gpus(const Arrangement& arrangement) const {
    return std::all_of(arrangement.shares.begin(), arrangement.shares.end(),
                       [&](const MemoryShare& share) { return share.on_host || fits(share); });
  }

  int main_entry() const {
    return std::max(program_.find_entry(model_.embedder ? "embed" : "generate"), 0);
  }

  size_t bytes_per_token(const SplitProgram& split, int part) const {
    size_t bytes = 0;
    for (const Segment& segment : split.routes[main_entry()].segments) {
      if (segment.part == part) bytes += weight_bytes_per_token(split.parts[part], segment.entry);
    }
    return bytes;
  }

  /// What is left of a share for a cache, beside a context of at least `tokens`.
  size_t room_for_cache(const MemoryShare& share, int tokens) const {
    const size_t room =
        share.capacity - std::min(share.capacity, share.weight_bytes + share.working_bytes);
    const Program& part = *share.program;
    size_t state = std::max(least_state(part, tokens),
                            std::min(least_state(part, least_default_context), room / 4));
    const bool can_grow = options_.context_length == 0 || !part.slots.empty();
    if (can_grow && least_state(part, tokens) > 0) state = std::max(state, room / 8);
    return room - std::min(room, state);
  }

  /// The CPU's part, where its experts and tables do not fit in memory.
  void leave_on_drive(MemoryShare& share, const Device& device, DevicePart& part) const {
    const int tokens = share.is_limit ? least_limited_context : least_default_context;
    if (fits(share, tokens)) return;
    const DriveShare drive = drive_share(*share.program);
    MemoryShare rest = share;
    rest.weight_bytes = estimate_weight_bytes(*share.program, device, WeightSet::ReadWhole);
    if (share.weight_bytes <= rest.weight_bytes + drive.least_cache_bytes) return;
    part.cache_bytes = std::max(room_for_cache(rest, tokens), drive.least_cache_bytes);
    part.uncached_bytes = drive.bytes();
    share.weight_bytes = rest.weight_bytes + part.cache_bytes;
  }

  /// One GPU with all but the routed experts, and a cache of those. Nothing if that does not fit,
  /// or if the options place something themselves.
  std::optional<Fit> fit_with_expert_cache() {
    const bool is_free = devices_.holders().size() == 1 && wishes_.cpu_expert_layers == 0 &&
                         wishes_.tensor_places.empty();
    if (!is_free || drive_share(program_).expert_bytes == 0) return std::nullopt;
    Arrangement arrangement = arrange({units_, 0});
    const CpuExpertsMemory memory = cpu_experts_memory(program_, devices_[0]);
    MemoryShare& gpu = arrangement.shares[0];
    std::vector<DevicePart> parts(devices_.size());
    gpu.weight_bytes = memory.gpu_weight_bytes;
    gpu.working_bytes += memory.expert_bytes_on_gpu / expert_bytes_per_driver_byte;
    parts[0].cache_bytes = room_for_cache(gpu, least_default_context);
    parts[0].uncached_bytes = memory.expert_bytes_on_gpu;
    if (parts[0].cache_bytes < std::max<size_t>(memory.least_gpu_cache_bytes, 1))
      return std::nullopt;
    gpu.weight_bytes += parts[0].cache_bytes;

    MemoryShare& cpu = arrangement.shares[devices_.cpu()];
    const bool packs_ahead =
        cpu.weight_bytes + cpu.working_bytes + memory.expert_bytes_on_gpu <= cpu.capacity;
    if (packs_ahead) cpu.weight_bytes += memory.expert_bytes_on_gpu;
    Fit fit = conclude(std::move(arrangement), std::move(parts));
    fit.packs_experts_ahead = packs_ahead;
    // With no experts more used than others, the cache has this share of those that a token reads.
    size_t& missed = fit.parts[devices_.cpu()].bytes_per_token;
    const double held = static_cast<double>(fit.parts[0].cache_bytes) /
                        static_cast<double>(memory.expert_bytes_on_gpu);
    const auto hits = static_cast<size_t>(std::min(held, 1.) * static_cast<double>(missed));
    missed -= hits;
    fit.parts[0].bytes_per_token += hits;
    return fit;
  }

  /// A CPU that takes what the GPUs cannot is the slowest by far, and would only lose by reading
  /// its weights for more, smaller steps.
  int count_stages(const Arrangement& arrangement) const {
    int stages = 0;
    for (int i = 0; i < devices_.size(); ++i) {
      if (arrangement.shares[i].program == nullptr) continue;
      if (std::count(devices_.holders().begin(), devices_.holders().end(), i) == 0) return 1;
      ++stages;
    }
    return stages;
  }

  Fit conclude(Arrangement arrangement, std::vector<DevicePart> parts) {
    Fit fit{.stages = count_stages(arrangement), .layout = arrangement.layout};
    std::vector<MemoryShare> used;
    for (int i = 0; i < devices_.size(); ++i) {
      MemoryShare& share = arrangement.shares[i];
      if (share.program == nullptr) continue;
      if (share.on_host) leave_on_drive(share, devices_[i], parts[i]);
      used.push_back(share);
    }
    PlanOptions step = batch_;
    if (fit.stages > 1 && !model_.embedder && !reads_at_once(model_)) {
      const int micro_batches = std::max(wishes_.pipeline_tokens / batch_.max_tokens, 1);
      step.max_tokens *= micro_batches;
      step.max_outputs *= micro_batches;
    }
    fit.size = size_state(model_, options_, step, used);
    fit.micro_batch = fit.size.plan;
    fit.micro_batch.max_tokens = batch_.max_tokens;
    fit.micro_batch.max_outputs = batch_.max_outputs;
    for (int i = 0; i < devices_.size(); ++i) {
      const MemoryShare& share = arrangement.shares[i];
      DevicePart& part = parts[i];
      part.device = &devices_[i];
      if (share.program == nullptr) continue;
      part.weight_bytes = share.weight_bytes;
      part.working_bytes = share.working_bytes;
      part.state_bytes = state_bytes(*share.program, fit.size.plan);
      part.bytes_per_token = arrangement.split ? bytes_per_token(*arrangement.split, i)
                                               : weight_bytes_per_token(program_, main_entry());
    }
    fit.parts = std::move(parts);
    fit.split = std::move(arrangement.split);
    fit.opened = devices_.opened();
    return fit;
  }

  const Model& model_;
  const EngineOptions& options_;
  const PlacementOptions& wishes_;
  PlanOptions batch_;
  DeviceList devices_;
  Program program_;
  int units_;  ///< The layers and the output.
  std::vector<int> expert_layers_;
  std::vector<int> pins_;
};

}  // namespace

Fit fit_model(const Model& model, Device& device, const EngineOptions& options) {
  return Fitter(model, device, options).fit();
}

}  // namespace myna
