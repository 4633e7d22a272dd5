// Turns the rows of any tensor format into the tiles that shaders/matrix.glsl decodes.
//
// A tile is 16 rows, cut into units of 32 columns. Its sections are the codes, in planes of 8, 4, 2
// and 1 bits that add up to the format's own width; the F16 scales and offsets; and the group
// scales and group offsets. Within a section the rows take turns, a word or a vector at a time, so
// that neighbouring threads read neighbouring memory. Floats are codes of 16 or 32 bits.
#pragma once

#include <vector>

#include "backends/vulkan/step.h"
#include "formats/tensor_type.h"

namespace myna::vulkan {

inline constexpr size_t tile_rows = 16;
inline constexpr size_t unit_columns = 32;

struct TileLayout {
  TileLayout(const Format& stored, size_t row_length);

  /// The constants of matrix.glsl from COLUMNS on.
  std::vector<Word> constants() const;

  const Format* format;
  size_t columns;
  size_t units;
  size_t code_bits;
  bool is_bf16;
  // In bytes.
  size_t scales_start;
  size_t groups_start;
  size_t size;
};

class TilePacker {
 public:
  explicit TilePacker(const TileLayout& layout);

  /// Up to `tile_rows` encoded rows become one tile.
  void pack(const std::byte* rows, size_t count, std::byte* tile);

  static constexpr int least_exponent = -40;
  /// If the layout `is_bf16`, no weight packed so far is above two to this power.
  int largest_exponent() const;

 private:
  void note_sizes(const std::vector<uint16_t>& bf16_values);
  void pack_floats(const std::byte* source, size_t row, std::byte* tile);
  void pack_integers(const std::byte* source, size_t row, std::byte* tile);

  TileLayout layout_;
  uint16_t largest_bf16_ = 0;
  // One row, padded with zeros to whole units.
  std::vector<float> values_;
  std::vector<uint16_t> halves_, scales_, offset_scales_;
  std::vector<uint8_t> codes_;
  std::vector<int8_t> group_scales_, group_offsets_;
};

}  // namespace myna::vulkan
