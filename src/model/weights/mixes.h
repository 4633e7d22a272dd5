// The named mixes of tensor types, such as Q4_K_M. Each gives the types that llama-quantize does,
// so that a name means one size everywhere.
#pragma once

#include <optional>
#include <string>

#include "model/weights/roles.h"

namespace myna {

/// What the choice of one tensor's type depends on.
struct MixPlace {
  TensorRole role = TensorRole::Other;
  int index = 0;  ///< The layer; for values, the number among the tensors of that role.
  int count = 1;  ///< Of those.
  bool is_stack = false;
  int64_t row_length = 0;

  int64_t experts = 0;
  int64_t heads_per_key = 1;
  bool is_very_large = false;  ///< Eighty layers with shared keys, whose values are cheap to widen.
  bool has_importance = false;
};

struct Mix {
  std::string_view name;
  int file_type;  ///< For general.file_type; -1 where none is agreed.
  TensorType base;
  /// Gives a type where it differs from the base. May be null.
  std::optional<TensorType> (*exceptions)(const MixPlace& place) = nullptr;

  /// Without regard to the length of the rows.
  TensorType type_for(const MixPlace& place) const;
};

/// By name in any case, or by the number of its file type. Null if there is none.
const Mix* find_mix(std::string_view name);
/// The same, with an error that lists them all.
const Mix& mix_named(std::string_view name);
std::string mix_names();

/// The type itself if the rows are whole blocks of it, else a slightly wider one of which they are.
TensorType type_for_rows(TensorType type, int64_t row_length);

/// True for the types whose results are poor without an importance matrix.
bool needs_importance(TensorType type);

}  // namespace myna
