#include "backends/cuda/packing.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "base/error.h"
#include "formats/half.h"
#include "formats/small_float.h"

namespace myna::cuda {
namespace {

constexpr float largest_half = 65504;

/// Word `index` of a lane's share of a block.
void put_word(std::byte* units, size_t lane, size_t index, uint32_t word) {
  std::memcpy(units + index / 4 * unit_bytes + lane * 16 + index % 4 * 4, &word, sizeof word);
}

/// Four codes, one a byte, as the nibbles of one half of a step's word.
uint32_t as_nibbles(uint32_t bytes) { return (bytes & 0x000f000fU) | (bytes >> 4 & 0x00f000f0U); }

uint32_t as_codebook_indices(uint32_t bytes) {
  const uint32_t pairs = bytes | bytes >> 4;
  return (pairs & 0xffU) | (pairs >> 8 & 0xff00U);
}

/// One bit of each nibble, moved to another place in it.
uint32_t moved_bits(uint32_t nibbles, size_t from, size_t to) {
  return (nibbles >> from & 0x11111111U) << to;
}

/// A lane's words of a quarter in the layout of `Codes::Bytes` are `bytes[4 * i]`.
void put_codes(Codes codes, const uint32_t* bytes, size_t quarter, size_t lane, std::byte* units) {
  const auto put = [&](size_t index, uint32_t word) { put_word(units, lane, index, word); };
  const auto nibbles = [&](size_t step, int shift = 0) {
    return as_nibbles(bytes[8 * step] >> shift) | as_nibbles(bytes[8 * step + 4] >> shift) << 8;
  };
  const auto indices = [&](size_t step) {
    return as_codebook_indices(bytes[8 * step]) | as_codebook_indices(bytes[8 * step + 4]) << 16;
  };
  switch (codes) {
    case Codes::Twos:
      for (size_t i = 0; i < 2; ++i) put(quarter * 2 + i, nibbles(2 * i) | nibbles(2 * i + 1) << 2);
      break;
    case Codes::Fives:
      put(16 + quarter,
          nibbles(0, 4) | nibbles(1, 4) << 1 | nibbles(2, 4) << 2 | nibbles(3, 4) << 3);
      [[fallthrough]];
    case Codes::Nibbles:
      for (size_t i = 0; i < 4; ++i) put(quarter * 4 + i, nibbles(i));
      break;
    case Codes::Codebook:
      for (size_t i = 0; i < 4; ++i) put(quarter * 4 + i, indices(i));
      break;
    case Codes::Threes:
      for (size_t i = 0; i < 3; ++i)
        put(quarter < 3 ? quarter * 4 + i : i * 4 + 3, indices(i) | moved_bits(indices(3), i, 3));
      break;
    case Codes::Sixes:
      for (size_t i = 0; i < 6; ++i) {
        const uint32_t* four = bytes + i / 3 * 16;
        put(quarter * 6 + i, four[i % 3 * 4] | (four[12] >> i % 3 * 2 & 0x03030303U) << 6);
      }
      break;
    default:
      for (size_t i = 0; i < 8; ++i) put(quarter * 8 + i, bytes[4 * i]);
  }
}

/// `count` entries of row g, each followed by that of row g + 8. Gives the end of them.
template <class T>
std::byte* put_pairs(std::byte* to, const T* upper, size_t row_length, size_t count) {
  for (size_t i = 0; i < count; ++i, to += 2 * sizeof(T)) {
    const T pair[2] = {upper[i], upper[8 * row_length + i]};
    std::memcpy(to, pair, sizeof pair);
  }
  return to;
}

bool fits_records(const IntegerForm& form) {
  if (form.has_offsets && form.factor != 1) return false;
  if (form.scale_values == block_columns) return form.group_scale_bits > 0;
  return form.group_values == 32 || !form.has_offsets;
}

// The formats of E4M3 values, as codes with a scale for each 32.
constexpr int floats_in_group = 32;

void unpack_floats(const std::byte* values, int64_t count, const IntegerRun& run) {
  std::memcpy(run.codes, values, count);
  std::fill_n(run.scales, divide_up(count, floats_in_group), formats::power_of_two_bf16(127));
}

void unpack_scaled_floats(const std::byte* blocks, int64_t count, const IntegerRun& run) {
  for (int64_t group = 0; group < count / floats_in_group; ++group, blocks += 1 + floats_in_group) {
    run.scales[group] = formats::e8m0_as_bf16(static_cast<uint8_t>(blocks[0]));
    std::memcpy(run.codes + group * floats_in_group, blocks + 1, floats_in_group);
  }
}

template <auto unpack>
constexpr IntegerForm form_of_floats{.code_bits = 8,
                                     .zero_point = 0,
                                     .group_values = floats_in_group,
                                     .scale_values = floats_in_group,
                                     .bf16_scales = true,
                                     // Times 256, but other codes are read times 2^-24.
                                     .factor = 0x1p-16F,
                                     .unpack = unpack};

const IntegerForm* form_of(const Format& format) {
  if (format.type == TensorType::F8_E4M3) return &form_of_floats<unpack_floats>;
  if (format.type == TensorType::MXFP8) return &form_of_floats<unpack_scaled_floats>;
  return format.integers;
}

/// The smallest that `with_encoding` reads rightly.
Codes codes_for(const Format& format) {
  const IntegerForm* form = form_of(format);
  if (form == nullptr || !fits_records(*form)) return Codes::Halves;
  if (format.integers == nullptr) return Codes::Floats;
  if (format.type == TensorType::Q6_K) return Codes::Sixes;
  if (format.type == TensorType::Q8_0 || format.type == TensorType::Q8_1) return Codes::Bytes;
  if (form->codebook != nullptr) {
    if (form->has_offsets) return Codes::Halves;
    return form->code_bits <= 3 && !form->bf16_scales ? Codes::Threes : Codes::Codebook;
  }
  if (form->bf16_scales || form->code_bits > 5) return Codes::Halves;
  if (form->code_bits <= 2) return Codes::Twos;
  if (form->code_bits == 3 && !form->has_offsets) return Codes::Threes;
  return form->code_bits <= 4 ? Codes::Nibbles : Codes::Fives;
}

}  // namespace

Encoding encoding_for(const Format& format) {
  const Codes codes = codes_for(format);
  if (codes == Codes::Halves) return {};
  const IntegerForm& form = *form_of(format);
  const bool has_levels = codes == Codes::Codebook || codes == Codes::Threes;
  Encoding encoding{.codes = codes,
                    .groups_of_16 = form.group_values == 16,
                    .byte_scales = form.scale_values == block_columns,
                    .has_offsets = form.has_offsets,
                    .bf16_scales = form.bf16_scales,
                    .zero_point = has_levels ? 128.F : static_cast<float>(form.zero_point),
                    .factor = form.factor};
  const int entries = 2 * 64 / form.group_values * (form.has_offsets ? 2 : 1);
  encoding.record_bytes = std::max(8, entries * (encoding.byte_scales ? 1 : 2));
  encoding.block_bytes =
      encoding.records_offset() + 32 * encoding.record_bytes + (encoding.byte_scales ? 64 : 0);
  encoding.usual = format.type == TensorType::Q4_K ? Usual::Q4K
                   : codes == Codes::Sixes         ? Usual::Q6K
                   : codes == Codes::Bytes         ? Usual::Q8
                                                   : Usual::No;
  for (int i = 0; has_levels && i < 1 << form.code_bits; ++i) {
    const int level = form.codebook ? form.codebook[i] : i - form.zero_point;
    encoding.levels[i / 4] |= static_cast<uint32_t>(level + 128) << i % 4 * 8;
  }
  return encoding;
}

float boost_for(const Encoding& encoding, float largest) {
  if (encoding.codes == Codes::Halves) {
    if (largest > largest_half) {
      fail(ErrorKind::Unsupported, "it holds {}, which is beyond the range of F16", largest);
    }
    return encoding.boost;
  }
  int exponent = 0;
  std::frexp(std::clamp(largest, 0x1p-80F, 0x1p100F), &exponent);
  return std::ldexp(1.F, 15 - exponent);
}

TilePacker::TilePacker(const Format& format, int columns)
    : format_(format),
      form_(form_of(format)),
      encoding_(encoding_for(format)),
      columns_(columns),
      padded_(round_up(columns, block_columns)) {
  const size_t values = tile_rows * padded_;
  if (encoding_.codes == Codes::Halves) {
    halves_.resize(values);
    values_.resize(columns_);
    return;
  }
  codes_.resize(values);
  scales_.resize(values / form_->scale_values);
  offset_scales_.resize(scales_.size());
  group_scales_.resize(values / form_->group_values);
  group_offsets_.resize(group_scales_.size());
}

void TilePacker::pack(const std::byte* rows, int count, std::byte* tile) {
  if (encoding_.codes == Codes::Halves) return pack_halves(rows, count, tile);
  unpack_rows(rows, count);
  measure_scales();
  for (int block = 0; block < static_cast<int>(padded_ / block_columns); ++block) {
    pack_codes(block, tile);
    pack_scales(block, tile + encoding_.records_offset());
    tile += encoding_.block_bytes;
  }
}

void TilePacker::pack_halves(const std::byte* rows, int count, std::byte* tile) {
  const auto columns = static_cast<int64_t>(columns_);
  std::fill(halves_.data() + count * padded_, halves_.data() + halves_.size(), 0);
  for (int row = 0; row < count; ++row, rows += format_.bytes(columns)) {
    uint16_t* halves = &halves_[row * padded_];
    if (format_.type == TensorType::F16) {
      std::memcpy(halves, rows, format_.bytes(columns));
      continue;
    }
    format_.decode(rows, columns, values_.data());
    for (size_t i = 0; i < columns_; ++i) {
      largest_ = std::max(largest_, std::abs(values_[i]));
      halves[i] = to_f16(values_[i]);
    }
  }
  for (size_t column = 0; column < padded_; column += 16) {
    for (size_t lane = 0; lane < 32; ++lane) {
      for (size_t pair = 0; pair < 4; ++pair, tile += 4) {
        const size_t row = lane / 4 + pair % 2 * 8;
        std::memcpy(tile, &halves_[row * padded_ + column + pair / 2 * 8 + lane % 4 * 2], 4);
      }
    }
  }
}

void TilePacker::unpack_rows(const std::byte* rows, int count) {
  const IntegerForm& form = *form_;
  const size_t scales = padded_ / form.scale_values, groups = padded_ / form.group_values;
  const auto columns = static_cast<int64_t>(columns_);
  for (int row = 0; row < count; ++row, rows += format_.bytes(columns)) {
    form.unpack(rows, columns,
                {&codes_[row * padded_], &scales_[row * scales], &offset_scales_[row * scales],
                 &group_scales_[row * groups], &group_offsets_[row * groups]});
  }
  // Rows past the last keep older codes, which no scale now gives a value.
  for (auto* list : {&scales_, &offset_scales_}) {
    std::fill(list->data() + count * scales, list->data() + list->size(), 0);
  }
}

void TilePacker::measure_scales() {
  // Floats order as their bits do. A matrix's extremes are near enough for choosing its boost.
  const auto largest_of = [&](const std::vector<uint16_t>& list) {
    int bits = 0;
    for (const uint16_t entry : list) bits = std::max(bits, entry & 0x7fff);
    return encoding_.bf16_scales ? from_bf16(bits) : from_f16(bits);
  };
  int multiple = 1;
  for (const int8_t entry : group_scales_) multiple = std::max(multiple, std::abs(entry));
  // Offsets are not raised by the 2^24 that scales are, so they have that much more room.
  largest_ = std::max({largest_, largest_of(scales_) * static_cast<float>(multiple),
                       largest_of(offset_scales_) * 0x1p-16F});
}

void TilePacker::pack_codes(int block, std::byte* units) const {
  for (size_t row = 0; row < 8; ++row) {
    const uint8_t* upper = &codes_[row * padded_ + static_cast<size_t>(block) * block_columns];
    uint32_t bytes[block_columns / 2];
    put_pairs(reinterpret_cast<std::byte*>(bytes), upper, padded_, block_columns);
    for (size_t quarter = 0; quarter < 4; ++quarter) {
      for (size_t t = 0; t < 4; ++t)
        put_codes(encoding_.codes, bytes + quarter * 32 + t, quarter, row * 4 + t, units);
    }
  }
}

void TilePacker::pack_scales(int block, std::byte* records) const {
  const IntegerForm& form = *form_;
  const size_t groups = padded_ / form.group_values, count = 64 / form.group_values;
  std::fill_n(records, 32 * encoding_.record_bytes, std::byte{0});
  for (size_t lane = 0; lane < 32; ++lane) {
    const size_t first = lane / 4 * groups + (static_cast<size_t>(block) * 4 + lane % 4) * count;
    const auto put_record = [&](const auto& scales, const auto& offsets) {
      std::byte* end =
          put_pairs(records + lane * encoding_.record_bytes, &scales[first], groups, count);
      if (form.has_offsets) put_pairs(end, &offsets[first], groups, count);
    };
    encoding_.byte_scales ? put_record(group_scales_, group_offsets_)
                          : put_record(scales_, offset_scales_);
  }
  for (int i = 0; encoding_.byte_scales && i < 32 * encoding_.record_bytes; ++i)
    records[i] ^= std::byte{128};
  std::byte* factors = records + ptrdiff_t{32} * encoding_.record_bytes;
  const size_t blocks = padded_ / block_columns;
  for (size_t row = 0; encoding_.byte_scales && row < 8; ++row) {
    factors = put_pairs(factors, &scales_[row * blocks + block], blocks, 1);
    factors = put_pairs(factors, &offset_scales_[row * blocks + block], blocks, 1);
  }
}

}  // namespace myna::cuda
