// The routines of one instruction set. The table in kernels.h describes them.
#pragma once

#include "backends/cpu/kernels.h"

namespace myna::cpu::MYNA_ISA {

MatrixKernel find_float_kernel(const MatrixLayout& layout);
/// Null unless the weights are BF16 in whole tiles. Only the AVX-512 kernels define it.
MatrixKernel find_amx_float_kernel(const MatrixLayout& layout);
/// Likewise, and it needs the BF16 extension.
void multiply_bf16_in_pairs(const MatrixTask& task);
MatrixKernel find_integer_kernel(const MatrixLayout& layout);
void interleave(const std::byte* rows, size_t stride, int steps, int run_steps, int bits,
                std::byte* out);
void quantize(const float* x, int64_t count, InputForm form, void* runs);
void map(const MapTask& task);
void page_product(const PageProduct& product);
void delta_rule(const DeltaTask& task);
void selective_scan(const ScanTask& task);
uint32_t read_memory(const std::byte* data, size_t size, int streams);
int64_t multiply_bytes(int rounds);
/// Fills in the routines that work on one row of floats.
void add_row_routines(Kernels& kernels);

}  // namespace myna::cpu::MYNA_ISA
