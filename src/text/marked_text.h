#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace myna {

/// Text that remembers which parts a user or tool wrote. In those, the name of a special token is
/// ordinary text; the borders of the parts do not otherwise affect tokenizing.
struct MarkedText {
  struct Range {
    size_t begin;
    size_t end;
  };

  std::string text;
  std::vector<Range> literal;  ///< Byte ranges, ascending and disjoint.
};

}  // namespace myna
