#include "cli/bench/printer.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"

namespace myna {
namespace {

const RecordValue& field(const Record& record, std::string_view name) {
  for (const auto& [key, value] : record) {
    if (key == name) return value;
  }
  fail(ErrorKind::Internal, "a result lacks {}", name);
}

/// The samples are left out of the flat formats.
bool is_list(const RecordValue& value) {
  return std::holds_alternative<std::vector<int64_t>>(value) ||
         std::holds_alternative<std::vector<double>>(value);
}

std::string plain_text(const RecordValue& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* truth = std::get_if<bool>(&value)) return *truth ? "1" : "0";
  if (const auto* integer = std::get_if<int64_t>(&value)) return fmt::format("{}", *integer);
  if (const auto* number = std::get_if<double>(&value)) return fmt::format("{:f}", *number);
  return "";
}

/// CSV and SQL both double a quote that is inside the text.
std::string quoted_with(char quote, const RecordValue& value) {
  std::string text(1, quote);
  for (const char c : plain_text(value)) text.append(c == quote ? 2 : 1, c);
  return text + quote;
}

struct Cell {
  std::string heading;
  int width;
  std::string text;
};

}  // namespace

void parse_value(const std::string& text, BenchFormat& format) {
  using enum BenchFormat;
  constexpr std::pair<std::string_view, BenchFormat> names[] = {
      {"none", None}, {"md", Markdown},     {"csv", Csv},
      {"json", Json}, {"jsonl", JsonLines}, {"sql", Sql}};
  for (const auto& [name, named] : names) {
    if (name != text) continue;
    format = named;
    return;
  }
  fail("expected md, csv, json, jsonl, sql or none, not \"{}\"", text);
}

void BenchPrinter::print(const Record& result) {
  switch (format_) {
    case BenchFormat::None: break;
    case BenchFormat::Markdown: print_markdown(result); break;
    case BenchFormat::Csv: print_csv(result); break;
    case BenchFormat::Sql: print_sql(result); break;
    case BenchFormat::JsonLines: fmt::print(stream_, "{}\n", record_json(result)); break;
    case BenchFormat::Json:
      fmt::print(stream_, "{}\n{}", is_first_ ? "[" : ",", record_json(result, 2));
      break;
  }
  is_first_ = false;
  std::fflush(stream_);
}

void BenchPrinter::finish() {
  if (format_ == BenchFormat::Json) fmt::print(stream_, "{}\n]\n", is_first_ ? "[" : "");
}

void BenchPrinter::print_markdown(const Record& result) {
  const auto text = [&](std::string_view name) { return plain_text(field(result, name)); };
  const auto count = [&](std::string_view name) { return std::get<int64_t>(field(result, name)); };
  const auto number = [&](std::string_view name) { return std::get<double>(field(result, name)); };
  const auto rate_and_share = [&](std::string_view rate, std::string_view share) {
    if (!std::holds_alternative<double>(field(result, share))) return std::string();
    return fmt::format("{:.1f} ({:.0f}%)", number(rate), 100 * number(share));
  };
  std::vector<Cell> cells = {
      {"model", 26, text("model_type")},
      {"size", 10, fmt::format("{:.2f} GiB", count("model_size") / double(1 << 30))},
      {"params", 8, fmt::format("{:.2f} B", count("model_n_params") / 1e9)},
      {"backend", 7, text("backends")},
      {"threads", 7, text("n_threads")}};
  for (const std::string& name : varied_fields_) cells.push_back({name, 10, text(name)});
  cells.push_back({"test", 18, text("test")});
  cells.push_back(
      {"t/s", 18, fmt::format("{:.2f} ± {:.2f}", number("avg_ts"), number("stddev_ts"))});
  cells.push_back({"GB/s", 13, rate_and_share("weight_gb_per_second", "bandwidth_share")});
  if (std::ranges::count(result, "arithmetic_share", &Record::value_type::first) > 0)
    cells.push_back({"GOP/s", 13, rate_and_share("gop_per_second", "arithmetic_share")});
  cells.push_back({"peak MiB", 8, fmt::format("{}", count("peak_memory") >> 20)});

  if (is_first_) {
    for (const Cell& cell : cells) fmt::print(stream_, "| {:>{}} ", cell.heading, cell.width);
    fmt::print(stream_, "|\n");
    for (const Cell& cell : cells) fmt::print(stream_, "| {:->{}} ", ":", cell.width);
    fmt::print(stream_, "|\n");
  }
  for (const Cell& cell : cells) fmt::print(stream_, "| {:>{}} ", cell.text, cell.width);
  fmt::print(stream_, "|\n");
}

void BenchPrinter::print_csv(const Record& result) {
  std::vector<std::string> names, values;
  for (const auto& [name, value] : result) {
    if (is_list(value)) continue;
    names.push_back(name);
    values.push_back(quoted_with('"', value));
  }
  if (is_first_) fmt::print(stream_, "{}\n", fmt::join(names, ","));
  fmt::print(stream_, "{}\n", fmt::join(values, ","));
}

void BenchPrinter::print_sql(const Record& result) {
  std::vector<std::string> columns, names, values;
  for (const auto& [name, value] : result) {
    if (is_list(value)) continue;
    const bool is_null = std::holds_alternative<std::monostate>(value);
    const bool is_real = is_null || std::holds_alternative<double>(value);
    const bool is_text = std::holds_alternative<std::string>(value);
    columns.push_back(name + (is_text ? " TEXT" : is_real ? " REAL" : " INTEGER"));
    names.push_back(name);
    values.push_back(is_null ? "NULL" : quoted_with('\'', value));
  }
  if (is_first_) {
    fmt::print(stream_, "CREATE TABLE IF NOT EXISTS llama_bench (\n  {}\n);\n\n",
               fmt::join(columns, ",\n  "));
  }
  fmt::print(stream_, "INSERT INTO llama_bench ({}) VALUES ({});\n", fmt::join(names, ", "),
             fmt::join(values, ", "));
}

void print_profile(const std::string& test_name, std::vector<OperationTime> profile) {
  std::sort(profile.begin(), profile.end(),
            [](const OperationTime& a, const OperationTime& b) { return a.seconds > b.seconds; });
  double total = 0;
  for (const OperationTime& operation : profile) total += operation.seconds;
  fmt::print(stderr, "\n{:<40} {:>9} {:>11} {:>11} {:>7}\n", test_name, "calls", "total ms",
             "µs a call", "share");
  for (const OperationTime& operation : profile) {
    fmt::print(stderr, "{:<40} {:>9} {:>11.2f} {:>11.1f} {:>6.1f}%\n", operation.name,
               operation.calls, 1e3 * operation.seconds, 1e6 * operation.seconds / operation.calls,
               100 * operation.seconds / total);
  }
  fmt::print(stderr, "\n");
}

}  // namespace myna
