// The packing and the kernels of CPU matrices, at the edges that random weights do not reach.
#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <random>

#include "backends/cpu/instruction_set.h"
#include "backends/cpu/strip_packer.h"
#include "formats/grid/grid.h"

namespace myna::cpu {
namespace {

constexpr int test_columns = 512;
using Row = std::vector<float>;

template <class Value>
Row row_of(Value&& value) {
  Row row(test_columns);
  for (int i = 0; i < test_columns; ++i) row[i] = value(i);
  return row;
}

std::vector<std::byte> encoded(const Format& format, const Row& row) {
  std::vector<std::byte> bytes(format.bytes(test_columns));
  format.encode(row.data(), nullptr, test_columns, bytes.data());
  return bytes;
}

/// The product of one encoded row with `x`, as the last of `inputs` copies of it.
float row_product(std::string_view set, TensorType type, const std::vector<std::byte>& weights,
                  const Row& x, int inputs) {
  static const auto scratch = std::make_unique<Scratch>();
  const Kernels kernels = load_kernels(set);
  const StripPacker packer(kernels, type, test_columns);
  const MatrixLayout& layout = packer.layout();
  std::vector<std::byte> strip(layout.strip_bytes);
  packer.pack(weights.data(), 1, strip.data(), *scratch);
  Row taken = x;
  if (layout.input_form != InputForm::Floats)
    kernels.quantize(x.data(), test_columns, layout.input_form, taken.data());
  const std::vector<const void*> rows(inputs, taken.data());
  Row sums(inputs * panel_rows_limit);
  kernels.find_matrix_kernel(layout)({&layout, strip.data(), 1, rows.data(), inputs, sums.data(),
                                      panel_rows_limit, scratch->panel});
  return sums[(inputs - 1) * panel_rows_limit];
}

void expect_right_products(const Format& format, const std::vector<std::byte>& weights) {
  Row values(test_columns);
  format.decode(weights.data(), test_columns, values.data());
  for (const Row& x : {Row(test_columns, 3), Row(test_columns, -3),
                       row_of([](int i) { return i % 2 == 0 ? 1.F : -1.F; }),
                       row_of([](int i) { return i % 8 == 0 ? 1.F : 0.F; })}) {
    double expected = 0, magnitude = 0;
    for (int i = 0; i < test_columns; ++i) {
      expected += values[i] * x[i];
      magnitude += std::abs(values[i] * x[i]);
    }
    for (const std::string_view set : instruction_sets()) {
      const float alone = row_product(set, format.type, weights, x, 1);
      EXPECT_NEAR(alone, expected, 0.02 * magnitude) << format.name << " on " << set;
      for (const int inputs : {5, 8, 43}) {
        EXPECT_EQ(row_product(set, format.type, weights, x, inputs), alone)
            << format.name << " on " << set << ", " << inputs << " inputs";
      }
    }
  }
}

// Equal values take the extreme codes and scales, or an offset beside a scale of zero.
TEST(CpuMatrix, ExtremeCodesDoNotOverflow) {
  for (const Format* format : all_formats()) {
    if (!format->integers || !format->encode || formats::grid_form(format->type)) continue;
    for (const Row& row : {Row(test_columns, 1), Row(test_columns, -1),
                           row_of([](int i) { return i % 2 == 0 ? 1.F : -1.F; })}) {
      expect_right_products(*format, encoded(*format, row));
    }
  }
}

TEST(CpuMatrix, ReadsTheCodeThatWritersOfQ8AvoidAsMinus128) {
  const Format& format = format_of(TensorType::Q8_0);
  std::vector<std::byte> weights = encoded(format, Row(test_columns, 1));
  for (size_t i = 0; i < weights.size(); ++i) {
    if (i % format.block_bytes >= 2) weights[i] = std::byte{0x80};
  }
  expect_right_products(format, weights);
}

TEST(CpuMatrix, EveryStripIsReadOnceWithEitherNumberOfStreams) {
  constexpr int strips = 7;
  const auto scratch = std::make_unique<Scratch>();
  const Format& format = format_of(TensorType::Q8_0);
  for (const int streams : {1, most_streams}) {
    Kernels kernels = load_kernels("");
    kernels.streams = streams;
    const StripPacker packer(kernels, format.type, test_columns);
    const MatrixLayout& layout = packer.layout();
    std::vector<std::byte> matrix(strips * layout.strip_bytes);
    for (int i = 0; i < strips; ++i) {
      packer.pack(encoded(format, Row(test_columns, static_cast<float>(i + 1))).data(), 1,
                  &matrix[i * layout.strip_bytes], *scratch);
    }
    Row x(test_columns), sums(2 * panel_rows_limit);
    kernels.quantize(Row(test_columns, 1).data(), test_columns, layout.input_form, x.data());
    const void* input = x.data();
    kernels.find_matrix_kernel(layout)({&layout, matrix.data(), strips, &input, 1, sums.data(),
                                        2 * panel_rows_limit, scratch->panel});
    for (int i = 0; i < strips; ++i)
      EXPECT_NEAR(sums[i * strip_rows] / test_columns, i + 1, 0.1) << streams << " streams";
  }
}

TEST(CpuMatrix, NanReachesTheResult) {
  const Row ones(test_columns, 1);
  const Row one_nan = row_of([](int i) { return i == 77 ? NAN : 1.F; });
  for (const std::string_view set : instruction_sets()) {
    for (const TensorType type : {TensorType::Q8_0, TensorType::Q4_K, TensorType::Q6_K})
      EXPECT_TRUE(std::isnan(row_product(set, type, encoded(format_of(type), ones), one_nan, 1)));
    for (const TensorType type : {TensorType::F8_E4M3, TensorType::MXFP8}) {
      std::vector<std::byte> weights = encoded(format_of(type), ones);
      EXPECT_EQ(row_product(set, type, weights, ones, 1), test_columns);
      weights[77] = std::byte{0xff};
      EXPECT_TRUE(std::isnan(row_product(set, type, weights, ones, 1)));
    }
  }
}

// With weights of 1 and -1, the error of a product is that of the activations alone.
TEST(CpuMatrix, EveryFormOfActivationsIsAsExactAsOneScaleForEachRun) {
  const Format& format = format_of(TensorType::Q8_0);
  for (const std::string_view set : instruction_sets()) {
    std::mt19937 random(1);
    std::normal_distribution<float> normal;
    double error = 0, plain_error = 0;
    for (int trial = 0; trial < 300; ++trial) {
      const Row signs = row_of([&](int) { return random() % 2 == 0 ? 127.F : -127.F; });
      // A product of two has the heavy tails of a gated activation.
      const Row x = row_of([&](int) { return normal(random) * normal(random); });
      Row rounded(test_columns);
      format.decode(encoded(format, x).data(), test_columns, rounded.data());
      double expected = 0;
      for (int i = 0; i < test_columns; ++i) {
        expected += double{signs[i]} * x[i];
        plain_error += std::pow(signs[i] * (rounded[i] - x[i]), 2);
      }
      error += std::pow(row_product(set, format.type, encoded(format, signs), x, 1) - expected, 2);
    }
    // Three standard errors of this estimate.
    EXPECT_LT(error, 1.25 * plain_error) << set;
  }
}

TEST(CpuMatrix, PackedWeightsAreHardlyLargerThanInTheFile) {
  const Kernels kernels = load_kernels("");
  if (kernels.name == std::string_view("baseline")) GTEST_SKIP() << "it widens the rarer types";
  const std::map<TensorType, double> exceptions{
      {TensorType::TQ1_0, 1.23}, {TensorType::NVFP4, 1.12}, {TensorType::Q8_K, 3.51}};
  for (const Format* format : all_formats()) {
    if (holds_integers(format->type)) continue;
    const double ratio =
        static_cast<double>(StripPacker(kernels, format->type, 1024).layout().strip_bytes) /
        static_cast<double>(strip_rows * format->bytes(1024));
    EXPECT_LE(ratio, exceptions.contains(format->type) ? exceptions.at(format->type) : 1.07)
        << format->name;
  }
}

}  // namespace
}  // namespace myna::cpu
