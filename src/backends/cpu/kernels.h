// The vectorised routines, as a table that each instruction set fills from the same source.
//
// No routine lets the order of a sum depend on how many inputs it is given or where a range is
// cut. That is what makes a sequence's results the same bits in any batch and on any threads.
#pragma once

#include <cstddef>
#include <cstdint>

#include "graph/expression.h"

namespace myna::cpu {

/// A matrix is stored in strips of 16 rows, interleaved four bytes at a time. A vector then holds
/// several outputs side by side, and no horizontal sum is needed.
inline constexpr int strip_rows = 16;
inline constexpr int strip_step_bytes = strip_rows * 4;
/// Integer strips are cut into blocks of this many columns; the last may be shorter.
inline constexpr int block_columns = 256;
/// Activations share a scale, and codes are packed into bit planes, in runs of this many.
inline constexpr int run_columns = 32;
inline constexpr int e4m3_run_bytes = strip_rows * (2 + run_columns);
/// Products are computed for whole panels, so rows of results need room for a multiple of this.
inline constexpr int panel_rows_limit = 64;
inline constexpr size_t panel_bytes_limit = size_t{112} << 10;
/// Most cores keep more reads in flight on several distant streams than on one.
inline constexpr int most_streams = 4;

/// How a matrix takes its activations: as they are, or as rows of QuantizedRun or of QuadRun.
enum class InputForm : uint8_t { Floats, Runs, Quads };
inline constexpr int input_form_count = 3;

/// A run of activations in 8 bits.
struct QuantizedRun {
  int8_t codes[run_columns];
  float scale;
  float sum;  ///< Of the values that the codes stand for.
  /// -128 times the sum of the codes, which cancels the weights' zero point: each half, then all.
  /// AVX2 sums in two 16-bit lanes, and has minus the sum of the codes of each lane instead.
  int32_t corrections[3];
};

/// Activations for weights of a whole byte on AVX2, whose sums of products saturate at 16 bits.
/// The four codes that a 16-bit lane gets from two steps share a multiplier, chosen so that neither
/// their positive nor their negative ones add up to more than 128.
struct QuadRun {
  int8_t codes[run_columns];
  int16_t multipliers[run_columns / 8][2];
  float scale;
  int32_t corrections[3];  ///< -128 times the sum of the multiplied codes: each half, then all.
};

constexpr size_t input_bytes(InputForm form, int64_t columns) {
  if (form == InputForm::Floats) return columns * sizeof(float);
  return columns / run_columns * (form == InputForm::Runs ? sizeof(QuantizedRun) : sizeof(QuadRun));
}

/// The blocks of a grid format keep the numbers of their entries, and become blocks of 4-bit codes
/// as they are read. One holds, each for 16 rows: its scale, 4-bit group fields, for every 32
/// numbers their low bytes and then their high bits, and a word of signs for every run if it has
/// any. A sign is bit 3 of a code. A field's scale is twice its value, without any sign, plus one.
struct GridLayout {
  enum class Signs { None, OfGroups, OfValues };
  /// Eight codes each: byte i has code i, and code i + 4 above it. Null for other formats.
  const uint32_t* entries = nullptr;
  /// Whether entries have four codes, so that two make a word.
  bool half_entries = false;
  int high_bits = 0;
  /// That of a group is bit 3 of its field. Those of word i of a run are bit i of each nibble.
  Signs signs = Signs::None;
};

/// An integer block holds, each for 16 rows: its 16-bit scales, its offset scales, its group scales
/// followed by its group offsets (as one run of bit planes), and a run of bit planes for every 32
/// codes. The fields mean what those of IntegerForm do.
struct MatrixLayout {
  /// E4M3 has runs of a BF16 scale and then 32 codes, two at a time.
  enum class Kind { F32, F16, BF16, E4M3, Integer };
  Kind kind = Kind::F32;
  int columns = 0;
  size_t strip_bytes = 0;
  InputForm input_form = InputForm::Floats;
  bool uses_amx = false;
  int streams = most_streams;

  int code_bits = 0;
  int zero_point = 0;
  int group_values = 0;
  int scale_values = 0;
  int group_scale_bits = 0;
  bool has_offsets = false;
  bool bf16_scales = false;
  bool has_codebook = false;
  float factor = 1;
  uint8_t codebook[16] = {};  ///< Levels plus 128.
  int block_bytes = 0;        ///< Of a whole block.
  GridLayout grid;            ///< The fields above describe its blocks once they are expanded.
};

/// Adds the product of some strips and each input to that input's row of `sums`.
struct MatrixTask {
  const MatrixLayout* layout;
  const std::byte* strips;
  int strip_count;
  const void* const* inputs;  ///< Each a row in the layout's `input_form`.
  int input_count;
  float* sums;
  int sums_stride;
  std::byte* panel;  ///< Scratch of `panel_bytes_limit`, aligned to 64.
};
using MatrixKernel = void (*)(const MatrixTask& task);

/// Strides count elements, and are 0 along an axis that is broadcast.
struct MapOperand {
  const void* data;
  int64_t row_stride;
  int64_t column_stride;
};

struct MapTask {
  const Instruction* instructions;
  int length;
  const MapOperand* arguments;
  void* out;
  int64_t out_stride;
  int64_t rows;
  int64_t columns;
};

/// The right side of a page product is addressed in panes of this many columns.
inline constexpr int pane_columns = 16;

/// Adds to (or for `overwrite`, sets) out[r][c] the sum over i < depth of left[r][i] * right[i][c].
/// Both halves of attention are such products, with a page of the cache on the right.
struct PageProduct {
  const float* left;
  int left_stride;
  int rows;
  const void* right;
  bool right_is_f16;
  int right_stride;
  int pane_stride;
  int depth;  ///< At least 1.
  int columns;
  float* out;
  int out_stride;
  bool overwrite;
  /// Null, or two places that will be needed soon, each half the size of `right`. A core reads from
  /// two at once faster than from one.
  const std::byte* upcoming[2];
};

/// The state of a recurrence is kept in bands of up to this many columns, each [depth][columns],
/// so that a band stays in the nearest cache for a whole prompt.
inline constexpr int band_columns = 64;

/// One value for each token, `stride` floats apart.
struct TokenRows {
  const float* data;
  int64_t stride;
};

struct Band {
  float* state;
  int depth;
  int columns;
  int tokens;
  float* out;
  int64_t out_stride;
};

struct DeltaTask {
  Band band;
  TokenRows query, key, value, decay, beta;
};

struct ScanTask {
  Band band;
  TokenRows x, step, b, c;
  const int* heads;    ///< Of each column.
  const float* rates;  ///< [depth][band_columns], or only one such row if `one_rate`.
  bool one_rate;
};

struct Kernels {
  const char* name;
  bool has_amx;
  int streams = most_streams;  ///< Or 1.

  /// Null where no kernel reads this kind of code. Floats and 8-bit codes are always read.
  MatrixKernel (*find_matrix_kernel)(const MatrixLayout& layout);
  /// Interleaves `steps` groups of four bytes from each of 16 rows, `stride` bytes apart, keeping
  /// `bits` of each byte, in runs of `run_steps`. With 16 `bits` it interleaves two bytes at a time
  /// instead. It reads up to 64 bytes past a row's end.
  void (*interleave)(const std::byte* rows, size_t stride, int steps, int run_steps, int bits,
                     std::byte* out);
  void (*quantize)(const float* x, int64_t count, InputForm form, void* runs);
  /// What weights with 8-bit codes or a codebook take. Narrower ones take Runs.
  InputForm byte_input_form;

  void (*map)(const MapTask& task);
  /// `scale` and `shift` may be null.
  void (*normalize)(const float* x, int count, float epsilon, bool centered, const float* scale,
                    const float* shift, float* out);
  void (*rotate)(const float* x, const float* cos, const float* sin, int pairs, bool adjacent,
                 float* out);
  float (*sum)(const float* x, int count);
  float (*maximum)(const float* x, int count);
  float (*dot)(const float* a, const float* b, int count);
  void (*scale)(const float* x, float factor, int count, float* out);
  /// y = y_factor * y + x_factor * x
  void (*blend)(float* y, float y_factor, const float* x, float x_factor, int count);
  /// The sum over t of x[t] * weights[t], where the rows of `weights` lie one after another.
  void (*weigh_rows)(const float* const* x, const float* weights, int terms, int count, float* out);
  /// Replaces x by exp(x - shift), and gives the sum.
  float (*exponentiate)(float* x, int count, float shift);
  void (*soft_cap)(float* x, int count, float cap);
  void (*narrow_f16)(const float* x, int count, uint16_t* out);

  void (*page_product)(const PageProduct& product);
  void (*delta_rule)(const DeltaTask& task);
  void (*selective_scan)(const ScanTask& task);

  /// Reads the bytes as fast as it can, to measure bandwidth.
  uint32_t (*read_memory)(const std::byte* data, size_t size, int streams);
  /// Likewise for arithmetic. Gives the products made: 0 where no instruction multiplies bytes.
  int64_t (*multiply_bytes)(int rounds);

  /// Null, or a faster `find_matrix_kernel` that rounds the activations of BF16 weights to BF16.
  MatrixKernel (*find_rounding_kernel)(const MatrixLayout& layout);
};

}  // namespace myna::cpu
