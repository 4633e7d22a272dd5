// Prints results in llama-bench's formats, each as soon as it is known.
#pragma once

#include <cstdio>
#include <string>
#include <vector>

#include "backends/device.h"
#include "cli/record.h"

namespace myna {

enum class BenchFormat { None, Markdown, Csv, Json, JsonLines, Sql };

void parse_value(const std::string& text, BenchFormat& format);

class BenchPrinter {
 public:
  /// Markdown shows only the main fields, and those in `varied_fields`.
  BenchPrinter(BenchFormat format, std::FILE* stream, std::vector<std::string> varied_fields)
      : format_(format), stream_(stream), varied_fields_(std::move(varied_fields)) {}

  void print(const Record& result);
  void finish();

 private:
  void print_markdown(const Record& result);
  void print_csv(const Record& result);
  void print_sql(const Record& result);

  BenchFormat format_;
  std::FILE* stream_;
  std::vector<std::string> varied_fields_;
  bool is_first_ = true;
};

/// A table on standard error, with the slowest operation first.
void print_profile(const std::string& test_name, std::vector<OperationTime> profile);

}  // namespace myna
