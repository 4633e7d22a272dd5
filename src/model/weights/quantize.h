// Chooses a type for each tensor of a GGUF checkpoint, and encodes it so as it is read.
#pragma once

#include <optional>

#include "checkpoint/checkpoint.h"

namespace myna {

struct TypeOverride {
  std::string pattern;  ///< A regular expression, sought in the tensor's name.
  TensorType type;
};

struct QuantizeOptions {
  /// With neither of these, tensors keep their types.
  std::string mix;
  uint64_t file_bytes = 0;  ///< The types with the least error within this size.

  std::filesystem::path importance_file;
  /// Parts of names. The importance matrix serves only tensors with one of the first, if any are
  /// given, and none of the second.
  std::vector<std::string> weighted_names, unweighted_names;

  /// These outrank the mix, in this order.
  std::optional<TensorType> embedding_type, output_type;
  std::vector<TypeOverride> overrides;

  bool is_pure = false;  ///< The mix's base type for all.
  bool keeps_output = false;
  bool allows_requantizing = true;
  /// Otherwise the checkpoint is to be run, and needs no tensors of scales.
  bool for_file = true;
};

/// Also records the mix and the importance matrix in the metadata.
void quantize(Checkpoint& checkpoint, const QuantizeOptions& options);

}  // namespace myna
