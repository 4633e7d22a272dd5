#include "model/tensor_views.h"

#include <algorithm>
#include <atomic>
#include <cstring>

#include "base/error.h"

namespace myna {
namespace {

constexpr int64_t max_view_elements = int64_t{1} << 48;

/// Whole rows of other tensors, in any order.
class RowSelection : public TensorData {
 public:
  struct Run {
    size_t source;
    int64_t first;
    int64_t count = 1;
  };
  using Locate = std::function<Run(int64_t row)>;

  RowSelection(std::vector<Tensor> sources, Locate locate)
      : sources_(std::move(sources)), locate_(std::move(locate)) {}

  const std::byte* rows(int64_t first, int64_t count,
                        std::vector<std::byte>& scratch) const override {
    const std::vector<Run> runs = joined(located(first, count));
    if (runs.size() == 1) return read(runs[0], scratch);
    const size_t row_bytes = sources_[0].row_bytes();
    scratch.resize(count * row_bytes);
    std::vector<std::byte> inner;
    std::byte* next = scratch.data();
    for (const Run& run : runs) next = std::copy_n(read(run, inner), run.count * row_bytes, next);
    return scratch.data();
  }

  void release(int64_t first, int64_t count) const override {
    // Memory is released by the page, so scattered rows must be brought together first.
    std::vector<Run> runs = located(first, count);
    std::sort(runs.begin(), runs.end(), [](const Run& a, const Run& b) {
      return std::pair(a.source, a.first) < std::pair(b.source, b.first);
    });
    for (const Run& run : joined(runs)) sources_[run.source].data->release(run.first, run.count);
  }

 private:
  const std::byte* read(const Run& run, std::vector<std::byte>& scratch) const {
    return sources_[run.source].data->rows(run.first, run.count, scratch);
  }

  std::vector<Run> located(int64_t first, int64_t count) const {
    std::vector<Run> runs(count);
    for (int64_t i = 0; i < count; ++i) runs[i] = locate_(first + i);
    return runs;
  }

  static std::vector<Run> joined(const std::vector<Run>& pieces) {
    std::vector<Run> runs;
    for (const Run& piece : pieces) {
      if (!runs.empty() && runs.back().source == piece.source &&
          runs.back().first + runs.back().count == piece.first) {
        runs.back().count += piece.count;
      } else {
        runs.push_back(piece);
      }
    }
    return runs;
  }

  std::vector<Tensor> sources_;
  Locate locate_;
};

/// The same bytes, cut into rows of another length.
class RecutRows : public TensorData {
 public:
  RecutRows(Tensor source, int64_t row_bytes)
      : source_(std::move(source)), old_bytes_(source_.row_bytes()), new_bytes_(row_bytes) {}

  const std::byte* rows(int64_t first, int64_t count,
                        std::vector<std::byte>& scratch) const override {
    const int64_t begin = first * new_bytes_ / old_bytes_;
    const int64_t end = ((first + count) * new_bytes_ + old_bytes_ - 1) / old_bytes_;
    return source_.data->rows(begin, end - begin, scratch) + first * new_bytes_ % old_bytes_;
  }

  void release(int64_t first, int64_t count) const override {
    const int64_t begin = first * new_bytes_ / old_bytes_;
    const int64_t end = (first + count) * new_bytes_ / old_bytes_;
    if (end > begin) source_.data->release(begin, end - begin);
  }

 private:
  Tensor source_;
  int64_t old_bytes_, new_bytes_;
};

/// Each row is made from the same row of every source.
class RowTransform : public TensorData {
 public:
  using Transform = std::function<void(size_t source, const std::byte* from, std::byte* to)>;

  RowTransform(std::vector<Tensor> sources, size_t row_bytes, Transform transform)
      : sources_(std::move(sources)), row_bytes_(row_bytes), transform_(std::move(transform)) {}

  const std::byte* rows(int64_t first, int64_t count,
                        std::vector<std::byte>& scratch) const override {
    scratch.resize(count * row_bytes_);
    std::vector<std::byte> inner;
    for (size_t source = 0; source < sources_.size(); ++source) {
      const std::byte* from = sources_[source].data->rows(first, count, inner);
      const size_t stride = sources_[source].row_bytes();
      for (int64_t row = 0; row < count; ++row) {
        transform_(source, from + row * stride, scratch.data() + row * row_bytes_);
      }
    }
    return scratch.data();
  }

  void release(int64_t first, int64_t count) const override {
    for (const Tensor& source : sources_) source.data->release(first, count);
  }

 private:
  std::vector<Tensor> sources_;
  size_t row_bytes_;
  Transform transform_;
};

/// The last two axes exchanged.
class ColumnsAsRows : public TensorData {
 public:
  explicit ColumnsAsRows(Tensor source)
      : source_(std::move(source)),
        height_(source_.shape.end()[-2]),
        width_(source_.row_length()) {}

  const std::byte* rows(int64_t first, int64_t count,
                        std::vector<std::byte>& scratch) const override {
    const size_t size = format_of(source_.type).block_bytes;
    scratch.resize(count * height_ * size);
    std::vector<std::byte> inner;
    for (int64_t done = 0; done < count;) {
      const int64_t matrix = (first + done) / width_, column = (first + done) % width_;
      const int64_t columns = std::min(count - done, width_ - column);
      for (int64_t top = 0; top < height_; top += band_rows) {
        const int64_t band = std::min(band_rows, height_ - top);
        const std::byte* from = source_.data->rows(matrix * height_ + top, band, inner);
        for (int64_t i = 0; i < columns; ++i) {
          copy_column(from + (column + i) * size, band, size,
                      scratch.data() + ((done + i) * height_ + top) * size);
        }
      }
      done += columns;
    }
    return scratch.data();
  }

  /// Every row reads the whole source, which is therefore released with the last of them.
  void release(int64_t /*first*/, int64_t count) const override {
    const int64_t total = element_count(source_.shape) / height_;
    const int64_t before = released_.fetch_add(count);
    if ((before + count) / total > before / total) source_.data->release(0, source_.row_count());
  }

 private:
  static constexpr int64_t band_rows = 64;

  void copy_column(const std::byte* from, int64_t count, size_t size, std::byte* to) const {
    for (int64_t i = 0; i < count; ++i, from += width_ * size, to += size) {
      // A constant size makes the copy one instruction.
      switch (size) {
        case 2: std::memcpy(to, from, 2); break;
        case 4: std::memcpy(to, from, 4); break;
        default: std::memcpy(to, from, size);
      }
    }
  }

  Tensor source_;
  int64_t height_, width_;
  mutable std::atomic<int64_t> released_ = 0;
};

int tensor_axis(const Tensor& tensor, int axis) {
  const auto rank = static_cast<int>(tensor.shape.size());
  require(axis >= -rank && axis < rank, "a tensor of shape {} has no axis {}",
          shape_text(tensor.shape), axis);
  return axis < 0 ? axis + rank : axis;
}

bool is_last_axis(const Tensor& tensor, int axis) {
  return axis + 1 == static_cast<int>(tensor.shape.size());
}

/// The rows in one step along an axis other than the last.
int64_t row_stride(const Shape& shape, int axis) {
  return element_count(Shape(shape.begin() + axis + 1, shape.end() - 1));
}

void require_whole_blocks(const Tensor& tensor, bool whole) {
  require(whole, "this would cut through the blocks of a {} tensor", format_of(tensor.type).name);
}

Tensor sliced_columns(const Tensor& source, Shape shape, int64_t first, int64_t step) {
  const Format& format = format_of(source.type);
  const int64_t count = shape.back();
  require_whole_blocks(source,
                       format.block_values == 1 || (step == 1 && first % format.block_values == 0 &&
                                                    count % format.block_values == 0));
  const size_t piece = format.bytes(step == 1 ? count : 1), bytes = format.bytes(count);
  const auto copy = [=, offset = format.bytes(first)](size_t, const std::byte* from,
                                                      std::byte* to) {
    for (size_t done = 0; done < bytes; done += piece) {
      std::memcpy(to + done, from + offset + done * step, piece);
    }
  };
  return {source.type, std::move(shape),
          std::make_shared<RowTransform>(std::vector{source}, bytes, copy)};
}

Tensor concatenated_columns(std::vector<Tensor> parts, Shape shape) {
  std::vector<size_t> starts = {0};
  for (const Tensor& part : parts) starts.push_back(starts.back() + part.row_bytes());
  const auto copy = [starts](size_t part, const std::byte* from, std::byte* to) {
    std::memcpy(to + starts[part], from, starts[part + 1] - starts[part]);
  };
  const TensorType type = parts[0].type;
  return {type, std::move(shape),
          std::make_shared<RowTransform>(std::move(parts), starts.back(), copy)};
}

}  // namespace

Tensor reshaped(const Tensor& source, Shape shape) {
  const Shape asked = shape;
  int64_t rest = element_count(source.shape);
  const auto open = std::find(shape.begin(), shape.end(), -1);
  bool fits = rest > 0;
  for (auto length = shape.begin(); fits && length != shape.end(); ++length) {
    if (length == open) continue;
    fits = *length > 0 && rest % *length == 0;
    if (fits) rest /= *length;
  }
  require(fits && (rest == 1 || open != shape.end()), "cannot reshape {} to {}",
          shape_text(source.shape), shape_text(asked));
  if (open != shape.end()) *open = rest;

  Tensor view{source.type, std::move(shape), source.data};
  if (view.row_length() != source.row_length()) {
    require_whole_blocks(source, view.row_length() % format_of(source.type).block_values == 0);
    view.data = std::make_shared<RecutRows>(source, view.row_bytes());
  }
  return view;
}

Tensor sliced(const Tensor& source, int axis, int64_t first, int64_t count, int64_t step) {
  axis = tensor_axis(source, axis);
  const int64_t length = source.shape[axis];
  require(first >= 0 && first < length && count > 0 && step > 0 &&
              count - 1 <= (length - 1 - first) / step,
          "cannot take {} from position {} of axis {} of {}", count, first, axis,
          shape_text(source.shape));
  Shape shape = source.shape;
  shape[axis] = count;
  if (is_last_axis(source, axis)) return sliced_columns(source, std::move(shape), first, step);

  const auto locate = [=, stride = row_stride(shape, axis)](int64_t row) {
    const int64_t outer = row / stride / count, index = row / stride % count;
    return RowSelection::Run{0, (outer * length + first + index * step) * stride + row % stride};
  };
  return {source.type, shape, std::make_shared<RowSelection>(std::vector{source}, locate)};
}

Tensor transposed(const Tensor& source, int axis, int other_axis) {
  const int low = std::min(tensor_axis(source, axis), tensor_axis(source, other_axis));
  const int high = std::max(tensor_axis(source, axis), tensor_axis(source, other_axis));
  if (low == high) return source;
  Shape shape = source.shape;
  std::swap(shape[low], shape[high]);

  if (is_last_axis(source, high)) {
    if (low + 1 < high) return transposed(transposed(transposed(source, low, -2), -2, -1), low, -2);
    require_whole_blocks(source, format_of(source.type).block_values == 1);
    return {source.type, shape, std::make_shared<ColumnsAsRows>(source)};
  }
  Shape strides;
  for (size_t i = 0; i + 1 < shape.size(); ++i) strides.push_back(row_stride(source.shape, i));
  std::swap(strides[low], strides[high]);
  const auto locate = [shape, strides](int64_t row) {
    int64_t found = 0;
    for (size_t i = strides.size(); i-- > 0; row /= shape[i]) found += row % shape[i] * strides[i];
    return RowSelection::Run{0, found};
  };
  return {source.type, shape, std::make_shared<RowSelection>(std::vector{source}, locate)};
}

Tensor concatenated(std::vector<Tensor> parts, int axis) {
  require(!parts.empty(), "there is nothing to concatenate");
  axis = tensor_axis(parts[0], axis);
  Shape shape = parts[0].shape;
  std::vector<int64_t> starts = {0};
  int64_t elements = 0;
  bool mixed = false;
  for (const Tensor& part : parts) {
    if (part.shape.size() == shape.size()) shape[axis] = part.shape[axis];
    require(part.shape == shape, "cannot concatenate {} and {} along axis {}",
            shape_text(parts[0].shape), shape_text(part.shape), axis);
    elements += element_count(shape);
    require(elements <= max_view_elements, "the concatenation is too large");
    starts.push_back(starts.back() + shape[axis]);
    mixed |= part.type != parts[0].type;
  }
  shape[axis] = starts.back();
  if (mixed) {
    for (Tensor& part : parts) part = mapped(part, [](float value) { return value; });
  }
  if (is_last_axis(parts[0], axis)) return concatenated_columns(std::move(parts), std::move(shape));

  const auto locate = [starts, stride = row_stride(shape, axis)](int64_t row) {
    const int64_t outer = row / stride / starts.back(), index = row / stride % starts.back();
    const size_t part = std::upper_bound(starts.begin(), starts.end(), index) - starts.begin() - 1;
    const int64_t length = starts[part + 1] - starts[part];
    return RowSelection::Run{part, (outer * length + index - starts[part]) * stride + row % stride};
  };
  const TensorType type = parts[0].type;
  return {type, shape, std::make_shared<RowSelection>(std::move(parts), locate)};
}

Tensor reinterpreted(const Tensor& source, TensorType type) {
  const Format& format = format_of(type);
  require(source.type == TensorType::I8 && !source.shape.empty() &&
              source.row_length() % format.block_bytes == 0,
          "rows of {} {} values are not the bytes of whole {} blocks", source.row_length(),
          format_of(source.type).name, format.name);
  Shape shape = source.shape;
  shape.back() = shape.back() / format.block_bytes * format.block_values;
  return {type, std::move(shape), source.data};
}

Tensor mapped(const Tensor& source, std::function<float(float)> function) {
  const int64_t length = source.row_length();
  const auto compute = [length, decode = format_of(source.type).decode, each = std::move(function)](
                           size_t, const std::byte* from, std::byte* to) {
    auto* values = reinterpret_cast<float*>(to);
    decode(from, length, values);
    std::transform(values, values + length, values, each);
  };
  return {TensorType::F32, source.shape,
          std::make_shared<RowTransform>(std::vector{source}, length * sizeof(float), compute)};
}

}  // namespace myna
