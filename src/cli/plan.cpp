// `myna plan`: shows what `serve` would choose with the same flags, without reading the weights.
#include "cli/commands.h"
#include "cli/engine_flags.h"
#include "engine/plan_sizing.h"

namespace myna {

int plan_command(CommandLine& line) {
  ModelFlags model;
  EngineFlags engine;
  bool as_json = false;
  model.declare(line);
  line.flag("--json", as_json, "Print one JSON object, with sizes in bytes");
  engine.declare(line);
  line.parse();

  const std::unique_ptr<Device> device = engine.device.open();
  const Model loaded = engine.load(model).model;
  const Program& program = loaded.program;
  const PlanSize size = size_plan(loaded, engine.options_for(*device), device->free_memory());
  const size_t weights = weight_totals(program).bytes;
  const size_t total = weights + size.state_bytes + size.working_bytes;
  const int entry = program.find_entry(loaded.embedder ? "embed" : "generate");
  const double bandwidth = device->measure_bandwidth();
  const double speed = bandwidth / static_cast<double>(weight_bytes_per_token(program, entry));

  if (as_json) {
    fmt::print(R"({{"device":"{}","context_length":{},"sequences":{},"weight_bytes":{},)"
               R"("state_bytes":{},"working_bytes":{},"total_bytes":{},)"
               R"("most_tokens_per_second":{:.1f}}})"
               "\n",
               device->name(), size.plan.max_positions, size.plan.max_sequences, weights,
               size.state_bytes, size.working_bytes, total, speed);
    return 0;
  }
  const auto show_bytes = [](std::string_view name, size_t bytes, std::string_view remark) {
    fmt::print("{:<10}{:.0f} MiB{}\n", name, static_cast<double>(bytes) / (1 << 20), remark);
  };
  fmt::print("device    {} ({})\n", device->name(), device->description());
  fmt::print("context   {} tokens, up to {} sequences at once\n", size.plan.max_positions,
             size.plan.max_sequences);
  show_bytes("weights", weights, "");
  show_bytes("state", size.state_bytes, " when full");
  show_bytes("work", size.working_bytes, "");
  show_bytes("total", total, fmt::format(", of {} MiB free", device->free_memory() >> 20));
  fmt::print("decoding  at most {:.1f} tokens/s, at the measured {:.1f} GB/s\n", speed,
             bandwidth / 1e9);
  return 0;
}

}  // namespace myna
