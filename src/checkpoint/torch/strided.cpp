#include "checkpoint/torch/strided.h"

#include <cstring>

namespace myna::torch {
namespace {

class StridedRows final : public TensorData {
 public:
  StridedRows(SharedFile file, std::span<const std::byte> storage, int element_bytes, View view)
      : file_(std::move(file)),
        storage_(storage),
        element_bytes_(element_bytes),
        view_(std::move(view)) {}

  const std::byte* rows(int64_t first, int64_t count,
                        std::vector<std::byte>& scratch) const override {
    const int64_t length = view_.shape.back();
    scratch.resize(count * length * element_bytes_);
    std::byte* out = scratch.data();
    for (int64_t row = first; row < first + count; ++row) {
      const int64_t start = row_start(row);
      for (int64_t i = 0; i < length; ++i, out += element_bytes_) {
        std::memcpy(out, &storage_[(start + i * view_.strides.back()) * element_bytes_],
                    element_bytes_);
      }
    }
    return scratch.data();
  }

  /// Rows may interleave, so the storage is released with the last one.
  void release(int64_t first, int64_t count) const override {
    if ((first + count) * view_.shape.back() == element_count(view_.shape))
      file_->release(storage_);
  }

 private:
  int64_t row_start(int64_t row) const {
    int64_t start = view_.offset;
    for (size_t axis = view_.shape.size() - 1; axis-- > 0; row /= view_.shape[axis]) {
      start += row % view_.shape[axis] * view_.strides[axis];
    }
    return start;
  }

  SharedFile file_;
  std::span<const std::byte> storage_;
  int element_bytes_;
  View view_;
};

bool lies_within(const View& view, int64_t storage_elements) {
  int64_t last = view.offset;
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    int64_t reach = 0;
    if (view.strides[axis] < 0 ||
        __builtin_mul_overflow(view.shape[axis] - 1, view.strides[axis], &reach) ||
        __builtin_add_overflow(last, reach, &last)) {
      return false;
    }
  }
  return view.offset >= 0 && last < storage_elements;
}

bool is_contiguous(const View& view) {
  int64_t expected = 1;
  for (size_t axis = view.shape.size(); axis-- > 0; expected *= view.shape[axis]) {
    if (view.shape[axis] != 1 && view.strides[axis] != expected) return false;
  }
  return true;
}

}  // namespace

Tensor view_tensor(const SharedFile& file, std::span<const std::byte> storage,
                   const ElementType& element, const View& view) {
  require(view.strides.size() == view.shape.size(), "its strides do not match its shape");
  if (checked_tensor_bytes(element.type, view.shape) == 0) {
    return tensor_from_bytes(element.type, view.shape, {});
  }
  require(lies_within(view, std::ssize(storage) / element.bytes),
          "its shape {} and strides {} reach outside its storage of {} bytes",
          shape_text(view.shape), shape_text(view.strides), storage.size());
  const size_t row_bytes = (view.shape.empty() ? 1 : view.shape.back()) * element.bytes;
  return tensor_of_elements(
      element, view.shape,
      is_contiguous(view) ? mapped_rows(file, &storage[view.offset * element.bytes], row_bytes)
                          : std::make_shared<StridedRows>(file, storage, element.bytes, view));
}

}  // namespace myna::torch
