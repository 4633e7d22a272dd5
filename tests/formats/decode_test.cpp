// Every format against published blocks, and its IntegerForm against its decoder.
#include <nlohmann/json.hpp>

#include <cmath>
#include <random>

#include "base/file.h"
#include "base/json.h"
#include "formats/half.h"
#include "formats/tensor.h"
#include "support/errors.h"
#include "support/files.h"

namespace myna {
namespace {

std::vector<std::byte> bytes_from_hex(const std::string& hex) {
  std::vector<std::byte> bytes;
  for (size_t i = 0; i < hex.size(); i += 2) {
    bytes.push_back(static_cast<std::byte>(std::stoi(hex.substr(i, 2), nullptr, 16)));
  }
  return bytes;
}

/// Evaluates the formula of tensor_type.h, and checks the ranges that it promises.
std::vector<float> values_by_integer_form(const IntegerForm& form, const std::byte* blocks,
                                          int count) {
  std::vector<uint8_t> codes(count);
  std::vector<uint16_t> scales(count / form.scale_values), offset_scales(scales);
  std::vector<int8_t> group_scales(count / form.group_values, 1), group_offsets(group_scales);
  form.unpack(blocks, count,
              {codes.data(), scales.data(), offset_scales.data(), group_scales.data(),
               group_offsets.data()});
  std::vector<float> values;
  for (int i = 0; i < count; ++i) {
    const int group = i / form.group_values, index = i / form.scale_values;
    EXPECT_LT(codes[i], 1 << form.code_bits);
    if (form.group_scale_bits % 8 != 0) {
      EXPECT_EQ((group_scales[group] | group_offsets[group]) >> form.group_scale_bits, 0);
    }
    const float scale = form.bf16_scales ? from_bf16(scales[index]) : from_f16(scales[index]);
    const int level = form.codebook ? form.codebook[codes[i]] : codes[i] - form.zero_point;
    const float offset =
        form.has_offsets ? from_f16(offset_scales[index]) * group_offsets[group] : 0;
    values.push_back(form.factor * scale * group_scales[group] * level - offset);
  }
  return values;
}

TEST(Decode, MatchesPublishedBlocks) {
  SKIP_WITHOUT_SHARED("spec/block-vectors.json");
  const Json vectors = parse_json(read_file(testing::shared_path("spec/block-vectors.json")), "");
  for (const Json& entry : vectors["types"]) {
    SCOPED_TRACE(entry["name"].get<std::string>());
    const auto type = tensor_type_with_id(entry["id"]);
    ASSERT_TRUE(type);
    const Format& format = format_of(*type);
    EXPECT_EQ(format.name, entry["name"].get<std::string>());
    EXPECT_EQ(format.block_values, entry["block_values"].get<int>());
    EXPECT_EQ(format.block_bytes, entry["block_bytes"].get<int>());
    for (const Json& sample : entry["cases"]) {
      const auto expected = sample["values"].get<std::vector<float>>();
      const Tensor tensor =
          tensor_from_bytes(*type, {std::ssize(expected)}, bytes_from_hex(sample["hex"]));
      EXPECT_EQ(tensor_floats(tensor), expected);
      if (holds_integers(*type)) {
        EXPECT_EQ(tensor_integers(tensor), sample["values"].get<std::vector<int64_t>>());
      }
    }
  }
}

TEST(Decode, AgreesWithIntegerFormOnRandomUnalignedBlocks) {
  std::mt19937 random(1);
  constexpr int count = 1024;
  for (const Format* format : all_formats()) {
    if (!format->integers) continue;
    SCOPED_TRACE(format->name);
    std::vector<std::byte> bytes(1 + format->bytes(count));
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
    std::vector<float> decoded(count);
    format->decode(&bytes[1], count, decoded.data());
    EXPECT_THAT(values_by_integer_form(*format->integers, &bytes[1], count),
                ::testing::Pointwise(::testing::NanSensitiveFloatNear(0), decoded));
  }
}

TEST(TensorType, IsFoundByNameOrId) {
  EXPECT_EQ(tensor_type_named("q4_k"), TensorType::Q4_K);
  EXPECT_EQ(tensor_type_named("Q4"), std::nullopt);
  for (const uint32_t unused : {4U, 5U, 31U, 38U, 44U, 67U, 128U, ~0U}) {
    EXPECT_EQ(tensor_type_with_id(unused), std::nullopt);
  }
}

TEST(Tensor, RefusesDataOfTheWrongSize) {
  const std::vector<float> values(48);
  EXPECT_ERROR(tensor_from_floats({2, 32}, values), "holds 64 values, not 48");
  EXPECT_ERROR(tensor_from_floats({48}, values, TensorType::Q4_0), "not whole Q4_0 blocks");
  EXPECT_ERROR(tensor_from_bytes(TensorType::F16, {2}, {}), "takes 4 bytes, not 0");
  EXPECT_ERROR(tensor_integers(tensor_from_floats({48}, values)), "does not hold integers");
}

}  // namespace
}  // namespace myna
