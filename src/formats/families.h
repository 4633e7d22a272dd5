// The formats of each family. Each function is defined in the file of its name.
#pragma once

#include <span>

#include "formats/tensor_type.h"

namespace myna::formats {

std::span<const Format> plain_formats();
std::span<const Format> legacy_formats();
std::span<const Format> k_formats();
std::span<const Format> nonlinear_formats();
std::span<const Format> grid_formats();
std::span<const Format> ternary_formats();
std::span<const Format> small_float_formats();

}  // namespace myna::formats
