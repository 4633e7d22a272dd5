#include "cli/convert_flags.h"

#include <cctype>
#include <cmath>
#include <sstream>

#include "base/log.h"
#include "base/system.h"
#include "base/terminal.h"
#include "base/text_file.h"
#include "checkpoint/gguf/parts.h"
#include "cli/progress_meter.h"
#include "cli/sizes.h"

namespace myna {
namespace {

TensorType parse_weight_type(const std::string& name) {
  const auto type = tensor_type_named(name);
  if (!type || !format_of(*type).encode || holds_integers(*type))
    fail("\"{}\" is not a tensor type that myna writes, such as q4_k or q8_0", name);
  return *type;
}

TypeOverride parse_type_override(const std::string& text) {
  const size_t equals = text.rfind('=');
  require(equals != std::string::npos && equals > 0, "expected PATTERN=TYPE, not \"{}\"", text);
  return {text.substr(0, equals), parse_weight_type(text.substr(equals + 1))};
}

void declare_type_flags(CommandLine& line, QuantizeOptions& types) {
  line.heading("Types");
  line.on_value(
      "--tensor-type PATTERN=TYPE",
      [&](const std::string& text) { types.overrides.push_back(parse_type_override(text)); },
      "The type of the tensors whose names match a regular expression; the first match wins");
  line.on_value(
      "--tensor-type-file FILE",
      [&](const std::string& path) {
        std::istringstream words(read_text_file(path));
        for (std::string word; words >> word;) types.overrides.push_back(parse_type_override(word));
      },
      "Many of those, apart by white space");
  line.on_value(
      "--token-embedding-type TYPE",
      [&](const std::string& name) { types.embedding_type = parse_weight_type(name); },
      "The type of the embeddings");
  line.on_value(
      "--output-tensor-type TYPE",
      [&](const std::string& name) { types.output_type = parse_weight_type(name); },
      "The type of the output matrix");
  line.flag("--leave-output-tensor", types.keeps_output, "Keep the output matrix as it is");
  line.flag("--pure", types.is_pure, "One type for all matrices, in place of a mix");
  line.flag("--allow-requantize", types.allows_requantizing, "Quantize tensors that already are");
  line.option("--include-weights NAME", types.weighted_names,
              "Use --imatrix only for tensors with this in their names");
  line.option("--exclude-weights NAME", types.unweighted_names, "Do not use it for those");
}

/// Every file that the checkpoint was read from, if it is a GGUF.
std::vector<std::filesystem::path> gguf_inputs(const std::filesystem::path& first) {
  std::vector<std::filesystem::path> paths{first};
  const auto name = gguf::parse_part_name(first.string());
  for (int number = 2; name && number <= name->count; ++number)
    paths.emplace_back(name->sibling(number));
  return paths;
}

void print_tensor_types(const Checkpoint& file) {
  for (const auto& [name, tensor] : file.tensors) {
    fmt::print("{:<40} {:<22} {:<8} {:>12}\n", printable(name), shape_text(tensor.shape),
               format_of(tensor.type).name, tensor.bytes());
  }
}

std::string size_summary(const Checkpoint& file) {
  double weights = 0, bytes = 0;
  for (const auto& entry : file.tensors) {
    weights += element_count(entry.second.shape);
    bytes += entry.second.bytes();
  }
  return fmt::format("{} bytes, {:.2f} bits a weight",
                     gguf::file_bytes(file.metadata, file.tensors),
                     8 * bytes / std::max(weights, 1.0));
}

}  // namespace

void ConvertFlags::declare(CommandLine& line) {
  options.quantize.allows_requantizing = false;
  declare_type_flags(line, options.quantize);
  line.heading("File");
  line.on_value(
      "--split-max-size SIZE",
      [this](const std::string& text) { writing.max_part_bytes = parse_file_size(text); },
      "Write parts of at most this size, as 2G");
  line.on_value(
      "--split-max-tensors N",
      [this](const std::string& text) {
        writing.max_part_tensors = parse_as<int64_t>(text);
        require(writing.max_part_tensors > 0, "expected at least 1");
      },
      "Write parts of at most so many tensors");
  line.flag("--keep-split", keeps_split, "Write as many parts as the input has");
  line.on_value(
      "--prune-layers LIST",
      [this](const std::string& list) {
        for (const std::string& layer : split_list(list))
          options.pruned_layers.push_back(parse_as<int>(layer));
      },
      "Leave out these layers, as 20,21");
  line.flag("--dry-run", is_dry_run, "Print each tensor's type and the size, and write nothing");
  line.option("-t, --threads N", writing.threads, "CPU threads (default: one for each core)");
}

void ConvertFlags::run(const std::filesystem::path& output) {
  const WeightOptions& weights = model.options.weights;
  QuantizeOptions& types = options.quantize;
  options.model = model.options;
  types.importance_file = weights.importance_file;
  if (types.mix.empty()) types.mix = weights.mix;
  require(types.mix.empty() || types.file_bytes == 0, "give --type or --size, not both");
  const Checkpoint file = convert(model.locate(), options);
  if (is_dry_run) {
    print_tensor_types(file);
    fmt::print("{}\n", size_summary(file));
    return;
  }
  writing.inputs = gguf_inputs(file.path);
  if (keeps_split) writing.parts = static_cast<int>(writing.inputs.size());
  writing.inputs.push_back(weights.importance_file);
  for (const AdapterChoice& adapter : weights.adapters) writing.inputs.push_back(adapter.path);
  if (std::filesystem::is_directory(file.path)) {
    for (const auto& entry : std::filesystem::directory_iterator(file.path)) {
      if (entry.path().extension() != ".gguf") writing.inputs.push_back(entry.path());
    }
  }
  if (writing.threads <= 0) writing.threads = usable_cores();
  writing.on_progress = [meter = ProgressMeter(), name = output.filename().string()](
                            uint64_t done, uint64_t total) mutable {
    meter.show(name, done, total);
  };
  const std::filesystem::path written = gguf::write(output, file.metadata, file.tensors, writing);
  log(LogLevel::Info, "{}", size_summary(file));
  fmt::print("{}\n", written.string());
}

}  // namespace myna
