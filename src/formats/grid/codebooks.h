// The codebooks of the grid formats, as they are kept in the program.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace myna::formats {

struct PackedCodebook {
  int width;  ///< Values in an entry: 4 or 8.
  std::string_view entries;
};

/// For each value of each entry in turn, the index of its level.
std::vector<uint8_t> level_indices(const PackedCodebook& codebook);

extern const PackedCodebook iq1_s_codebook, iq1_xs_codebook, iq1_xxs_codebook, iq1_xxxs_codebook,
    iq2_xxs_codebook, iq2_xs_codebook, iq2_s_codebook, iq3_xxs_codebook, iq3_s_codebook;

}  // namespace myna::formats
