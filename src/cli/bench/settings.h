// The flags of `myna bench`, and the tests that their lists of values stand for.
#pragma once

#include <string>
#include <vector>

#include "cli/bench/measure.h"
#include "cli/bench/printer.h"
#include "cli/engine_flags.h"

namespace myna {

/// Reads "1,2", "1-4", "0-32+8" and "1-64*2".
std::vector<int> parse_integer_list(const std::string& text);

/// One way to compile a model.
struct BenchSetup {
  DeviceFlags device;
  int batch = 2048;
  int micro_batch = 512;
  TensorType key_type = TensorType::F16;
  TensorType value_type = TensorType::F16;
};

struct BenchSettings {
  ModelFlags loading;
  std::vector<std::string> models;
  std::vector<BenchSetup> setups;
  std::vector<BenchTest> tests;
  std::vector<std::string> varied_fields;  ///< Those that the flags set, by their names in results.
  size_t memory_limit = 0;
  size_t gpu_memory_limit = 0;
  MeasureOptions measure;
  int delay_seconds = 0;
  bool show_progress = false;
  bool measures_arithmetic = false;
  BenchFormat format = BenchFormat::Markdown;
  BenchFormat error_format = BenchFormat::None;
};

BenchSettings read_bench_settings(CommandLine& line);

}  // namespace myna
