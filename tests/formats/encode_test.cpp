// Encoders, judged by the error of what they write.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <map>
#include <random>

#include "formats/tensor.h"

namespace myna {
namespace {

std::vector<float> normal_values(size_t count) {
  std::mt19937 random(7);
  std::normal_distribution<float> normal(0, 0.02F);
  std::vector<float> values(count);
  for (float& value : values) value = normal(random);
  return values;
}

std::vector<float> round_trip(const Format& format, const std::vector<float>& values,
                              const float* importance = nullptr) {
  std::vector<std::byte> bytes(format.bytes(std::ssize(values)));
  format.encode(values.data(), importance, std::ssize(values), bytes.data());
  return tensor_floats(tensor_from_bytes(format.type, {std::ssize(values)}, std::move(bytes)));
}

double relative_error(const std::vector<float>& values, const std::vector<float>& decoded,
                      const float* weights = nullptr) {
  double error = 0, energy = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const double weight = weights ? weights[i] : 1;
    error += weight * std::pow(values[i] - decoded[i], 2);
    energy += weight * std::pow(values[i], 2);
  }
  return std::sqrt(error / energy);
}

std::vector<const Format*> writable_float_formats() {
  std::vector<const Format*> formats;
  for (const Format* format : all_formats()) {
    if (format->encode && !holds_integers(format->type)) formats.push_back(format);
  }
  return formats;
}

/// On normally distributed values.
double error_bound(const Format& format) {
  const std::map<std::string_view, double> bounds{
      {"F64", 0},        {"F32", 0},          {"F16", 0.00025},     {"BF16", 0.002},
      {"Q8_0", 0.0057},  {"Q6_K", 0.018},     {"Q5_K", 0.036},      {"Q5_1", 0.036},
      {"Q5_0", 0.042},   {"Q4_K", 0.072},     {"Q4_1", 0.074},      {"Q4_0", 0.085},
      {"Q3_K", 0.15},    {"Q2_K", 0.28},      {"MXFP4", 0.118},     {"NVFP4", 0.1},
      {"MXFP8", 0.028},  {"F8_E4M3", 0.04},   {"IQ4_NL", 0.075},    {"IQ4_XS", 0.076},
      {"IQ3_S", 0.134},  {"IQ3_XXS", 0.183},  {"IQ2_S", 0.246},     {"IQ2_XS", 0.295},
      {"IQ2_XXS", 0.34}, {"IQ1_M", 0.43},     {"IQ1_S", 0.46},      {"IQ1_XS", 0.49},
      {"IQ1_XXS", 0.53}, {"IQ1_XXXS", 0.575}, {"TQ1_0", 0.45},      {"TQ2_0", 0.45},
      {"Q2_0", 0.445},   {"Q1_0", 0.62},      {"SCALED_FP4", 0.086}};
  return bounds.at(format.name);
}

TEST(Encode, StaysWithinTheErrorOfEachFormat) {
  const auto values = normal_values(8192);
  for (const Format* format : writable_float_formats()) {
    EXPECT_LE(relative_error(values, round_trip(*format, values)), error_bound(*format))
        << format->name;
  }
}

TEST(Encode, FavoursImportantValues) {
  const auto values = normal_values(4096);
  std::vector<float> importance(values.size(), 1);
  for (size_t i = 0; i < importance.size(); i += 8) importance[i] = 100;
  for (const char* name : {"Q8_0", "Q4_0", "Q5_1", "Q2_K", "Q3_K", "Q4_K", "Q6_K", "IQ4_XS",
                           "IQ3_S", "IQ2_XS", "IQ1_S"}) {
    const Format& format = format_of(*tensor_type_named(name));
    EXPECT_LT(
        relative_error(values, round_trip(format, values, importance.data()), importance.data()),
        0.9 * relative_error(values, round_trip(format, values), importance.data()))
        << name;
  }
}

// As in GPT-2, whose output matrix meets a few activations that are hundreds of times the others.
TEST(Encode, FindsAStoredScaleThatSuitsADominantColumn) {
  const auto values = normal_values(8192);
  std::vector<float> importance(values.size(), 1);
  for (size_t i = 0; i < importance.size(); i += 16) importance[i] = 1e6F;
  const auto decoded = round_trip(format_of(TensorType::Q6_K), values, importance.data());
  EXPECT_LT(relative_error(values, decoded, importance.data()), 0.003);
}

TEST(Encode, KeepsZerosAndConstants) {
  const std::vector<float> zeros(256, 0);
  for (const Format* format : writable_float_formats()) {
    EXPECT_EQ(round_trip(*format, zeros), zeros) << format->name;
    for (const float value : {0.75F, -3.F}) {
      const std::vector<float> constant(256, value);
      EXPECT_LT(relative_error(constant, round_trip(*format, constant, zeros.data())),
                std::max(0.04, error_bound(*format)))
          << format->name;
    }
  }
}

TEST(Encode, ConfinesANonFiniteValueToItsBlock) {
  for (const Format* format : writable_float_formats()) {
    auto values = normal_values(768);
    const auto clean = round_trip(*format, values);
    values[3] = std::numeric_limits<float>::quiet_NaN();
    values[300] = std::numeric_limits<float>::infinity();
    const auto decoded = round_trip(*format, values);
    EXPECT_TRUE(std::equal(clean.begin() + 512, clean.end(), decoded.begin() + 512))
        << format->name;
  }
}

TEST(Encode, RoundsAndSaturatesIntegers) {
  const std::vector<float> values{-1e30F, -1.6F, 2.5F, 1e30F};
  EXPECT_EQ(tensor_integers(tensor_from_floats({4}, values, TensorType::I8)),
            (std::vector<int64_t>{-128, -2, 2, 127}));
}

}  // namespace
}  // namespace myna
