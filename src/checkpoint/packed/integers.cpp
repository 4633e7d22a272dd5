// Matrices of unsigned codes in 32-bit words: value = scale * (code - zero point), by groups of
// columns. Where groups are whole blocks of 32, the codes are kept, as Q4_0, Q4_1 or Q8_0.
#include <algorithm>
#include <functional>

#include "base/error.h"
#include "checkpoint/packed/schemes.h"
#include "formats/computed.h"
#include "formats/half.h"
#include "formats/unaligned.h"

namespace myna::packed {
namespace {

/// A matrix that is read at any place.
class Elements {
 public:
  Elements(Tensor tensor, int64_t rows, int64_t columns, std::string_view role)
      : tensor_(std::move(tensor)), format_(&format_of(tensor_.type)), columns_(columns) {
    require(element_count(tensor_.shape) == rows * columns &&
                (tensor_.row_length() == columns || columns == 1),
            "its {} have the shape {}, not [{}, {}]", role, shape_text(tensor_.shape), rows,
            columns);
    const bool holds_words = role != "scales";
    require(holds_words ? tensor_.type == TensorType::I32 : !holds_integers(tensor_.type),
            "its {} cannot be of type {}", role, format_->name);
    data_ = tensor_.data->rows(0, tensor_.row_count(), scratch_);
  }
  Elements(const Elements&) = delete;
  Elements& operator=(const Elements&) = delete;

  float real(int64_t row, int64_t column) const {
    float value = 0;
    format_->decode(data_ + (row * columns_ + column) * format_->block_bytes, 1, &value);
    return value;
  }

  /// Code number `index` of those that are packed along a row, or down a column.
  int across(int64_t row, int64_t index, int bits) const {
    return field(row * columns_, 1, index, bits);
  }
  int down(int64_t column, int64_t index, int bits) const {
    return field(column, columns_, index, bits);
  }

  void release() const { tensor_.data->release(0, tensor_.row_count()); }

 private:
  /// A code of 3 bits may go on in the next word.
  int field(int64_t first_word, int64_t stride, int64_t index, int bits) const {
    const int64_t place = first_word + index * bits / 32 * stride, shift = index * bits % 32;
    uint64_t window = formats::load<uint32_t>(data_ + place * sizeof(uint32_t));
    if (shift + bits > 32)
      window |= uint64_t{formats::load<uint32_t>(data_ + (place + stride) * sizeof(uint32_t))}
                << 32;
    return static_cast<int>(window >> shift & ((1U << bits) - 1));
  }

  Tensor tensor_;
  const Format* format_;
  int64_t columns_;
  std::vector<std::byte> scratch_;
  const std::byte* data_ = nullptr;
};

std::shared_ptr<const Elements> elements_of(const Tensor& tensor, int64_t rows, int64_t columns,
                                            std::string_view role) {
  return std::make_shared<const Elements>(tensor, rows, columns, role);
}

struct GroupedCodes {
  int64_t rows, columns, groups;
  int bits;
  std::vector<int64_t> group_of_column;
  std::shared_ptr<const Elements> words;
  std::function<void(int64_t row, uint8_t* codes)> read_codes;
  std::function<float(int64_t row, int64_t group)> scale;
  std::function<int(int64_t row, int64_t group)> zero_point;
};

std::vector<int64_t> column_groups(const Parts& parts, int64_t columns, int64_t groups,
                                   const Conventions& conventions) {
  std::vector<int64_t> listed =
      parts.groups ? tensor_integers(*parts.groups) : std::vector<int64_t>(columns, -1);
  require(std::ssize(listed) == columns, "it lists the groups of {} columns, not {}", listed.size(),
          columns);
  if (std::count(listed.begin(), listed.end(), -1) == columns) {
    const int64_t length = block_length(columns, groups, conventions.block_columns);
    for (int64_t column = 0; column < columns; ++column) listed[column] = column / length;
  }
  require(std::all_of(listed.begin(), listed.end(),
                      [&](int64_t group) { return group >= 0 && group < groups; }),
          "a column's group is not among its {} groups", groups);
  return listed;
}

TensorType type_that_holds(const GroupedCodes& matrix) {
  bool in_blocks = matrix.columns % 32 == 0, symmetric = true;
  for (int64_t column = 0; column < matrix.columns; ++column) {
    in_blocks &= matrix.group_of_column[column] == matrix.group_of_column[column / 32 * 32];
  }
  for (int64_t i = 0; in_blocks && symmetric && i < matrix.rows * matrix.groups; ++i) {
    symmetric = matrix.zero_point(i % matrix.rows, i / matrix.rows) == 1 << (matrix.bits - 1);
  }
  if (!in_blocks) return TensorType::F16;
  if (matrix.bits == 8) return symmetric ? TensorType::Q8_0 : TensorType::F16;
  return symmetric && matrix.bits == 4 ? TensorType::Q4_0 : TensorType::Q4_1;
}

void write_blocks(const GroupedCodes& matrix, const Format& format, int64_t row,
                  const uint8_t* codes, uint8_t* block) {
  for (int64_t first = 0; first < matrix.columns; first += 32, block += format.block_bytes) {
    const int64_t group = matrix.group_of_column[first];
    const float scale = matrix.scale(row, group);
    formats::store(block, to_f16(scale));
    if (format.type == TensorType::Q8_0) {
      for (int i = 0; i < 32; ++i) block[2 + i] = codes[first + i] - 128;
      continue;
    }
    if (format.type == TensorType::Q4_1)
      formats::store(block + 2, to_f16(-scale * matrix.zero_point(row, group)));
    uint8_t* nibbles = block + format.block_bytes - 16;
    for (int i = 0; i < 16; ++i) nibbles[i] = codes[first + i] | codes[first + 16 + i] << 4;
  }
}

void write_halves(const GroupedCodes& matrix, int64_t row, const uint8_t* codes, uint8_t* halves) {
  std::vector<std::pair<float, int>> lines(matrix.groups);
  for (int64_t group = 0; group < matrix.groups; ++group)
    lines[group] = {matrix.scale(row, group), matrix.zero_point(row, group)};
  for (int64_t column = 0; column < matrix.columns; ++column) {
    const auto [scale, zero_point] = lines[matrix.group_of_column[column]];
    formats::store(halves + 2 * column, to_f16(scale * (codes[column] - zero_point)));
  }
}

Tensor tensor_of_codes(const GroupedCodes& matrix) {
  const Format* format = &format_of(type_that_holds(matrix));
  const auto make = [matrix, format](int64_t first, int64_t count, std::byte* rows) {
    std::vector<uint8_t> codes(matrix.columns);
    auto* out = reinterpret_cast<uint8_t*>(rows);
    for (int64_t row = first; row < first + count; ++row, out += format->bytes(matrix.columns)) {
      matrix.read_codes(row, codes.data());
      format->integers ? write_blocks(matrix, *format, row, codes.data(), out)
                       : write_halves(matrix, row, codes.data(), out);
    }
  };
  // A row may draw on words from all over the matrix.
  const auto release = [words = matrix.words, rows = matrix.rows](int64_t first, int64_t count) {
    if (first + count == rows) words->release();
  };
  return computed_tensor(format->type, {matrix.rows, matrix.columns}, {make, release});
}

/// The width of the codes when `words` hold `count` of them.
int code_bits(int64_t count, int64_t words) {
  for (const int bits : {4, 8, 2}) {
    if ((count - 1) / (32 / bits) + 1 == words) return bits;
  }
  fail(ErrorKind::Unsupported, "{} words do not hold {} codes of 2, 4 or 8 bits", words, count);
}

}  // namespace

Tensor from_column_words(const Parts& parts, const Conventions& conventions) {
  if (!parts.zero_points || parts.codes.shape.size() != 2 || parts.scales.shape.size() != 2) {
    fail("its codes and scales must be matrices");
  }
  const int64_t rows = parts.scales.shape[1], groups = parts.scales.shape[0];
  const int64_t zero_words = parts.zero_points->row_length();
  const int bits = rows * 3 == zero_words * 32 ? 3 : code_bits(rows, zero_words);
  const bool is_awq = parts.codes.shape[1] != rows;
  require(!is_awq || bits == 4, "AWQ codes of {} bits are not known", bits);
  const int64_t columns = is_awq ? parts.codes.shape[0] : parts.codes.shape[0] * 32 / bits;
  const auto words =
      elements_of(parts.codes, parts.codes.shape[0], is_awq ? zero_words : rows, "codes");
  const auto zeros = elements_of(*parts.zero_points, groups, zero_words, "zero points");
  const auto scales = elements_of(parts.scales, groups, rows, "scales");
  // AWQ puts the even outputs of a word before the odd ones.
  const auto place = [=](int64_t row) {
    return is_awq ? row / 8 * 8 + row % 8 / 2 + row % 2 * 4 : row;
  };
  const int added = !is_awq && conventions.zero_points_are_less_one;

  GroupedCodes matrix{
      rows, columns, groups, bits, column_groups(parts, columns, groups, conventions), words};
  matrix.read_codes = [=](int64_t row, uint8_t* codes) {
    for (int64_t i = 0; i < columns; ++i)
      codes[i] = is_awq ? words->across(i, place(row), bits) : words->down(row, i, bits);
  };
  matrix.scale = [=](int64_t row, int64_t group) { return scales->real(group, row); };
  matrix.zero_point = [=](int64_t row, int64_t group) {
    return zeros->across(group, place(row), bits) + added;
  };
  return tensor_of_codes(matrix);
}

Tensor from_row_words(const Parts& parts, const Shape& shape, const Conventions& conventions) {
  require(shape.size() == 2 && shape[0] == parts.codes.row_count() && shape[1] > 0,
          "its codes of shape {} do not hold a matrix of shape {}", shape_text(parts.codes.shape),
          shape_text(shape));
  const int64_t rows = shape[0], columns = shape[1], groups = parts.scales.row_length();
  const int bits = code_bits(columns, parts.codes.row_length()), per_word = 32 / bits;
  const auto words = elements_of(parts.codes, rows, parts.codes.row_length(), "codes");
  const auto scales = elements_of(parts.scales, rows, groups, "scales");
  const auto zeros = parts.zero_points ? elements_of(*parts.zero_points, (rows - 1) / per_word + 1,
                                                     groups, "zero points")
                                       : nullptr;

  GroupedCodes matrix{
      rows, columns, groups, bits, column_groups(parts, columns, groups, conventions), words};
  matrix.read_codes = [=](int64_t row, uint8_t* codes) {
    for (int64_t i = 0; i < columns; ++i) codes[i] = words->across(row, i, bits);
  };
  matrix.scale = [=](int64_t row, int64_t group) { return scales->real(row, group); };
  matrix.zero_point = [=](int64_t row, int64_t group) {
    return zeros ? zeros->down(group, row, bits) : 1 << (bits - 1);
  };
  return tensor_of_codes(matrix);
}

Tensor from_ternary_bytes(const Tensor& codes, float scale) {
  require(codes.shape.size() == 2, "its codes must be a matrix");
  const int64_t quarter = codes.shape[0], columns = codes.shape[1];
  const Format* format = &format_of(columns % 256 == 0 ? TensorType::TQ2_0 : TensorType::F16);
  const auto make = [=](int64_t first, int64_t count, std::byte* rows) {
    std::vector<float> values(columns);
    for (int64_t row = first; row < first + count; ++row, rows += format->bytes(columns)) {
      decode_rows(codes, row % quarter, 1, values.data());
      for (float& value : values)
        value = scale * ((static_cast<int>(value) >> row / quarter * 2 & 3) - 1);
      format->encode(values.data(), nullptr, columns, rows);
    }
  };
  const auto release = [=](int64_t first, int64_t count) {
    if (first + count == 4 * quarter) codes.data->release(0, quarter);
  };
  return computed_tensor(format->type, {4 * quarter, columns}, {make, release});
}

}  // namespace myna::packed
