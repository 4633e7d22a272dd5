// Reading and writing GGUF files: whole, split and faulty.
#include <sstream>

#include "base/file.h"
#include "checkpoint/file_builders.h"
#include "checkpoint/gguf/writer.h"
#include "formats/computed.h"

namespace myna::testing {
namespace {

using Gguf = CheckpointFiles;

std::string small_gguf() {
  return GgufBuilder()
      .key("name", 8, GgufBuilder::text("tiny"))
      .key("words", 9, raw(8U, uint64_t{2}) + GgufBuilder::text("a") + GgufBuilder::text("bc"))
      .key("sizes", 9, raw(5U, uint64_t{2}, -1, 7))
      .tensor("matrix", 8, {32, 2}, 0)
      .tensor("vector", 0, {8}, 96)
      .bytes(128);
}

Checkpoint random_checkpoint(std::mt19937& random) {
  Checkpoint made;
  for (uint32_t type = 0; type <= 12; ++type) {
    const auto kind = static_cast<MetadataType>(type);
    const auto add = [&](auto value) {
      made.metadata.entries["one." + std::to_string(type)] = {kind, value};
      made.metadata.entries["many." + std::to_string(type)] = {kind,
                                                               std::vector(random() % 4, value)};
    };
    if (kind == MetadataType::String) add(random_bytes(random, random() % 40));
    if (kind == MetadataType::F32 || kind == MetadataType::F64) add(random() % 1000 / -8.0);
    if (type < 6 || type == 10 || type == 11)
      add(static_cast<int64_t>(random() % 100) * (type % 2 ? -1 : 1));
    if (kind == MetadataType::Bool) add(static_cast<int64_t>(random() % 2));
  }
  for (int i = 0; i < 9; ++i) {
    const Format* format = all_formats()[random() % all_formats().size()];
    if (format->type == TensorType::SCALED_FP4) continue;
    Shape shape(random() % 4, 1 + random() % 3);
    shape.push_back(format->block_values * (1 + random() % 3));
    const std::string bytes = random_bytes(random, format->bytes(element_count(shape)));
    const auto data = std::as_bytes(std::span(bytes));
    made.tensors[fmt::format("blk.{}.t{}", random() % 12, i)] =
        tensor_from_bytes(format->type, shape, {data.begin(), data.end()});
  }
  return made;
}

void expect_same_checkpoint(const Checkpoint& read, const Checkpoint& written) {
  for (const auto& [key, entry] : written.metadata.entries) {
    EXPECT_TRUE(read.metadata.entries.at(key).type == entry.type &&
                read.metadata.entries.at(key).value == entry.value)
        << key;
  }
  ASSERT_EQ(read.tensors.size(), written.tensors.size());
  for (const auto& [name, tensor] : written.tensors) {
    const Tensor& other = read.tensors.at(name);
    EXPECT_TRUE(other.type == tensor.type && other.shape == tensor.shape &&
                stored_bytes(other) == stored_bytes(tensor))
        << name;
  }
}

TEST_F(Gguf, ReadsKeysAndTensors) {
  const Checkpoint file = open("m.gguf", small_gguf());
  EXPECT_EQ(*file.metadata.text("name"), "tiny");
  EXPECT_EQ(*file.metadata.texts("words"), (std::vector<std::string>{"a", "bc"}));
  EXPECT_EQ(*file.metadata.integers("sizes"), (std::vector<int64_t>{-1, 7}));
  EXPECT_EQ(file.tensors.at("matrix").shape, (Shape{2, 32}));
  EXPECT_ERROR(file.metadata.integer("name"), "name must hold an integer");
}

TEST_F(Gguf, WhatIsWrittenIsReadBack) {
  for (int seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const Checkpoint made = random_checkpoint(random);
    const gguf::WriteOptions options{.max_part_tensors = seed % 3 == 1 ? 4 : 0,
                                     .max_part_bytes = seed % 3 == 2 ? 900U : 0U,
                                     .threads = 1 + seed % 4};
    const auto path = gguf::write(folder.path() / fmt::format("{}.gguf", seed), made.metadata,
                                  made.tensors, options);
    expect_same_checkpoint(open_checkpoint(path), made);
    if (seed % 3 == 0) {
      EXPECT_EQ(std::filesystem::file_size(path), gguf::file_bytes(made.metadata, made.tensors));
    }
  }
}

TEST_F(Gguf, RefusesEveryCut) { expect_every_cut_refused("m.gguf", small_gguf()); }

TEST_F(Gguf, ContainsDamage) { expect_damage_contained("m.gguf", small_gguf()); }

TEST_F(Gguf, NamesEachFault) {
  using B = GgufBuilder;
  const std::vector<std::pair<std::string, std::string>> faults{
      {"GGML" + small_gguf().substr(4), "not a GGUF file"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
      {"<!DOCTYPE html>", "web page"},
      {B{.version = 1}.bytes(), "version 1"},
      {B{.version = 4}.bytes(), "version 4"},
      {B{.version = 3 << 24}.bytes(), "big-endian"},
      {"GGUF" + raw(3, uint64_t{1} << 60, uint64_t{0}), "truncated or damaged"},
      {B().key("a", 9, raw(0, uint64_t{1} << 40)).bytes(), "truncated or damaged"},
      {B().key("", 0, "x").bytes(), "is empty"},
      {B().key("a", 0, "x").key("a", 0, "y").bytes(), "key a is repeated"},
      {B().key("a", 13, "x").bytes(), "unknown value type 13"},
      {B().key("general.alignment", 4, raw(48)).bytes(), "power of two"},
      {B().key("general.alignment", 4, raw(0)).bytes(), "power of two"},
      {B().key("general.alignment", 5, raw(32)).bytes(), "of type u32"},
      {B().tensor("t", 0, {8}, 0).tensor("t", 0, {8}, 32).bytes(64), "name t is repeated"},
      {B().tensor("t", 0, {1, 1, 1, 1, 1}, 0).bytes(32), "5 dimensions"},
      {B().tensor("t", 0, {int64_t{1} << 40, int64_t{1} << 40}, 0).bytes(32), "no valid size"},
      {B().tensor("t", 43, {int64_t{1} << 40, int64_t{1} << 40}, 0).bytes(32), "no valid size"},
      {B().tensor("t", 0, {-1}, 0).bytes(32), "no valid size"},
      {B().tensor("t", 4, {32}, 0).bytes(32), "type id 4 is unknown or retired"},
      {B().tensor("t", 128, {32}, 0).bytes(32), "type id 128 is unknown"},
      {B().tensor("t", 2, {48}, 0).bytes(32), "not whole Q4_0 blocks"},
      {B().tensor("t", 0, {1}, 4).bytes(32), "not aligned"},
      {B().tensor("t", 0, {16}, 0).tensor("u", 0, {8}, 32).bytes(64), "overlap"},
      {B().tensor("t", 0, {8}, 0).tensor("u", 0, {8}, 0).bytes(32), "overlaps t"},
      {B().tensor("t", 0, {9}, 0).bytes(32), "the file is truncated"},
      {B().tensor("t", 41, {128}, 0).bytes(64), "another type by id 41"},
  };
  for (const auto& fault : faults) EXPECT_ERROR(open("m.gguf", fault.first), fault.second);
}

TEST_F(Gguf, SplitFileOpensFromAnyPartAndNamesAFaultyOne) {
  std::mt19937 random(1);
  const Checkpoint made = random_checkpoint(random);
  gguf::write(folder.path() / "m.gguf", made.metadata, made.tensors, {.parts = 3});
  const auto part = [&](int number) {
    return folder.path() / fmt::format("m-0000{}-of-00003.gguf", number);
  };
  expect_same_checkpoint(open_checkpoint(part(3)), made);
  expect_same_checkpoint(open_checkpoint(folder.path()), made);

  const std::string second = read_file(part(2)), name = part(2).filename();
  const auto with_second = [&](const std::string& bytes) {
    folder.write(name, bytes);
    open_checkpoint(part(1));
  };
  EXPECT_ERROR(with_second(read_file(part(3))), "calls itself part 3 of 3");
  EXPECT_ERROR(with_second(second.substr(0, second.size() - 40)), name + ": tensor");
  EXPECT_ERROR(with_second("version https://git-lfs"), name + " is a Git LFS pointer");
  const auto second_with = [](int total) {
    return GgufBuilder()
        .key("split.no", 2, raw<uint16_t>(1))
        .key("split.count", 2, raw<uint16_t>(3))
        .key("split.tensors.count", 5, raw(total));
  };
  const int total = static_cast<int>(made.tensors.size());
  EXPECT_ERROR(with_second(second_with(99).bytes()), "a part of another model");
  EXPECT_ERROR(with_second(second_with(total).bytes()), "where it announces");
  GgufBuilder repeating = second_with(total);
  for (const auto& entry : made.tensors) repeating.tensor(entry.first, 0, {0}, 0);
  EXPECT_ERROR(with_second(repeating.bytes()), "repeats the tensor");
  std::filesystem::remove(part(2));
  EXPECT_ERROR(open_checkpoint(part(1)), "part 2 of 3 is missing");
  EXPECT_ERROR(open("renamed.gguf", second), "its name must end like");
}

TEST_F(Gguf, FailedWriteLeavesWhatWasThere) {
  const auto path = folder.write("m.gguf", "earlier");
  const auto refuse = [](int64_t, int64_t, std::byte*) { fail("no rows"); };
  const TensorMap faulty{
      {"t", computed_tensor(TensorType::F32, {4}, {refuse, [](int64_t, int64_t) {}})}};
  EXPECT_ERROR(gguf::write(path, {}, faulty), "tensor t: no rows");
  EXPECT_ERROR(gguf::write(path, {}, {{std::string(64, 'x'), faulty.at("t")}}), "GGUF cannot hold");
  EXPECT_ERROR(gguf::write(path, {}, {}, {.inputs = {folder.path() / "." / "m.gguf"}}),
               "is an input");
  EXPECT_EQ(read_file(path), "earlier");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
}

TEST_F(Gguf, ScaleTensorsAreFoldedIntoTheirWeights) {
  std::vector<float> values(2 * 3 * 64);
  for (size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i % 23) - 9;
  for (const TensorType type : {TensorType::NVFP4, TensorType::F8_E4M3}) {
    const Tensor stored = tensor_from_floats({2, 3, 64}, values, type),
                 factors = tensor_from_floats({2}, std::vector{0.5F, 0.125F});
    const TensorMap tensors{{"x.weight", stored}, {"x.scale", factors}, {"x.input_scale", factors}};
    const Checkpoint file = open_checkpoint(gguf::write(folder.path() / "m.gguf", {}, tensors));
    std::vector<float> expected = tensor_floats(stored);
    for (size_t i = 0; i < expected.size(); ++i) expected[i] *= i < 192 ? 0.5F : 0.125F;
    EXPECT_EQ(file.tensors.size(), 1U);
    EXPECT_EQ(tensor_floats(file.tensors.at("x.weight")), expected);
  }
}

/// Tensors are id:lengths@offset. The result lists those of id 43: F for F8_E4M3, M for MXFP8.
struct Id43Case {
  uint32_t alignment;
  int file_type;
  const char* tensors;
  uint64_t data_bytes;
  const char* result;
};

constexpr const char* neither = "fits neither meaning";
constexpr const char* unclear = "does not tell: choose with --type-43";
constexpr const char* conflict = "points both ways: choose with --type-43";

constexpr Id43Case id_43_cases[] = {
    {32, -1, "43:32@0", 32, "F"},
    {32, -1, "43:32@0", 64, "M"},
    {32, -1, "43:256,4@0 0:8@1024", 1056, "F"},
    {32, -1, "43:256,4@0 0:8@1056", 1088, "M"},
    {32, -1, "0:8@1056 43:256,4@0", 1088, "M"},
    {32, -1, "43:256,3@0", 800, "M"},
    {32, -1, "43:256,3@0", 792, "M"},
    {32, -1, "43:48,2@0", 96, "F"},
    {32, -1, "43:48,2@0", 128, neither},
    {32, -1, "43:128@0", 96, neither},
    {32, -1, "43:128@0", 192, neither},
    {32, -1, "43:128@0 43:128@160 63:128@288", 448, "MF"},
    {32, 42, "43:128@0", 160, "M"},
    {32, -1, "43:256,768022850@0", 202758032416, "M"},
    {64, -1, "43:64@0", 64, "F"},
    {64, -1, "43:64@0", 128, "M"},
    {64, -1, "43:32@0", 64, unclear},
    {64, 42, "43:32@0", 64, "F"},
    {64, 7, "43:32@0", 64, unclear},
    {64, -1, "43:32@0 43:128@64", 192, "FF"},
    {64, -1, "43:32@0 43:128@64", 256, "MM"},
    {64, -1, "43:128@64 43:32@0", 256, "MM"},
    {64, -1, "43:32@0 43:48@64", 128, "FF"},
    {64, -1, "43:32@0 63:32@64", 128, "F"},
    {64, -1, "43:32@0 43:32@64", 128, unclear},
    {64, -1, "43:32@0 43:128@64 43:128@192", 384, conflict},
    {64, 42, "43:32@0 43:128@64", 256, conflict},
    {64, -1, "43:32,31@0", 1024, unclear},
    {64, -1, "43:32,33@0", 1088, "F"},
    {64, -1, "43:32,33@0", 1152, "M"},
    {64, -1, "43:32@0", 32, "F"},
    {128, -1, "43:64@0", 128, unclear},
};
static_assert(std::size(id_43_cases) == 32);

std::string read_id_43(const Id43Case& sample, bool states_alignment, const TemporaryFolder& folder,
                       const CheckpointOptions& options = {}) {
  GgufBuilder file{.alignment = sample.alignment};
  if (states_alignment) file.key("general.alignment", 4, raw(sample.alignment));
  if (sample.file_type >= 0) file.key("general.file_type", 4, raw(sample.file_type));
  std::istringstream text(sample.tensors);
  char mark = 0;
  for (uint32_t id = 0; text >> id >> mark;) {
    std::vector<int64_t> lengths;
    while (mark != '@') text >> lengths.emplace_back() >> mark;
    uint64_t offset = 0;
    text >> offset;
    file.tensor(fmt::format("{}.{}", file.tensors.size(), id), id, lengths, offset);
  }
  const auto path = folder.write("m.gguf", file.bytes());
  std::filesystem::resize_file(path, file.bytes().size() + sample.data_bytes);
  std::string result;
  for (const auto& [name, tensor] : open_checkpoint(path, options).tensors) {
    if (name.ends_with(".43")) result += format_of(tensor.type).name.front();
  }
  return result;
}

TEST_F(Gguf, TellsTheTwoMeaningsOfType43Apart) {
  for (const Id43Case& sample : id_43_cases) {
    SCOPED_TRACE(&sample - id_43_cases + 1);
    for (const bool states_alignment : {true, sample.alignment != 32}) {
      if (std::string_view(sample.result).size() > 2) {
        EXPECT_ERROR(read_id_43(sample, states_alignment, folder), sample.result);
      } else {
        EXPECT_EQ(read_id_43(sample, states_alignment, folder), sample.result);
      }
    }
  }
}

TEST_F(Gguf, TheFlagSettlesType43OnlyWhereTheFileCannot) {
  EXPECT_EQ(read_id_43(id_43_cases[24], true, folder, {TensorType::MXFP8}), "MM");
  EXPECT_EQ(read_id_43(id_43_cases[25], true, folder, {TensorType::F8_E4M3}), "FFM");
  EXPECT_EQ(read_id_43(id_43_cases[0], true, folder, {TensorType::MXFP8}), "F");
}

}  // namespace
}  // namespace myna::testing
