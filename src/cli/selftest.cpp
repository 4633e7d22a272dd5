// `myna selftest`: holds a device's operations, or whole models on it, to the reference back end.
#include "backends/selftest/selftest.h"

#include <fmt/core.h>

#include <cstdio>

#include "backends/selftest/expert_devices.h"
#include "base/error.h"
#include "base/log.h"
#include "cli/commands.h"
#include "cli/selftest/architecture_cases.h"

namespace myna {
namespace {

struct Verdict {
  bool passed = false;
  std::string detail;
};

/// What runs on a device and on the reference, and how their results are held together.
struct Trial {
  std::string name;
  std::function<selftest::CaseResults(Device&)> run;
  double (*error)(const selftest::CaseResults& actual, const selftest::CaseResults& expected);
  selftest::Precision precision;
};

std::vector<Trial> operation_trials() {
  std::vector<Trial> trials;
  for (const selftest::Case& test : selftest::all_cases()) {
    const auto run = [test](Device& device) { return run_case(device, test); };
    trials.push_back({test.name, run, selftest::worst_error, test.precision});
  }
  return trials;
}

std::vector<Trial> architecture_trials() {
  std::vector<Trial> trials;
  for (const selftest::ArchitectureCase& test : selftest::architecture_cases()) {
    trials.push_back({test.name, test.run, selftest::usual_error, selftest::Precision::Half});
  }
  return trials;
}

Verdict judge_case(Device& device, Device& reference, const Trial& test) {
  try {
    const selftest::CaseResults actual = test.run(device);
    const double error = test.error(actual, test.run(reference));
    const double allowed = allowed_error(test.precision);
    const std::string detail = fmt::format("error {:.1e}, allowed {:.1e}", error, allowed);
    if (error > allowed) return {false, detail};
    if (test.run(device) != actual) return {false, "a second run gave other bits"};
    return {true, detail};
  } catch (const Error& error) {
    return {false, error.what()};
  }
}

selftest::ExpertHome expert_home_named(std::string_view name) {
  if (name == "cpu") return selftest::ExpertHome::Cpu;
  if (name == "cpu-unpinned") return selftest::ExpertHome::CpuUnpinned;
  require(name == "drive", "--experts takes cpu, cpu-unpinned or drive, not \"{}\"", name);
  return selftest::ExpertHome::Drive;
}

}  // namespace

int selftest_command(CommandLine& line) {
  std::string device_name = "auto";
  std::string filter, expert_home;
  DeviceOptions options;
  bool list = false;
  bool architectures = false;
  line.option("-dev, --device NAME", device_name, "The device to test: auto, cpu, cpu:avx2, cuda");
  line.option("-t, --threads N", options.threads, "Threads on the CPU");
  line.option("--filter TEXT", filter, "Only the cases whose name contains this");
  line.flag("--architectures", architectures, "Run a small random model of every architecture");
  line.option("--experts PLACE", expert_home,
              "Cache half of the routed experts, and take the rest from: cpu, cpu-unpinned, drive");
  line.flag("--list", list, "Print the names of the cases, and run none");
  line.parse();

  std::vector<Trial> cases = architectures ? architecture_trials() : operation_trials();
  std::erase_if(cases,
                [&](const auto& test) { return test.name.find(filter) == std::string::npos; });
  require(!cases.empty(), "no case has \"{}\" in its name; --list prints them", filter);
  if (list) {
    for (const Trial& test : cases) fmt::print("{}\n", test.name);
    return 0;
  }

  auto device = open_device(device_name, options);
  if (!expert_home.empty()) {
    device = with_cached_experts(std::move(device), expert_home_named(expert_home));
    set_log_level(LogLevel::Warning);  // Or each case would report its hit rate.
  }
  const auto reference = open_device("reference");
  fmt::print("Testing {}\n", device->description());
  size_t passed = 0;
  for (const Trial& test : cases) {
    const Verdict verdict = judge_case(*device, *reference, test);
    fmt::print("{:<5}{}: {}\n", verdict.passed ? "ok" : "FAIL", test.name, verdict.detail);
    // If the device takes the process down, the last line says how far it came.
    std::fflush(stdout);
    passed += verdict.passed ? 1 : 0;
  }
  fmt::print("{} of {} cases passed\n", passed, cases.size());
  return passed == cases.size() ? 0 : 1;
}

}  // namespace myna
