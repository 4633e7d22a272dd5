// Rows of a table. A table in the packed layout is decoded exactly, one value a thread, so that
// tied embeddings need no second copy.
#include "backends/cuda/kernels/matrix.cuh"
#include "backends/cuda/kernels/primitives.h"

namespace myna::cuda {
namespace {

__device__ float matrix_value(const Matrix& matrix, int row, int column) {
  const Encoding& encoding = matrix.encoding;
  const std::byte* block =
      matrix.tile(0, row / tile_rows) + column / block_columns * encoding.block_bytes;
  const int step = column % block_columns / 16, lower = row % tile_rows / 8;
  const int pair = column % 16 / 8 * 2 + lower, shift = column % 2 * 16;
  const auto word = [&](int index) {
    const int lane = row % 8 * 4 + column % 8 / 2;
    return reinterpret_cast<const uint32_t*>(block + index / 4 * unit_bytes + lane * 16)[index % 4];
  };
  const auto byte_of = [&](uint32_t bytes) { return bytes >> (shift + lower * 8) & 255; };
  const auto nibble_of = [&](uint32_t nibbles) { return nibbles >> (shift + pair * 4) & 15; };
  const auto level_of = [&](uint32_t indices) {
    const uint2 levels = codebook_levels(encoding.levels, indices);
    return byte_of(pair / 2 ? levels.y : levels.x);
  };
  float code = 0;
  switch (encoding.codes) {
    case Codes::Halves: return half_value(word(step * 4 + pair) >> shift);
    case Codes::Nibbles: code = nibble_of(word(step)); break;
    case Codes::Twos: code = nibble_of(word(step / 2)) >> step % 2 * 2 & 3; break;
    case Codes::Fives:
      code = nibble_of(word(step)) | (nibble_of(word(16 + step / 4)) >> step % 4 & 1) << 4;
      break;
    case Codes::Bytes: code = byte_of(word(step * 2 + pair / 2)); break;
    case Codes::Floats: {
      const uint32_t bits = byte_of(word(step * 2 + pair / 2));
      code = half_value(pairs_of_bytes<Codes::Floats>(bits, 0).x) * 0x1p24F;
      break;
    }
    case Codes::Codebook: code = level_of(word(step)); break;
    case Codes::Threes: {
      const auto own = [&](int i) { return word(step < 12 ? step / 4 * 4 + i : i * 4 + 3); };
      code = level_of(word_of(spread_threes(own(0), own(1), own(2)), step % 4) & 0x77777777U);
      break;
    }
    case Codes::Sixes: {
      const int first = step / 2 * 3, index = step % 2 * 2 + pair / 2;
      code =
          byte_of(word_of(spread_sixes(word(first), word(first + 1), word(first + 2)), index)) & 63;
      break;
    }
  }
  ScaleRecord record;
  record.load(encoding, block + encoding.records_offset(), row % 8 * 4 + step / 4);
  float value = 0;
  record.for_each_group(encoding, [&](int first, int steps, float2 scale, float2 offset) {
    if (step % 4 < first || step % 4 >= first + steps) return;
    value = (lower ? scale.y : scale.x) * (code - encoding.zero_point) - (!encoding.has_offsets ? 0
                                                                          : lower ? offset.y
                                                                                  : offset.x);
  });
  return value * encoding.factor;
}

__global__ void look_up(const __grid_constant__ Lookup lookup) {
  take_turn();
  const int width = lookup.table.columns, column = blockIdx.y * blockDim.x + threadIdx.x;
  if (column >= width) return;
  const int64_t id = lookup.ids.row(blockIdx.x / lookup.count)[blockIdx.x % lookup.count];
  const int64_t at = int64_t{blockIdx.x} * width + column;
  if (id < 0 && id >= -lookup.embedding_count) {
    reinterpret_cast<float*>(lookup.output)[at] = lookup.embeddings[(-1 - id) * width + column];
  } else if (id < 0 || id >= lookup.table.rows) {
    copy_element(lookup.output, at, nullptr, 0, lookup.element_bytes);
  } else if (lookup.plain_table) {
    copy_element(lookup.output, at, lookup.plain_table, id * width + column, lookup.element_bytes);
  } else {
    reinterpret_cast<float*>(lookup.output)[at] =
        matrix_value(lookup.table, static_cast<int>(id), column);
  }
}

}  // namespace

Launch launch_of(const Lookup& lookup, const Hardware&) {
  const int threads = threads_for(lookup.table.columns, 256);
  return make_launch("lookup", look_up, lookup,
                     dim3(lookup.rows * lookup.count, divide_up(lookup.table.columns, threads)),
                     threads);
}

}  // namespace myna::cuda
