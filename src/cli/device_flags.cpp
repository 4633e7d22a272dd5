#include "cli/device_flags.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "base/error.h"
#include "base/log.h"
#include "engine/placement/device_list.h"
#include "engine/working_memory.h"

namespace myna {
namespace {

constexpr int every_layer = INT_MAX;

bool parse_split_mode(const std::string& text) {
  if (text != "none" && text != "layer")
    log(LogLevel::Warning, "-sm {} has no effect: a model is split only by layers", text);
  return text != "none";
}

int parse_gpu_layers(const std::string& text) {
  if (text == "auto" || text == "all") return text == "auto" ? -1 : every_layer;
  const int count = parse_as<int>(text);
  return count < -1 ? every_layer : count;
}

}  // namespace

void parse_shares(const std::string& text, PlacementOptions& placement) {
  std::string list = text;
  std::replace(list.begin(), list.end(), '/', ',');
  placement.shares.clear();
  for (const std::string& part : split_list(list)) {
    const double share = placement.shares.emplace_back(parse_as<double>(part));
    require(share >= 0 && std::isfinite(share), "expected shares such as 3,1, not \"{}\"", text);
  }
}

void parse_tensor_places(const std::string& text, char separator, PlacementOptions& placement) {
  std::string rule;
  for (const std::string& part : split_list(text, separator)) {
    // A pattern may hold the separator, as in [0-9]{1,2}.
    rule += rule.empty() ? part : separator + part;
    const size_t equals = rule.rfind('=');
    if (equals == std::string::npos) continue;
    placement.tensor_places.push_back({rule.substr(0, equals), rule.substr(equals + 1)});
    rule.clear();
  }
  require(rule.empty(), "expected PATTERN=DEVICE, such as exps=CPU, not \"{}\"", rule);
}

void DeviceFlags::declare(CommandLine& line) {
  line.heading("Devices");
  line.option("-dev, --device NAMES", name, "auto (default), cpu, cuda0, vulkan0... or cuda0,cuda1")
      .env("LLAMA_ARG_DEVICE");
  line.option("-t, --threads N", placement.threads, "CPU threads (default: one for each core)")
      .env("LLAMA_ARG_THREADS");
  line.on_value(
          "-ngl, --n-gpu-layers, --gpu-layers N",
          [this](const std::string& text) { placement.gpu_layers = parse_gpu_layers(text); },
          "The last N layers go on GPUs, with the output as one; or all, or auto (default)")
      .env("LLAMA_ARG_N_GPU_LAYERS");
  line.on_value(
          "-sm, --split-mode MODE",
          [this](const std::string& text) { splits = parse_split_mode(text); },
          "layer (default) deals the layers to several devices; none uses one")
      .env("LLAMA_ARG_SPLIT_MODE");
  line.option("-mg, --main-gpu INDEX", main_gpu, "The one that -sm none uses (default: 0)")
      .env("LLAMA_ARG_MAIN_GPU");
  line.on_value(
          "-ts, --tensor-split N,N...",
          [this](const std::string& text) { parse_shares(text, placement); },
          "Each device's share of the layers, as 3,1")
      .env("LLAMA_ARG_TENSOR_SPLIT");
  line.on_value(
          "-ot, --override-tensor PATTERN=DEVICE,...",
          [this](const std::string& text) { parse_tensor_places(text, ',', placement); },
          "Put the tensors whose names match on that device, as exps=CPU")
      .env("LLAMA_ARG_OVERRIDE_TENSOR");
  line.on_flag(
          "-cmoe, --cpu-moe", [this] { placement.cpu_expert_layers = every_layer; },
          "Keep all routed experts on the CPU")
      .env("LLAMA_ARG_CPU_MOE");
  line.on_value(
          "-ncmoe, --n-cpu-moe N",
          [this](const std::string& text) {
            const int count = parse_as<int>(text);
            require(count >= 0, "expected at least 0, not {}", count);
            placement.cpu_expert_layers = std::max(placement.cpu_expert_layers, count);
          },
          "The same for those of the first N layers")
      .env("LLAMA_ARG_N_CPU_MOE");
  line.option("-fit, --fit [on|off]", fits,
              "off: fail if the GPUs are too small, and not use the CPU")
      .env("LLAMA_ARG_FIT");
}

std::unique_ptr<Device> DeviceFlags::open(EngineOptions& options) const {
  PlacementOptions& chosen = options.placement = placement;
  chosen.threads = std::max(chosen.threads, 0);
  if (!fits && chosen.gpu_layers < 0) chosen.gpu_layers = every_layer;
  const bool names_gpu = !name.starts_with("cpu") && name != "reference";
  if (chosen.gpu_layers == 0 && names_gpu) return open_device("cpu", {chosen.threads});
  if (splits) return open_devices(name, chosen);

  chosen.shares.clear();
  const std::vector<std::string> names = split_list(name);
  if (main_gpu > 0 && main_gpu < std::ssize(names))
    return open_device(names[main_gpu], {chosen.threads});
  std::unique_ptr<Device> first = open_device(names.empty() ? name : names[0], {chosen.threads});
  if (main_gpu == 0 || is_host(*first)) return first;
  std::unique_ptr<Device> main = name == "auto" ? open_gpu_like(*first, main_gpu) : nullptr;
  if (!main) log(LogLevel::Warning, "-mg {} names no GPU, so {} is used", main_gpu, first->name());
  return main ? std::move(main) : std::move(first);
}

}  // namespace myna
