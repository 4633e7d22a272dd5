// One conversation's state in a folder of its own.
#pragma once

#include <cstdint>
#include <vector>

#include "engine/request.h"

namespace myna {

struct SavedPrefix {
  std::vector<Token> tokens;  ///< Of the longest state.
  uint64_t bytes = 0;         ///< Of the files.
};

}  // namespace myna
