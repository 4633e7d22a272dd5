// Choosing the entries, signs and scales of a grid block.
#pragma once

#include <vector>

#include "formats/grid/grid.h"

namespace myna::formats {

class GridFitter {
 public:
  explicit GridFitter(const GridScheme& scheme);

  GridFields fit(const BlockValues& input) const;

 private:
  GridScheme scheme_;
  /// [value of the entry][entry], so that a loop over the entries is vectorised.
  std::vector<float> levels_;
  float mean_square_level_ = 0;
};

}  // namespace myna::formats
