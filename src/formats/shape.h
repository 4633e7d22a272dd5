#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace myna {

/// Lengths in PyTorch's order: the last axis is contiguous, and a matrix is [outputs, inputs].
using Shape = std::vector<int64_t>;

int64_t element_count(const Shape& shape);
/// As "[2, 3]".
std::string shape_text(const Shape& shape);

}  // namespace myna
