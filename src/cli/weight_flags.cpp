#include "cli/weight_flags.h"

#include <cmath>

#include "base/error.h"
#include "model/weights/mixes.h"

namespace myna {

void declare_weight_flags(CommandLine& line, WeightOptions& options) {
  line.on_value(
      "--quantize TYPE", [&](const std::string& name) { options.mix = mix_named(name).name; },
      "Quantize the weights as they load, to Q8_0, Q4_K_M or the like");
  line.on_value(
      "--imatrix FILE", [&](const std::string& path) { options.importance_file = path; },
      "An importance matrix for quantizing, from `myna imatrix` or llama-imatrix");
  line.on_value(
      "--lora PATH",
      [&](const std::string& list) {
        for (const std::string& path : split_list(list)) options.adapters.push_back({path});
      },
      "Merge a LoRA adapter: a GGUF file or a PEFT folder");
  line.on_value(
      "--lora-scaled PATH:SCALE",
      [&](const std::string& list) {
        for (const std::string& text : split_list(list)) {
          const size_t colon = text.rfind(':');
          require(colon != std::string::npos, "expected PATH:SCALE, not \"{}\"", text);
          options.adapters.push_back(
              {text.substr(0, colon), parse_as<float>(text.substr(colon + 1))});
          require(std::isfinite(options.adapters.back().scale), "the scale must be finite");
        }
      },
      "The same, at a strength other than 1");
  line.on_value(
      "--type-43 TYPE",
      [&](const std::string& name) {
        const auto type = tensor_type_named(name);
        require(type == TensorType::F8_E4M3 || type == TensorType::MXFP8,
                "expected f8_e4m3 or mxfp8, not \"{}\"", name);
        options.reading.type_43 = type;
      },
      "f8_e4m3 or mxfp8: what GGUF type id 43 means, where a file does not tell");
}

}  // namespace myna
