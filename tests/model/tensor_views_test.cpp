#include "model/tensor_views.h"

#include <numeric>
#include <set>

#include "support/errors.h"

namespace myna {
namespace {

using ::testing::ElementsAre;

Tensor counting(const Shape& shape, TensorType type = TensorType::F32) {
  std::vector<float> values(element_count(shape));
  std::iota(values.begin(), values.end(), 0);
  return tensor_from_floats(shape, values, type);
}

/// Reads the tensor in pieces of every size, which must all agree.
std::vector<float> read_every_way(const Tensor& tensor) {
  std::vector<float> whole = tensor_floats(tensor);
  for (int64_t piece = 1; piece < tensor.row_count(); ++piece) {
    std::vector<float> values(whole.size());
    for (int64_t row = 0; row < tensor.row_count(); row += piece) {
      decode_rows(tensor, row, std::min(piece, tensor.row_count() - row),
                  &values[row * tensor.row_length()]);
    }
    EXPECT_EQ(values, whole) << "in pieces of " << piece;
  }
  return whole;
}

struct WatchedRows : TensorData {
  Tensor source;
  mutable int64_t rows_read = 0;
  mutable std::set<int64_t> released;

  const std::byte* rows(int64_t first, int64_t count,
                        std::vector<std::byte>& scratch) const override {
    rows_read += count;
    return source.data->rows(first, count, scratch);
  }
  void release(int64_t first, int64_t count) const override {
    for (int64_t row = first; row < first + count; ++row) released.insert(row);
  }
};

TEST(TensorViews, TransposeAnyTwoAxes) {
  const Shape shape = {2, 3, 70, 2}, strides = {420, 140, 2, 1};
  for (int low = 0; low < 4; ++low) {
    for (int high = low + 1; high < 4; ++high) {
      const Tensor view = transposed(counting(shape, TensorType::F16), low, high);
      EXPECT_EQ(view.type, TensorType::F16);
      Shape steps = strides;
      std::swap(steps[low], steps[high]);
      const std::vector<float> values = tensor_floats(view);
      for (int64_t flat = 0; flat < std::ssize(values); ++flat) {
        int64_t expected = 0, rest = flat;
        for (int axis = 3; axis >= 0; rest /= view.shape[axis--]) {
          expected += rest % view.shape[axis] * steps[axis];
        }
        ASSERT_EQ(values[flat], expected) << low << " and " << high;
      }
    }
  }
  EXPECT_THAT(read_every_way(transposed(counting({2, 2, 3}), -1, -2)),
              ElementsAre(0, 3, 1, 4, 2, 5, 6, 9, 7, 10, 8, 11));
}

TEST(TensorViews, SliceWithSteps) {
  EXPECT_THAT(read_every_way(sliced(counting({2, 4, 1}), 1, 1, 2, 2)), ElementsAre(1, 3, 5, 7));
  EXPECT_THAT(read_every_way(sliced(counting({2, 5}), -1, 0, 3, 2)), ElementsAre(0, 2, 4, 5, 7, 9));
  EXPECT_THAT(read_every_way(sliced(counting({2, 5}), 1, 3, 2)), ElementsAre(3, 4, 8, 9));
  EXPECT_ERROR(sliced(counting({2, 5}), 1, 3, 3), "cannot take 3 from position 3");
  EXPECT_ERROR(sliced(counting({2, 5}), 2, 0, 1), "has no axis 2");
}

TEST(TensorViews, ConcatenateAlongAnyAxis) {
  const Tensor wide = counting({2, 2, 1}), narrow = counting({2, 1, 1}, TensorType::BF16);
  EXPECT_THAT(read_every_way(concatenated({wide, narrow}, 1)), ElementsAre(0, 1, 0, 2, 3, 1));
  EXPECT_THAT(read_every_way(concatenated({counting({2, 1}), counting({2, 2})}, -1)),
              ElementsAre(0, 0, 1, 1, 2, 3));
  EXPECT_EQ(concatenated({narrow, narrow}, 0).type, TensorType::BF16);
  EXPECT_ERROR(concatenated({wide, narrow}, 0), "cannot concatenate [2, 2, 1] and [2, 1, 1]");
}

TEST(TensorViews, ReshapeAcrossRows) {
  EXPECT_THAT(read_every_way(reshaped(transposed(counting({3, 2}), 0, 1), {-1, 2})),
              ElementsAre(0, 2, 4, 1, 3, 5));
  EXPECT_ERROR(reshaped(counting({3, 2}), {4, -1}), "cannot reshape [3, 2] to [4, -1]");
  EXPECT_ERROR(reshaped(counting({3, 2}), {-1, -1}), "cannot reshape");
}

TEST(TensorViews, KeepQuantizedBlocksWhole) {
  const Tensor matrix = counting({2, 64}, TensorType::Q8_0);
  const std::vector<float> all = tensor_floats(matrix);
  const Tensor block = sliced(sliced(matrix, 0, 1, 1), 1, 32, 32);
  EXPECT_EQ(block.type, TensorType::Q8_0);
  EXPECT_EQ(tensor_floats(block), std::vector(all.begin() + 96, all.end()));
  EXPECT_ERROR(sliced(matrix, 1, 16, 32), "cut through the blocks of a Q8_0 tensor");
  EXPECT_ERROR(transposed(matrix, 0, 1), "cut through the blocks");
  EXPECT_ERROR(reshaped(matrix, {8, 16}), "cut through the blocks");
}

TEST(TensorViews, ReadAndReleaseOnlyTheRowsAskedFor) {
  const auto watched = std::make_shared<WatchedRows>();
  watched->source = counting({8, 4});
  const Tensor matrix{TensorType::F32, {8, 4}, watched};
  const Tensor view = mapped(reshaped(transposed(reshaped(matrix, {2, 4, 4}), 0, 1), {8, 4}),
                             [](float value) { return value + 1; });
  std::vector<float> values(8);
  decode_rows(view, 2, 2, values.data());
  view.data->release(2, 2);
  EXPECT_THAT(values, ElementsAre(5, 6, 7, 8, 21, 22, 23, 24));
  EXPECT_EQ(watched->rows_read, 2);
  EXPECT_THAT(watched->released, ElementsAre(1, 5));

  const Tensor turned = transposed(matrix, 0, 1);
  turned.data->release(0, 3);
  EXPECT_EQ(watched->released.size(), 2);
  turned.data->release(3, 1);
  EXPECT_EQ(watched->released.size(), 8);
}

}  // namespace
}  // namespace myna
