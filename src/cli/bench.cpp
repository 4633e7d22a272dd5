// `myna bench`: times prompts and generation, with llama-bench's flags and fields.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <chrono>
#include <cmath>
#include <ctime>
#include <thread>

#include "backends/cpu/device.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/system.h"
#include "cli/bench/arithmetic.h"
#include "cli/bench/settings.h"
#include "cli/commands.h"
#include "cli/statistics.h"
#include "engine/working_memory.h"

namespace myna {
namespace {

std::string with_case(std::string_view text, int (*convert)(int)) {
  std::string result;
  for (const unsigned char c : text) result += static_cast<char>(convert(c));
  return result;
}

std::string universal_time() {
  const std::time_t now = std::time(nullptr);
  char text[32];
  return {text, std::strftime(text, sizeof text, "%FT%TZ", std::gmtime(&now))};
}

/// Room for the largest of the tests.
EngineOptions bench_engine_options(const BenchSetup& setup, const std::vector<BenchTest>& tests) {
  EngineOptions options{.max_sequences = 1,
                        .batch_tokens = std::min(setup.batch, setup.micro_batch),
                        .key_type = setup.key_type,
                        .value_type = setup.value_type,
                        .prefix_cache_bytes = 0};
  for (const BenchTest& test : tests) {
    const int64_t tokens = std::min<int64_t>(int64_t{test.length()} * test.sequences, INT32_MAX);
    options.context_length = std::max(options.context_length, static_cast<int>(tokens));
    options.max_sequences = std::max(options.max_sequences, test.sequences * (test.depth ? 2 : 1));
  }
  return options;
}

Record setup_fields(const LoadedModel& loaded, const Device& device, const BenchSetup& setup) {
  const WeightTotals weights = weight_totals(loaded.model.program);
  const std::string name = device.name();
  const bool on_gpu = !is_host(device);
  const PlacementOptions& placement = setup.device.placement;
  std::vector<std::string> places;
  for (const auto& place : placement.tensor_places)
    places.push_back(place.pattern + "=" + place.device);
  const auto type_name = [](TensorType type) {
    return with_case(format_of(type).name, std::tolower);
  };
  return {
      {"build_commit", std::string("myna " MYNA_VERSION)},
      {"build_number", int64_t{0}},
      {"cpu_info", processor_name()},
      {"gpu_info", on_gpu ? device.description() : ""},
      {"backends", with_case(name.substr(0, name.find_first_of(":0123456789")), std::toupper)},
      {"model_filename", loaded.path.string()},
      {"model_type", fmt::format("{} {:.1f}B {}", loaded.model.architecture,
                                 weights.parameters / 1e9, format_of(weights.main_type).name)},
      {"model_size", static_cast<int64_t>(weights.bytes)},
      {"model_n_params", weights.parameters},
      {"n_batch", int64_t{setup.batch}},
      {"n_ubatch", int64_t{setup.micro_batch}},
      {"n_threads", int64_t{placement.threads > 0 ? placement.threads : usable_cores()}},
      {"cpu_mask", std::string("0x0")},
      {"cpu_strict", false},
      {"poll", int64_t{0}},
      {"type_k", type_name(setup.key_type)},
      {"type_v", type_name(setup.value_type)},
      {"n_gpu_layers", int64_t{placement.gpu_layers}},
      {"n_cpu_moe", int64_t{placement.cpu_expert_layers}},
      {"split_mode",
       std::string(setup.device.name.find(',') == std::string::npos && placement.shares.size() < 2
                       ? "none"
                       : "layer")},
      {"main_gpu", int64_t{0}},
      {"no_kv_offload", false},
      {"flash_attn", int64_t{1}},
      {"devices", setup.device.name},
      {"tensor_split",
       placement.shares.empty() ? "0.00" : fmt::format("{:.2f}", fmt::join(placement.shares, "/"))},
      {"tensor_buft_overrides",
       places.empty() ? "none" : fmt::format("{}", fmt::join(places, ";"))},
      {"load_mode", std::string("auto")},
      {"embeddings", false},
      {"no_op_offload", int64_t{0}},
      {"no_host", false},
      {"fit_target", int64_t{0}},
      {"fit_min_ctx", int64_t{0}},
      {"device_info", device.description()},
  };
}

Record test_fields(const BenchTest& test, const std::vector<int64_t>& samples, size_t token_bytes,
                   double bandwidth) {
  RunningMean nanoseconds, speed;
  std::vector<double> speeds;
  for (const int64_t sample : samples) {
    speeds.push_back(1e9 * test.timed_tokens() / sample);
    speed.add(speeds.back());
    nanoseconds.add(sample);
  }
  // Only one token at a time reads a known amount: a batch shares some of its experts.
  const bool decodes_alone = test.prompt == 0 && test.sequences == 1;
  const double bytes_per_second = speed.mean() * token_bytes;
  const auto if_known = [&](double value) { return decodes_alone ? value : RecordValue(); };
  return {
      {"n_prompt", int64_t{test.prompt}},
      {"n_gen", int64_t{test.generated}},
      {"n_depth", int64_t{test.depth}},
      {"n_parallel", int64_t{test.sequences}},
      {"test", test.name()},
      {"test_time", universal_time()},
      {"avg_ns", int64_t{std::llround(nanoseconds.mean())}},
      {"stddev_ns", int64_t{std::llround(nanoseconds.deviation())}},
      {"avg_ts", speed.mean()},
      {"stddev_ts", speed.deviation()},
      {"weight_gb_per_second", if_known(bytes_per_second / 1e9)},
      {"bandwidth_gb_per_second", bandwidth / 1e9},
      {"bandwidth_share", if_known(bytes_per_second / bandwidth)},
      {"peak_memory", static_cast<int64_t>(peak_resident_memory())},
      {"samples_ns", samples},
      {"samples_ts", speeds},
  };
}

Record arithmetic_fields(const Program& program, const BenchTest& test,
                         const std::vector<int64_t>& samples, double limit) {
  RunningMean rate;
  const double operations = byte_operations_per_token(program) * test.timed_tokens();
  for (const int64_t sample : samples) rate.add(1e9 * operations / sample);
  const bool known = test.generated == 0 && operations > 0 && limit > 0;
  const auto if_known = [&](double value) { return known ? value : RecordValue(); };
  return {
      {"arithmetic_gop_per_second", limit > 0 ? limit / 1e9 : RecordValue()},
      {"gop_per_second", if_known(rate.mean() / 1e9)},
      {"arithmetic_share", if_known(rate.mean() / limit)},
  };
}

void bench_setup(const std::filesystem::path& path, const BenchSetup& setup,
                 const BenchSettings& settings, std::span<BenchPrinter> printers) {
  EngineOptions options = bench_engine_options(setup, settings.tests);
  options.memory_limit = settings.memory_limit;
  options.gpu_memory_limit = settings.gpu_memory_limit;
  const std::unique_ptr<Device> device = setup.device.open(options);
  options.placement.pipeline_tokens = setup.batch;
  const double bandwidth = device->measure_bandwidth();
  const double arithmetic = settings.measures_arithmetic ? cpu::measure_arithmetic(*device) : 0;
  // The peak is that of this model, not of the last one or of the buffer just read.
  reset_peak_resident_memory();

  LoadOptions loading{.model = settings.loading.options};
  for (const BenchTest& test : settings.tests) {
    loading.model.context_length = std::max(loading.model.context_length, test.length());
  }
  const LoadedModel loaded = load_model_files(path, loading);
  const Program& program = loaded.model.program;
  Runner runner(loaded.model, *device, options);
  TestTimer timer(runner, settings.measure);
  for (const BenchTest& test : settings.tests) {
    if (settings.show_progress) log(LogLevel::Info, "{}: {}", path.string(), test.name());
    std::this_thread::sleep_for(std::chrono::seconds(settings.delay_seconds));
    const Measurement measurement = timer.measure(test);
    const size_t token_bytes = weight_bytes_per_token(program, program.find_entry("generate"));
    Record result = setup_fields(loaded, *device, setup);
    for (auto& entry : test_fields(test, measurement.nanoseconds, token_bytes, bandwidth)) {
      result.push_back(std::move(entry));
    }
    if (settings.measures_arithmetic) {
      for (auto& entry : arithmetic_fields(program, test, measurement.nanoseconds, arithmetic))
        result.push_back(std::move(entry));
    }
    for (BenchPrinter& printer : printers) printer.print(result);
    if (settings.measure.profile) print_profile(test.name(), measurement.profile);
  }
}

}  // namespace

int bench_command(CommandLine& line) {
  BenchSettings settings = read_bench_settings(line);
  BenchPrinter printers[] = {{settings.format, stdout, settings.varied_fields},
                             {settings.error_format, stderr, settings.varied_fields}};
  for (const std::string& name : settings.models) {
    settings.loading.name = name;
    const std::filesystem::path path = settings.loading.locate();
    for (const BenchSetup& setup : settings.setups) bench_setup(path, setup, settings, printers);
  }
  for (BenchPrinter& printer : printers) printer.finish();
  return 0;
}

}  // namespace myna
