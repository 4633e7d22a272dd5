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
  kernels.multiply_bytes = multiply_bytes;
  add_row_routines(kernels);
  return kernels;
}

#if defined(__AVX512VNNI__)
Kernels make_bf16_kernels() {
  Kernels kernels = make_kernels();
  kernels.name = "avx512bf16";
  kernels.find_rounding_kernel = [](const MatrixLayout& layout) -> MatrixKernel {
    return layout.kind == MatrixLayout::Kind::BF16 ? multiply_bf16_in_pairs
                                                   : find_matrix_kernel(layout);
  };
  return kernels;
}
#endif

}  // namespace myna::cpu::MYNA_ISA
