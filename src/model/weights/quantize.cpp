#include "model/weights/quantize.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/log.h"
#include "checkpoint/gguf/writer.h"
#include "checkpoint/importance.h"
#include "formats/computed.h"
#include "formats/small_float.h"
#include "model/weights/mixes.h"
#include "model/weights/size_budget.h"
#include "text/tokenizer/pattern.h"

namespace myna {
namespace {

bool is_quantized(TensorType type) { return format_of(type).block_values > 1; }

/// The largest of a setting that may be given for each layer; 0 if it is absent.
int64_t model_setting(const Metadata& metadata, std::string_view key) {
  const std::string* architecture = metadata.text("general.architecture");
  const auto entry =
      metadata.entries.find(fmt::format("{}.{}", architecture ? *architecture : "", key));
  if (entry == metadata.entries.end()) return 0;
  const auto* list = std::get_if<std::vector<int64_t>>(&entry->second.value);
  if (list && !list->empty()) return *std::max_element(list->begin(), list->end());
  return metadata.integer(entry->first).value_or(0);
}

std::vector<PlannedTensor> list_tensors(const Checkpoint& checkpoint) {
  std::vector<PlannedTensor> tensors;
  tensors.reserve(checkpoint.tensors.size());
  for (const auto& [name, tensor] : checkpoint.tensors) {
    tensors.push_back({name,
                       tensor,
                       role_of(name, tensor, checkpoint.tensors.contains("output.weight")),
                       {},
                       tensor.type});
  }
  std::stable_sort(tensors.begin(), tensors.end(),
                   [](const PlannedTensor& a, const PlannedTensor& b) {
                     return layer_of(a.name) < layer_of(b.name);
                   });
  return tensors;
}

void attach_importance(std::span<PlannedTensor> tensors, const QuantizeOptions& options,
                       Metadata& metadata) {
  const ImportanceMatrix matrix = read_importance(options.importance_file);
  int64_t attached = 0;
  for (PlannedTensor& tensor : tensors) {
    const auto is_named = [&](const std::vector<std::string>& parts) {
      return std::any_of(parts.begin(), parts.end(), [&](const std::string& part) {
        return tensor.name.find(part) != std::string::npos;
      });
    };
    const auto entry = matrix.entries.find(tensor.name);
    if (entry == matrix.entries.end() || tensor.role == TensorRole::Exact ||
        is_named(options.unweighted_names))
      continue;
    if (!options.weighted_names.empty() && !is_named(options.weighted_names)) continue;
    tensor.importance = entry->second.importance();
    require(std::ssize(tensor.importance) * matrix_rows(tensor.source) ==
                element_count(tensor.source.shape),
            "{} is of another model: it has {} values for {}, whose shape is {}",
            options.importance_file.string(), tensor.importance.size(), tensor.name,
            shape_text(tensor.source.shape));
    ++attached;
  }
  require(attached > 0, "{} has nothing for this model's tensors",
          options.importance_file.string());
  metadata.entries["quantize.imatrix.file"] = {MetadataType::String,
                                               options.importance_file.filename().string()};
  if (!matrix.datasets.empty())
    metadata.entries["quantize.imatrix.dataset"] = {MetadataType::String, matrix.datasets.front()};
  metadata.entries["quantize.imatrix.entries_count"] = {MetadataType::U32, attached};
  metadata.entries["quantize.imatrix.chunks_count"] = {MetadataType::U32, matrix.chunk_count};
}

void settle_type(PlannedTensor& tensor, TensorType type) {
  tensor.type = type_for_rows(type, tensor.source.row_length());
  tensor.is_settled = true;
}

/// Settles the tensors that are never quantized, and those whose type the user has named.
void settle_named_types(std::span<PlannedTensor> tensors, const QuantizeOptions& options) {
  for (PlannedTensor& tensor : tensors) {
    const bool is_output = tensor.role == TensorRole::Output;
    tensor.is_settled = tensor.role == TensorRole::Exact || (is_output && options.keeps_output);
    if (tensor.is_settled) continue;
    if (options.embedding_type && tensor.name.ends_with("token_embd.weight")) {
      settle_type(tensor, *options.embedding_type);
    } else if (options.output_type && is_output) {
      settle_type(tensor, *options.output_type);
    }
  }
  for (const TypeOverride& override : options.overrides) {
    const tokenizing::Pattern pattern(override.pattern);
    tokenizing::Pattern::Searcher searcher(pattern);
    bool is_used = false;
    for (PlannedTensor& tensor : tensors) {
      if (tensor.is_settled || searcher.find_all(tensor.name).empty()) continue;
      settle_type(tensor, override.type);
      is_used = true;
    }
    if (!is_used)
      log(LogLevel::Warning, "the pattern {} decides the type of no tensor", override.pattern);
  }
}

void apply_mix(std::span<PlannedTensor> tensors, const Mix& mix, const Metadata& metadata,
               const QuantizeOptions& options) {
  const int layers = std::max(layer_of(tensors.back().name) + 1, 1);
  const auto values = static_cast<int>(
      std::count_if(tensors.begin(), tensors.end(),
                    [](const PlannedTensor& tensor) { return tensor.role == TensorRole::Value; }));
  const int64_t key_heads = model_setting(metadata, "attention.head_count_kv");
  MixPlace place{.experts = model_setting(metadata, "expert_count"),
                 .heads_per_key = key_heads > 0
                                      ? model_setting(metadata, "attention.head_count") / key_heads
                                      : 1,
                 .has_importance = !options.importance_file.empty()};
  place.is_very_large = layers == 80 && place.heads_per_key > 1;
  int value_index = 0, substitutes = 0;
  for (PlannedTensor& tensor : tensors) {
    place.role = tensor.role;
    place.index = tensor.role == TensorRole::Value ? value_index++ : layer_of(tensor.name);
    place.count = tensor.role == TensorRole::Value ? values : layers;
    place.is_stack = tensor.source.row_count() > matrix_rows(tensor.source);
    place.row_length = tensor.source.row_length();
    if (tensor.is_settled) continue;
    const TensorType type = options.is_pure ? mix.base : mix.type_for(place);
    settle_type(tensor, type);
    substitutes += tensor.type != type;
  }
  if (substitutes > 0) {
    log(LogLevel::Warning,
        "{} tensors have rows that are not whole blocks of their type in {}, and get a wider one",
        substitutes, mix.name);
  }
}

void check_planned(const PlannedTensor& tensor, const QuantizeOptions& options) {
  const bool keeps_levels =
      tensor.source.type == TensorType::SCALED_FP4 && tensor.type == TensorType::NVFP4;
  const bool is_widened = !is_quantized(tensor.type) && tensor.type != TensorType::F8_E4M3;
  require(options.allows_requantizing || !is_quantized(tensor.source.type) || keeps_levels ||
              is_widened,
          "it is already quantized, and doing so again loses more: pass --allow-requantize, or "
          "start from the original");
  const bool is_table = tensor.role == TensorRole::Embedding || tensor.role == TensorRole::Output;
  require(is_table || !needs_importance(tensor.type) || !tensor.importance.empty(),
          "{} is too coarse without an importance matrix for it: make one with `myna imatrix` and "
          "pass --imatrix",
          format_of(tensor.type).name);
  require(!holds_integers(tensor.type), "weights cannot be stored as {}",
          format_of(tensor.type).name);
}

/// For each matrix, the factor that puts its largest value at the top of the type's range.
std::vector<float> range_factors(const Tensor& source, TensorType type) {
  const float top = formats::largest_e4m3 * (type == TensorType::NVFP4 ? 6 : 1);
  const int64_t height = matrix_rows(source), piece = 64;
  std::vector<float> factors(source.row_count() / height), values;
  for (int64_t first = 0; first < source.row_count(); first += piece) {
    const int64_t count = std::min(piece, source.row_count() - first);
    values.resize(count * source.row_length());
    decode_rows(source, first, count, values.data());
    source.data->release(first, count);
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      float& factor = factors[(first + i / source.row_length()) / height];
      factor = std::max(factor, std::abs(values[i]) / top);
    }
  }
  std::replace(factors.begin(), factors.end(), 0.F, 1.F);
  return factors;
}

void encode_planned(PlannedTensor& tensor, const QuantizeOptions& options, TensorMap& tensors) {
  check_planned(tensor, options);
  const bool has_scale = tensor.type == TensorType::NVFP4 || tensor.type == TensorType::F8_E4M3;
  const std::vector<float> factors =
      has_scale ? range_factors(tensor.source, tensor.type) : std::vector{1.F};
  const float limit = tensor.type == TensorType::F16 ? 65504 : std::numeric_limits<float>::max();
  auto prepare = [factors, limit, height = matrix_rows(tensor.source)](int64_t row,
                                                                       std::span<float> values) {
    const auto beyond = std::find_if(values.begin(), values.end(),
                                     [&](float value) { return !(std::abs(value) <= limit); });
    if (beyond != values.end()) fail("it holds {}, which the new type cannot", *beyond);
    const float factor = factors[row / height % factors.size()];
    for (size_t i = 0; factor != 1 && i < values.size(); ++i) values[i] /= factor;
  };
  Tensor& encoded = tensors[tensor.name];
  encoded = recoded(tensor.source, {tensor.type, std::move(tensor.importance), std::move(prepare)});
  if (!has_scale) return;
  if (options.for_file) {
    tensors[tensor.name.substr(0, tensor.name.rfind('.')) + ".scale"] =
        tensor_from_floats({std::ssize(factors)}, factors);
  } else {
    encoded = scaled(encoded, factors);
  }
}

void set_file_type(Metadata& metadata, const Mix* mix) {
  metadata.entries["general.quantization_version"] = {MetadataType::U32, int64_t{2}};
  metadata.entries["general.file_type"] = {MetadataType::U32, int64_t{mix ? mix->file_type : 0}};
  if (!mix || mix->file_type < 0) metadata.entries.erase("general.file_type");
}

}  // namespace

void quantize(Checkpoint& checkpoint, const QuantizeOptions& options) {
  require(!checkpoint.tensors.empty(), "{} holds no weights", checkpoint.path.string());
  std::vector<PlannedTensor> tensors = list_tensors(checkpoint);
  const Mix* mix = options.mix.empty() ? nullptr : &mix_named(options.mix);
  if (mix || options.file_bytes > 0) {
    std::erase_if(checkpoint.metadata.entries,
                  [](const auto& entry) { return entry.first.starts_with("quantize."); });
    set_file_type(checkpoint.metadata, mix);
  }
  if (!options.importance_file.empty()) attach_importance(tensors, options, checkpoint.metadata);
  settle_named_types(tensors, options);
  if (mix) apply_mix(tensors, *mix, checkpoint.metadata, options);
  if (options.file_bytes > 0) {
    TensorMap names_only;
    for (const auto& [name, tensor] : checkpoint.tensors)
      names_only[name] = {TensorType::F32, Shape(std::max<size_t>(tensor.shape.size(), 1))};
    fit_to_size(tensors, options.file_bytes, gguf::file_bytes(checkpoint.metadata, names_only));
  }
  for (PlannedTensor& tensor : tensors) {
    if (options.for_file && tensor.type == TensorType::SCALED_FP4)
      settle_type(tensor, TensorType::NVFP4);
    if (tensor.type == tensor.source.type) continue;
    with_context("tensor " + tensor.name,
                 [&] { encode_planned(tensor, options, checkpoint.tensors); });
  }
}

}  // namespace myna
