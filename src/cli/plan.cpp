// `myna plan`: shows what `serve` would choose with the same flags, without reading the weights.
#include <algorithm>

#include "cli/commands.h"
#include "cli/engine_flags.h"
#include "cli/record.h"
#include "engine/placement/placed_plan.h"
#include "engine/working_memory.h"

namespace myna {
namespace {

struct Prediction {
  DevicePart sum;
  std::vector<int> used;           ///< The parts that hold something.
  std::vector<double> bandwidths;  ///< For each of those.
  double tokens_per_second = 0;    ///< A ceiling, for one sequence.
};

Prediction predict(const Fit& fit) {
  Prediction made;
  double seconds = 0;
  for (int i = 0; i < std::ssize(fit.parts); ++i) {
    const DevicePart& part = fit.parts[i];
    if (part.total_bytes() == 0) continue;
    made.sum.weight_bytes += part.weight_bytes;
    made.sum.state_bytes += part.state_bytes;
    made.sum.working_bytes += part.working_bytes;
    made.used.push_back(i);
    made.bandwidths.push_back(part.device->measure_bandwidth());
    seconds += static_cast<double>(part.bytes_per_token) / made.bandwidths.back();
  }
  made.tokens_per_second = 1 / seconds;
  return made;
}

void add_sizes(Record& record, const DevicePart& part) {
  record.emplace_back("weight_bytes", static_cast<int64_t>(part.weight_bytes));
  record.emplace_back("state_bytes", static_cast<int64_t>(part.state_bytes));
  record.emplace_back("working_bytes", static_cast<int64_t>(part.working_bytes));
  record.emplace_back("total_bytes", static_cast<int64_t>(part.total_bytes()));
}

void print_plan_json(const Fit& fit, const Prediction& prediction) {
  Record whole = {{"device", fit.parts[0].device->name()},
                  {"context_length", int64_t{fit.size.plan.max_positions}},
                  {"sequences", int64_t{fit.size.plan.max_sequences}},
                  {"most_tokens_per_second", prediction.tokens_per_second}};
  add_sizes(whole, prediction.sum);
  std::string parts;
  for (const int index : prediction.used) {
    const DevicePart& part = fit.parts[index];
    Record own = {{"device", part.device->name()},
                  {"holds", describe_part(fit, index)},
                  {"cache_bytes", static_cast<int64_t>(part.cache_bytes)}};
    add_sizes(own, part);
    parts += (parts.empty() ? "" : ",") + record_json(own);
  }
  const std::string fields = record_json(whole);
  fmt::print("{},\"parts\":[{}]}}\n", fields.substr(0, fields.rfind('}')), parts);
}

void print_plan_text(const Fit& fit, const Prediction& prediction) {
  const auto show_bytes = [](std::string_view name, size_t bytes, std::string_view remark) {
    fmt::print("{:<10}{:.0f} MiB{}\n", name, static_cast<double>(bytes) / (1 << 20), remark);
  };
  bool reads_drive = false;
  for (size_t i = 0; i < prediction.used.size(); ++i) {
    const DevicePart& part = fit.parts[prediction.used[i]];
    fmt::print("device    {} ({}), measured at {:.1f} GB/s\n", part.device->name(),
               part.device->description(), prediction.bandwidths[i] / 1e9);
    fmt::print("holds     {}\n", describe_part(fit, prediction.used[i]));
    show_bytes("weights", part.weight_bytes, "");
    show_bytes("state", part.state_bytes, " when full");
    show_bytes("work", part.working_bytes, "");
    show_bytes("total", part.total_bytes(),
               fmt::format(", of {} MiB free\n", part.device->free_memory() >> 20));
    reads_drive |= part.cache_bytes > 0 && is_host(*part.device);
  }
  fmt::print("context   {} tokens, up to {} sequences at once\n", fit.size.plan.max_positions,
             fit.size.plan.max_sequences);
  fmt::print("decoding  at most {:.1f} tokens/s{}\n", prediction.tokens_per_second,
             reads_drive ? ", and less for each read of the drive" : "");
}

}  // namespace

int plan_command(CommandLine& line) {
  ModelFlags model;
  EngineFlags engine;
  bool as_json = false;
  model.declare(line);
  line.flag("--json", as_json, "Print one JSON object, with sizes in bytes");
  engine.declare(line);
  line.parse();
  if (!engine.lead_ranks(model)) return 0;

  const Model loaded = engine.load(model).model;
  EngineOptions options = engine.engine_options();
  const std::unique_ptr<Device> device = engine.open_devices(loaded, options);
  const Fit fit = fit_model(loaded, *device, options);
  (as_json ? print_plan_json : print_plan_text)(fit, predict(fit));
  return 0;
}

}  // namespace myna
