// Reads the two file forms of an adapter.
#include <nlohmann/json.hpp>

#include <cmath>

#include "base/json.h"
#include "base/log.h"
#include "checkpoint/safetensors.h"
#include "checkpoint/torch/reader.h"
#include "model/tensor_views.h"
#include "model/weights/adapters.h"
#include "text/tokenizer/pattern.h"

namespace myna {
namespace {

/// Removes the suffix if the name has it.
bool strip_name_suffix(std::string& name, std::string_view suffix) {
  if (!name.ends_with(suffix)) return false;
  name.resize(name.size() - suffix.size());
  return true;
}

const Tensor& adapter_half(const TensorMap& tensors, const std::string& name) {
  const auto found = tensors.find(name);
  require(found != tensors.end(), "it lacks the tensor {}", name);
  const Shape& shape = found->second.shape;
  require(shape.size() >= 2 && element_count(shape) > 0, "its tensor {} is not a matrix", name);
  return found->second;
}

Adapter read_gguf_adapter(const AdapterChoice& choice) {
  const Checkpoint file = open_checkpoint(choice.path);
  const std::string* type = file.metadata.text("adapter.type");
  require(type && *type == "lora",
          "it is neither a PEFT folder nor a GGUF file whose adapter.type is lora");
  if (file.metadata.entries.contains("adapter.alora.invocation_tokens")) {
    fail(ErrorKind::Unsupported,
         "an activated LoRA applies only after certain tokens, so it cannot be merged");
  }
  Adapter adapter;
  if (const std::string* architecture = file.metadata.text("general.architecture"))
    adapter.architecture = *architecture;
  const double alpha = file.metadata.number("adapter.lora.alpha").value_or(0);
  for (const auto& entry : file.tensors) {
    std::string name = entry.first;
    if (!strip_name_suffix(name, ".lora_a") && !strip_name_suffix(name, ".lora_b")) {
      adapter.replacements.insert(entry);
      continue;
    }
    const Tensor& a = adapter_half(file.tensors, name + ".lora_a");
    const Tensor& b = adapter_half(file.tensors, name + ".lora_b");
    const float scale = choice.scale * (alpha == 0 ? 1 : alpha / b.row_length());
    adapter.deltas[name] = name.ends_with("token_embd.weight")
                               ? LowRankDelta{a, transposed(b, -2, -1), scale}
                               : LowRankDelta{b, a, scale};
  }
  return adapter;
}

class PeftSettings {
 public:
  explicit PeftSettings(const std::filesystem::path& path)
      : json_(parse_json(read_file(path), path.string())) {
    require(json_.is_object() && member("peft_type") == "LORA", "its peft_type is not LORA");
    for (const char* key : {"alora_invocation_tokens", "layer_replication", "target_parameters",
                            "use_qalora", "lora_bias"}) {
      if (!member(key).empty() && member(key) != false)
        fail(ErrorKind::Unsupported, "it sets {}, which myna does not apply", key);
    }
    // These take a part out of the model's weights before training, which the adapter then holds.
    const Json start = member("init_lora_weights");
    for (const char* method : {"pissa", "olora", "corda"}) {
      if (!start.is_string() || !start.get_ref<const std::string&>().starts_with(method)) continue;
      log(LogLevel::Warning,
          "this {} adapter is right only on the residual model that its training began from; for "
          "the original model, save it with PEFT's path_initial_model_for_weight_conversion",
          method);
    }
  }

  bool is_set(const char* key) const { return member(key) == true; }

  float scale(const std::string& module, int64_t rank) const {
    Json alpha = member("lora_alpha");
    const Json patterns = member("alpha_pattern");
    for (auto item = patterns.begin(); patterns.is_object() && item != patterns.end(); ++item) {
      const tokenizing::Pattern pattern("(^|\\.)(" + item.key() + ")$");
      if (tokenizing::Pattern::Searcher(pattern).find_all(module).empty()) continue;
      alpha = *item;
      break;
    }
    require(alpha.is_number(), "its lora_alpha is not a number");
    return alpha.get<float>() / (is_set("use_rslora") ? std::sqrt(static_cast<float>(rank)) : rank);
  }

 private:
  Json member(const char* key) const { return json_.value(key, Json()); }

  Json json_;
};

/// Named as in the model that was adapted.
TensorMap read_peft_tensors(const std::filesystem::path& folder) {
  const auto safe = folder / "adapter_model.safetensors", pickled = folder / "adapter_model.bin";
  const bool is_pickled = !std::filesystem::exists(safe) && std::filesystem::exists(pickled);
  TensorMap tensors;
  for (auto& entry : is_pickled ? torch::read_tensors(pickled) : read_safetensors(safe)) {
    std::string name = entry.first;
    for (const std::string_view wrapper : {"base_model.model.", "base_layer."}) {
      if (const size_t at = name.find(wrapper); at != std::string::npos)
        name.erase(at, wrapper.size());
    }
    tensors[name] = std::move(entry.second);
  }
  return tensors;
}

Adapter read_peft_adapter(const std::filesystem::path& folder, float scale) {
  const PeftSettings settings(folder / "adapter_config.json");
  const TensorMap tensors = read_peft_tensors(folder);
  Adapter adapter{Checkpoint::Kind::HuggingFace};
  for (const auto& entry : tensors) {
    const size_t mark = entry.first.find(".lora_");
    if (mark == std::string::npos) {
      adapter.replacements.insert(entry);
      continue;
    }
    const std::string module = entry.first.substr(0, mark);
    const bool is_table = tensors.contains(module + ".lora_embedding_A");
    const Tensor& a =
        adapter_half(tensors, module + (is_table ? ".lora_embedding_A" : ".lora_A.weight"));
    const Tensor& b =
        adapter_half(tensors, module + (is_table ? ".lora_embedding_B" : ".lora_B.weight"));
    LowRankDelta delta{b, a, scale * settings.scale(module, b.row_length())};
    delta.is_transposed = is_table || settings.is_set("fan_in_fan_out");
    if (delta.is_transposed) {
      delta.left = transposed(a, -2, -1);
      delta.right = transposed(b, -2, -1);
    }
    for (const char* suffix : {".lora_magnitude_vector", ".lora_magnitude_vector.weight"}) {
      if (const auto lengths = tensors.find(module + suffix); lengths != tensors.end())
        delta.lengths = tensor_floats(lengths->second);
    }
    adapter.deltas[module + ".weight"] = std::move(delta);
  }
  return adapter;
}

}  // namespace

Adapter read_adapter(const AdapterChoice& choice) {
  const bool names_peft_file =
      choice.path.filename().string().starts_with("adapter_") && choice.path.extension() != ".gguf";
  const std::filesystem::path folder =
      names_peft_file && !std::filesystem::is_directory(choice.path) ? choice.path.parent_path()
                                                                     : choice.path;
  Adapter adapter = std::filesystem::exists(folder / "adapter_config.json")
                        ? read_peft_adapter(folder, choice.scale)
                        : read_gguf_adapter(choice);
  require(!adapter.deltas.empty(), "it holds no LoRA tensors");
  return adapter;
}

}  // namespace myna
