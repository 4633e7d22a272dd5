#include "backends/cpu/kernels/matrix_loops.h"
#include "backends/cpu/kernels/routines.h"
#include "backends/cpu/kernels/summing.h"

#define MYNA_QUOTE(text) #text
#define MYNA_TEXT(macro) MYNA_QUOTE(macro)

namespace myna::cpu::MYNA_ISA {
namespace {

MatrixKernel find_matrix_kernel(const MatrixLayout& layout) {
  return layout.kind == MatrixLayout::Kind::Integer ? find_integer_kernel(layout)
                                                    : find_float_kernel(layout);
}

uint32_t read_memory(const std::byte* data, size_t size) {
  const size_t length = size / stream_count / cache_line * cache_line;
  Words seen{};
  for (size_t at = 0; at < length; at += cache_line) {
    for (int stream = 0; stream < stream_count; ++stream) {
      const std::byte* line = data + stream * length + at;
      __builtin_prefetch(line + prefetch_distance);
      seen ^= load<Words>(line);
    }
  }
  return sum_of_lanes(seen);
}

}  // namespace

Kernels make_kernels() {
  Kernels kernels{};
  kernels.name = MYNA_TEXT(MYNA_ISA);
  kernels.find_matrix_kernel = find_matrix_kernel;
  kernels.interleave = interleave;
  kernels.quantize = quantize;
  kernels.byte_input_form = sums_in_shorts ? InputForm::Quads : InputForm::Runs;
  kernels.map = map;
  kernels.page_product = page_product;
  kernels.delta_rule = delta_rule;
  kernels.selective_scan = selective_scan;
  kernels.read_memory = read_memory;
  add_row_routines(kernels);
  return kernels;
}

}  // namespace myna::cpu::MYNA_ISA
