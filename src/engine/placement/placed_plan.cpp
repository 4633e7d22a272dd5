#include "engine/placement/placed_plan.h"

#include <fmt/format.h>

#include <algorithm>

#include "backends/experts/cpu_experts.h"
#include "backends/split/split_plan.h"
#include "base/log.h"
#include "base/system.h"
#include "engine/working_memory.h"

namespace myna {
namespace {

PlanOptions options_of_part(const Fit& fit, const DevicePart& part) {
  PlanOptions options = fit.micro_batch;
  if (is_host(*part.device)) options.drive_cache_bytes = part.cache_bytes;
  return options;
}

void log_parts(const Fit& fit) {
  for (int i = 0; i < std::ssize(fit.parts); ++i) {
    const DevicePart& part = fit.parts[i];
    if (part.total_bytes() == 0) continue;
    log(LogLevel::Info, "{} holds {}: {} MiB of weights, {} of state when full, {} of work",
        part.device->name(), describe_part(fit, i), part.weight_bytes >> 20, part.state_bytes >> 20,
        part.working_bytes >> 20);
  }
}

}  // namespace

std::unique_ptr<Plan> compile_fit(const Model& model, const Fit& fit,
                                  const EngineOptions& options) {
  const DevicePart& first = fit.parts[fit.layout.of_layer[0]];
  if (fit.split || fit.layout.of_layer[0] != 0 || first.cache_bytes > 0) log_parts(fit);
  if (!fit.split) return first.device->compile(model.program, options_of_part(fit, first));
  if (first.cache_bytes > 0 && !is_host(*first.device)) {
    const DevicePart& cpu = fit.parts.back();
    const int threads = options.placement.threads > 0 ? options.placement.threads : usable_cores();
    return compile_with_cpu_experts(model.program, options_of_part(fit, cpu), *first.device,
                                    *cpu.device,
                                    {first.cache_bytes, fit.packs_experts_ahead, threads});
  }
  std::vector<SplitPlan::Part> parts;
  for (const DevicePart& part : fit.parts)
    parts.push_back({part.device, options_of_part(fit, part)});
  return std::make_unique<SplitPlan>(model.program, fit.size.plan, *fit.split, parts);
}

std::string describe_part(const Fit& fit, int part) {
  const std::vector<int>& layers = fit.layout.of_layer;
  const auto first = std::find(layers.begin(), layers.end(), part) - layers.begin();
  const auto count = std::count(layers.begin(), layers.end() - 1, part);
  const auto pinned = std::count(fit.layout.of_weight.begin(), fit.layout.of_weight.end(), part);
  std::vector<std::string> things;
  if (count == 1) things.push_back(fmt::format("layer {}", first));
  if (count > 1) things.push_back(fmt::format("layers {}-{}", first, first + count - 1));
  if (layers.back() == part) things.emplace_back("the output");
  if (pinned > 0 && fit.split)
    things.push_back(fmt::format("{} single tensor{}", pinned, pinned == 1 ? "" : "s"));
  if (const DevicePart& own = fit.parts[part]; own.cache_bytes > 0) {
    things.push_back(fmt::format("a cache of {} MiB for {} MiB {}", own.cache_bytes >> 20,
                                 own.uncached_bytes >> 20,
                                 is_host(*own.device) ? "on the drive" : "of experts"));
  }
  return fmt::format("{}", fmt::join(things, ", "));
}

StateLayout state_layout(const Fit& fit) {
  StateLayout layout{fit.parts[fit.layout.of_layer[0]].device->name()};
  int holders = 0;
  for (size_t i = 0; fit.split && i < fit.parts.size(); ++i) {
    const Program& part = fit.split->parts[i];
    if (part.caches.empty() && part.slots.empty()) continue;
    ++holders;
    layout.device = fit.parts[i].device->name();
    layout.split += fmt::format("{} {} {};", layout.device, part.caches.size(), part.slots.size());
  }
  if (holders <= 1) return {layout.device};
  layout.split += fmt::format("{};{}", fmt::join(fit.layout.of_layer, " "),
                              fmt::join(fit.layout.of_weight, " "));
  return layout;
}

}  // namespace myna
