// Copies the values that cross between devices.
#pragma once

#include <span>

namespace myna {

/// A prompt's values take megabytes, which one core of a server copies more slowly than a GPU
/// computes them, so those are shared among threads.
void copy_floats(std::span<const float> from, float* to);

}  // namespace myna
