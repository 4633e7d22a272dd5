// What a template may use. Templates come with downloaded models, so none is trusted to end.
#pragma once

#include <cstddef>
#include <cstdint>

namespace myna::jinja {

struct Limits {
  size_t source_bytes = size_t{4} << 20;
  int nesting = 256;  ///< Of blocks and expressions in the source.
  int macro_depth = 256;
  int64_t steps = 100'000'000;
  double seconds = 10;
  size_t output_bytes = size_t{256} << 20;  ///< Live values may take four times as much.
};

}  // namespace myna::jinja
