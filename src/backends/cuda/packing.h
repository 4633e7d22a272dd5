// Turns the rows of any tensor format into the tiles of kernels/matrix.h.
#pragma once

#include <vector>

#include "backends/cuda/kernels/matrix.h"
#include "formats/tensor_type.h"

namespace myna::cuda {

/// Without its boost, which depends on the scales.
Encoding encoding_for(const Format& format);

/// The boost for a matrix of whose tiles `TilePacker::largest` gave this.
float boost_for(const Encoding& encoding, float largest);

class TilePacker {
 public:
  TilePacker(const Format& format, int columns);

  /// Up to `tile_rows` encoded rows become one tile.
  void pack(const std::byte* rows, int count, std::byte* tile);

  /// The largest scale so far or, for a format without scales, the largest value.
  float largest() const { return largest_; }

 private:
  void pack_halves(const std::byte* rows, int count, std::byte* tile);
  void unpack_rows(const std::byte* rows, int count);
  void pack_codes(int block, std::byte* units) const;
  void pack_scales(int block, std::byte* records) const;
  void measure_scales();

  const Format& format_;
  const IntegerForm* form_;
  Encoding encoding_;
  size_t columns_;
  size_t padded_;  ///< Each array below has rows of this many values' worth.
  std::vector<uint8_t> codes_;
  std::vector<uint16_t> scales_, offset_scales_, halves_;
  std::vector<int8_t> group_scales_, group_offsets_;
  std::vector<float> values_;
  float largest_ = 0;
};

}  // namespace myna::cuda
