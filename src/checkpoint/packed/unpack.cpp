#include "checkpoint/packed/unpack.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cctype>

#include "base/python_json.h"
#include "checkpoint/packed/schemes.h"
#include "formats/computed.h"

namespace myna {
namespace packed {
namespace {

void add_stated_sizes(const Json& settings, Conventions& conventions) {
  const auto is_size = [](const Json& value) { return value.is_number_unsigned() && value > 0; };
  for (auto item = settings.begin(); item != settings.end(); ++item) {
    if (item->is_object()) add_stated_sizes(*item, conventions);
    if (item.key() == "group_size" && is_size(*item)) conventions.block_columns.push_back(*item);
    const bool is_grid = item.key() == "weight_block_size" || item.key() == "block_structure";
    if (is_grid && item->is_array() && item->size() == 2 && is_size(item->front()) &&
        is_size(item->back())) {
      conventions.block_rows.push_back(item->front());
      conventions.block_columns.push_back(item->back());
    }
  }
}

Json quantization_settings(const std::filesystem::path& folder) {
  for (const char* file : {"config.json", "quantize_config.json"}) {
    if (!std::filesystem::exists(folder / file)) continue;
    Json config = parse_python_json(read_file(folder / file), file);
    if (config.contains("bits")) return config;
    if (!config.contains("quantization_config") && config.contains("text_config"))
      config = Json(config["text_config"]);
    if (config.contains("quantization_config") && config["quantization_config"].is_object())
      return config["quantization_config"];
  }
  return Json::object();
}

Conventions read_conventions(const std::filesystem::path& folder) {
  const Json settings = quantization_settings(folder);
  const auto text = [&](const char* key) {
    std::string value =
        settings.contains(key) && settings[key].is_string() ? settings[key].get<std::string>() : "";
    for (char& letter : value)
      letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    return value;
  };
  // These have the usual names, and at times the usual shapes, but another order of codes.
  const std::string method = text("quant_method"),
                    format = text("checkpoint_format") + text("format");
  if ((method == "awq" && !text("version").empty() && text("version") != "gemm") ||
      format.find("marlin") != std::string::npos || format.find("bitblas") != std::string::npos) {
    fail(ErrorKind::Unsupported, "its {} weights are in the layout {}{}, which myna does not read",
         method, format, text("version"));
  }
  Conventions conventions;
  add_stated_sizes(settings, conventions);
  conventions.zero_points_are_less_one = format.find("gptq_v2") == std::string::npos;
  conventions.ternary_scales_divide = text("linear_class") != "autobitlinear";
  return conventions;
}

class Unpacker {
 public:
  Unpacker(TensorMap& tensors, std::filesystem::path folder)
      : tensors_(tensors), folder_(std::move(folder)) {}

  /// Does nothing unless the tensor holds the codes of a matrix.
  void unpack(const std::string& name) {
    const auto stem_before = [&](std::string_view suffix) {
      return name.ends_with(suffix) ? name.substr(0, name.size() - suffix.size()) : "";
    };
    if (const auto stem = stem_before(".qweight"); has(stem + ".qzeros")) {
      const Parts parts{take(name), take(stem + ".scales"), take(stem + ".qzeros"),
                        take_if(stem + ".g_idx")};
      tensors_[stem + ".weight"] = from_column_words(parts, conventions());
    } else if (const auto module = stem_before(".weight_packed"); has(module + ".weight_scale")) {
      tensors_[module + ".weight"] = compressed_matrix(module + ".weight");
    } else if (const auto stack = stem_before("_blocks"); has(stack + "_scales")) {
      tensors_[stack + ".weight"] = from_mxfp4({take(name), take(stack + "_scales")});
    } else if (has(name) && has(name + ".absmax")) {
      tensors_[name] = table_matrix(name);
    } else if (const auto layer = stem_before(".SCB"); has(layer + ".weight") && !layer.empty()) {
      tensors_[layer + ".weight"] = row_scaled_matrix(layer);
    } else if (has(name + "_scale_2")) {
      const float factor = take_number(name + "_scale_2");
      tensors_[name] = from_nvfp4({take(name), take(name + "_scale")}, factor);
    } else if (has(name) && has(name + "_scale") && tensors_[name].type == TensorType::I16) {
      const float number = take_number(name + "_scale");
      tensors_[name] =
          from_ternary_bytes(take(name), conventions().ternary_scales_divide ? 1 / number : number);
    } else if (const auto scale = byte_scale_name(name, stem_before(".weight")); !scale.empty()) {
      const Parts parts{take(name), take(scale), take_if(name + "_zero_point")};
      const bool holds_pairs = scale.ends_with(".scale") && parts.codes.type == TensorType::I8 &&
                               parts.codes.row_length() == 16 * parts.scales.row_length();
      tensors_[name] = holds_pairs ? from_mxfp4(parts) : from_scaled_bytes(parts, conventions());
    }
  }

  bool found_any() const { return found_any_; }

 private:
  bool has(const std::string& name) const { return tensors_.contains(name); }

  std::optional<Tensor> take_if(const std::string& name) {
    auto entry = tensors_.extract(name);
    return entry ? std::optional(std::move(entry.mapped())) : std::nullopt;
  }

  Tensor take(const std::string& name) {
    std::optional<Tensor> tensor = take_if(name);
    if (!tensor || element_count(tensor->shape) == 0) fail("{} is missing or empty", name);
    found_any_ = true;
    return std::move(*tensor);
  }

  float take_number(const std::string& name) {
    const Tensor tensor = take(name);
    require(element_count(tensor.shape) == 1, "{} must be one number", name);
    return tensor_floats(tensor)[0];
  }

  const Conventions& conventions() {
    if (!conventions_) conventions_ = read_conventions(folder_);
    return *conventions_;
  }

  std::string byte_scale_name(const std::string& name, const std::string& module) const {
    const auto entry = tensors_.find(name);
    if (entry == tensors_.end() || format_of(entry->second.type).block_bytes != 1) return "";
    for (const std::string& scale : {name + "_scale_inv", name + "_scale", module + ".scale"}) {
      if (has(scale)) return scale;
    }
    return "";
  }

  Tensor compressed_matrix(const std::string& weight) {
    const Parts parts{take(weight + "_packed"), take(weight + "_scale"),
                      take_if(weight + "_zero_point"), take_if(weight + "_g_idx")};
    if (has(weight + "_global_scale"))
      return from_nvfp4(parts, 1 / take_number(weight + "_global_scale"));
    if (parts.codes.type != TensorType::I32) return from_mxfp4(parts);
    return from_row_words(parts, tensor_integers(take(weight + "_shape")), conventions());
  }

  Tensor table_matrix(const std::string& weight) {
    const std::string state = weight + ".quant_state.bitsandbytes__";
    return from_level_table({take(weight), take(weight + ".quant_map"), take(weight + ".absmax"),
                             take(state + (has(state + "fp4") ? "fp4" : "nf4")),
                             take_if(weight + ".nested_quant_map"),
                             take_if(weight + ".nested_absmax")});
  }

  /// bitsandbytes' 8 bits, which keep the largest magnitude of each row.
  Tensor row_scaled_matrix(const std::string& layer) {
    if (has(layer + ".weight_format") && take_number(layer + ".weight_format") != 0)
      fail(ErrorKind::Unsupported, "its codes are in tiles for a GPU, which myna does not read");
    const Tensor codes = take(layer + ".weight");
    require(codes.type == TensorType::I8, "its codes must be signed bytes");
    return from_scaled_bytes({codes, scaled(take(layer + ".SCB"), {1 / 127.F})}, conventions());
  }

  TensorMap& tensors_;
  std::filesystem::path folder_;
  std::optional<Conventions> conventions_;
  bool found_any_ = false;
};

/// These serve engines that quantize activations or the cache by calibrated scales.
bool is_activation_scale(std::string_view name) {
  const std::string_view last = name.substr(name.rfind('.') + 1);
  const auto known = {"input_scale",      "input_global_scale",
                      "input_zero_point", "activation_scale",
                      "output_scale",     "q_scale",
                      "k_scale",          "v_scale",
                      "kv_scale",         "prob_scale"};
  return std::find(known.begin(), known.end(), last) != known.end();
}

}  // namespace

int64_t block_length(int64_t length, int64_t scales, const std::vector<int64_t>& stated) {
  if (scales == 1) return length;
  for (const int64_t size : stated) {
    if (size > 0 && (length - 1) / size + 1 == scales) return size;
  }
  require(length % scales == 0,
          "{} scales do not divide {} values, and config.json names no block size that fits",
          scales, length);
  return length / scales;
}

}  // namespace packed

void unpack_weights(TensorMap& tensors, const std::filesystem::path& folder) {
  std::vector<std::string> names;
  names.reserve(tensors.size());
  for (const auto& entry : tensors) names.push_back(entry.first);
  packed::Unpacker unpacker(tensors, folder);
  for (const std::string& name : names)
    with_context("tensor " + name, [&] { unpacker.unpack(name); });
  if (!unpacker.found_any()) return;
  std::erase_if(tensors,
                [](const auto& entry) { return packed::is_activation_scale(entry.first); });
}

}  // namespace myna
