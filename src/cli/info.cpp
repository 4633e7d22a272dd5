// `myna info`: what a model is, and what it takes to run.
#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/engine_flags.h"
#include "cli/record.h"
#include "text/chat_template.h"

namespace myna {
namespace {

std::string weight_types(const Program& program) {
  std::map<std::string_view, int> counts;
  for (const NamedTensor& weight : program.weights) ++counts[format_of(weight.tensor.type).name];
  std::vector<std::string> parts;
  parts.reserve(counts.size());
  for (const auto& [name, count] : counts) parts.push_back(fmt::format("{} {}", count, name));
  return fmt::format("{}", fmt::join(parts, ", "));
}

Record describe_model(const LoadedModel& loaded, const PlanOptions& cache_types) {
  const Model& model = loaded.model;
  const Program& program = model.program;
  const WeightTotals weights = weight_totals(program);
  size_t token_bytes = 0, fixed_bytes = slot_bytes(program);
  for (int pool = 0; pool < std::ssize(program.pools); ++pool) {
    const size_t bytes = page_bytes(program, pool, cache_types) / page_tokens;
    const int window = program.pools[pool].window;
    (window > 0 ? fixed_bytes : token_bytes) += bytes * std::max(window, 1);
  }
  const int entry = std::max(program.find_entry("generate"), 0);
  return {
      {"path", loaded.path.string()},
      {"architecture", model.architecture},
      {"parameters", weights.parameters},
      {"layers", int64_t{model.layers}},
      {"width", int64_t{model.width}},
      {"vocabulary", int64_t{model.vocabulary_size}},
      {"context_length", int64_t{model.context_length}},
      {"weight_types", weight_types(program)},
      {"weight_bytes", static_cast<int64_t>(weights.bytes)},
      {"weight_bytes_per_token", static_cast<int64_t>(weight_bytes_per_token(program, entry))},
      {"state_bytes_per_token", static_cast<int64_t>(token_bytes)},
      {"state_bytes_per_sequence", static_cast<int64_t>(fixed_bytes)},
      {"tokenizer", loaded.tokenizer != nullptr},
      {"chat_template", loaded.chat_template && !loaded.chat_template->is_fallback()},
  };
}

std::string readable_value(std::string_view name, const RecordValue& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return printable(*text);
  if (const auto* truth = std::get_if<bool>(&value)) return *truth ? "yes" : "no";
  const int64_t count = std::get<int64_t>(value);
  if (name.find("bytes") == std::string_view::npos || count < 1 << 20) return fmt::to_string(count);
  return fmt::format("{} ({:.1f} MiB)", count, count / double(1 << 20));
}

struct MetadataText {
  std::string operator()(const std::string& text) const {
    constexpr size_t shown = 80;
    const bool is_short = text.size() <= shown && text.find('\n') == std::string::npos;
    return is_short ? printable(text) : fmt::format("({} bytes of text)", text.size());
  }
  template <class T>
  std::string operator()(const std::vector<T>& values) const {
    constexpr size_t shown = 16;
    if (values.size() > shown) return fmt::format("({} values)", values.size());
    return printable(fmt::format("[{}]", fmt::join(values, ", ")));
  }
  std::string operator()(auto number) const { return fmt::format("{}", number); }
};

/// Needs no architecture file, so it also suits a model that does not load.
void print_stored(const Checkpoint& checkpoint, bool metadata, bool tensors) {
  for (const auto& [key, entry] : checkpoint.metadata.entries) {
    if (metadata) fmt::print("{} = {}\n", printable(key), std::visit(MetadataText(), entry.value));
  }
  for (const auto& [name, tensor] : checkpoint.tensors) {
    if (!tensors) break;
    fmt::print("{:<56} {:<8} {}\n", printable(name), format_of(tensor.type).name,
               shape_text(tensor.shape));
  }
}

}  // namespace

int info_command(CommandLine& line) {
  ModelFlags model;
  PlanOptions cache_types;
  bool as_json = false, metadata = false, tensors = false;
  model.declare(line);
  line.heading("Output");
  line.option("-ctk, --cache-type-k TYPE", cache_types.key_type, "For the size of the state");
  line.option("-ctv, --cache-type-v TYPE", cache_types.value_type, "Likewise");
  line.flag("--json", as_json, "Print the summary as JSON");
  line.flag("--metadata", metadata, "List a GGUF file's keys instead");
  line.flag("--tensors", tensors, "List the stored tensors instead");
  line.parse();

  if (metadata || tensors) {
    require(!as_json, "--json applies only to the summary");
    print_stored(open_checkpoint(model.locate(), model.options.weights.reading), metadata, tensors);
    return 0;
  }
  const Record record =
      describe_model(load_model_files(model.locate(), {.model = model.options}), cache_types);
  if (as_json) {
    fmt::print("{}\n", record_json(record, 2));
    return 0;
  }
  for (auto [name, value] : record) {
    std::replace(name.begin(), name.end(), '_', ' ');
    fmt::print("{:<26}{}\n", name, readable_value(name, value));
  }
  return 0;
}

}  // namespace myna
