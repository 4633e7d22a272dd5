// Which shader multiplies a matrix by some lines on a given device, and how it divides the work.
#pragma once

#include "backends/vulkan/weights.h"

namespace myna::vulkan {

/// The most experts among which shaders/streamed.glsl finds a line's own.
inline constexpr size_t most_ranked_experts = 256;
/// A unit of a line in shaders/bytes.glsl.
inline constexpr size_t byte_unit_bytes = 48;

struct ProductShape {
  const Matrix& matrix;
  size_t lines;
  size_t experts = 0;  ///< 0 for a plain matrix.
  /// Only for streaming: 2 for a pair of matrices, or how many experts are mixed into a line.
  size_t parts = 1;
  bool mixes = false;
};

/// With few lines for each matrix, reading it again is cheaper than a block that is mostly empty.
bool is_streamed(size_t lines, size_t experts);
/// Whether one group can stream this many experts.
bool can_mix(const Hardware& hardware, size_t chosen);

/// For shaders/streamed.glsl.
struct Streaming {
  bool uses_integers;
  bool can_norm;
  size_t lines;  ///< Of a group, as are the next two.
  size_t tiles;
  size_t threads;
  size_t ahead;
  size_t groups;
};
Streaming choose_streaming(const Hardware& hardware, const ProductShape& shape);

/// The form in which a shader of panels takes its lines.
enum class LineForm { Floats, Halves, Bytes };
LineForm choose_line_form(const Hardware& hardware, const Matrix& matrix);

/// For the shaders that include panels.glsl. The last two are for cooperative matrices only.
struct Panels {
  size_t rows;
  size_t lines;
  size_t threads = 256;
  size_t subgroup_rows = 0;
  size_t round_units = 0;
};
Panels choose_panels(const Hardware& hardware, const ProductShape& shape);

}  // namespace myna::vulkan
