// Reading safetensors and PyTorch files, and folders of them.
#include <map>

#include "checkpoint/file_builders.h"
#include "checkpoint/file_names.h"

namespace myna::testing {
namespace {

using Safetensors = CheckpointFiles;
using TorchFile = CheckpointFiles;

std::string safetensors_file(const std::string& members, const std::string& data) {
  return raw(uint64_t{members.size() + 2}) + "{" + members + "}" + data;
}

std::string safetensors_entry(const std::string& name, const std::string& type, const Shape& shape,
                              size_t begin, size_t end) {
  return fmt::format(R"("{}":{{"dtype":"{}","shape":{},"data_offsets":[{},{}]}})", name, type,
                     shape_text(shape), begin, end);
}

std::string one_number_file(const std::string& name, float value) {
  return safetensors_file(safetensors_entry(name, "F32", {1}, 0, 4), raw(value));
}

std::string two_tensor_file() {
  return safetensors_file(
      safetensors_entry("b", "U8", {2, 3}, 8, 14) + "," + safetensors_entry("a", "F32", {2}, 0, 8),
      raw(1.5F, -2.F) + "\1\2\3\4\5\xff");
}

TEST_F(Safetensors, ReadsRandomFilesInAnyOrderAndAlignment) {
  const std::vector<std::pair<std::string, size_t>> types{{"F32", 4}, {"F16", 2},    {"BF16", 2},
                                                          {"F64", 8}, {"I8", 1},     {"I32", 4},
                                                          {"I64", 8}, {"F8_E4M3", 1}};
  for (int seed = 0; seed < 50; ++seed) {
    std::mt19937 random(seed);
    std::string members = R"("__metadata__":{"format":"pt"})", data;
    std::map<std::string, std::pair<Shape, std::string>> written;
    for (int i = 0; i < 6; ++i) {
      const auto& [type, size] = types[random() % types.size()];
      Shape shape(random() % 4);
      for (int64_t& length : shape) length = random() % 5;
      const std::string name = std::to_string(random()),
                        bytes = random_bytes(random, element_count(shape) * size);
      const std::string entry =
          safetensors_entry(name, type, shape, data.size(), data.size() + bytes.size());
      members = random() % 2 ? entry + "," + members : members + "," + entry;
      data += bytes;
      written[name] = {shape, bytes};
    }
    std::map<std::string, std::pair<Shape, std::string>> read;
    for (const auto& [name, tensor] :
         open("model.safetensors", safetensors_file(members, data)).tensors)
      read[name] = {tensor.shape, stored_bytes(tensor)};
    EXPECT_EQ(read, written) << seed;
  }
}

TEST_F(Safetensors, WidensTypesThatGgufLacks) {
  EXPECT_EQ(tensor_integers(open("model.safetensors", two_tensor_file()).tensors.at("b")),
            (std::vector<int64_t>{1, 2, 3, 4, 5, 255}));
  const auto number = [&](const char* type, const std::string& bytes) {
    return tensor_floats(
        open("model.safetensors", safetensors_file(safetensors_entry("t", type, {}, 0, 1), bytes))
            .tensors.at("t"))[0];
  };
  EXPECT_EQ(number("F8_E5M2", "\xbe"), -1.5F);
  EXPECT_EQ(number("F8_E8M0", "\x7d"), 0.25F);
}

TEST_F(Safetensors, RefusesEveryCut) {
  expect_every_cut_refused("model.safetensors", two_tensor_file());
}

TEST_F(Safetensors, ContainsDamage) {
  expect_damage_contained("model.safetensors", two_tensor_file());
}

TEST_F(Safetensors, NamesEachFault) {
  const std::string eight(8, 0), first = safetensors_entry("a", "F32", {1}, 0, 4);
  const std::vector<std::pair<std::string, std::string>> faults{
      {raw(uint64_t{1} << 40) + "{}", "not a safetensors file"},
      {raw(uint64_t{2}) + "[]", "not a JSON object"},
      {safetensors_file(R"("a":3)", ""), "tensor a: it has no dtype"},
      {safetensors_file(R"("a":{"dtype":"F32","shape":[-1]})", ""), "not a list of sizes"},
      {safetensors_file(safetensors_entry("a", "C64", {1}, 0, 8), eight), "C64 is not supported"},
      {safetensors_file(safetensors_entry("a", "F32", {3}, 0, 8), eight),
       "takes 12 bytes, but its data has 8"},
      {safetensors_file(safetensors_entry("a", "F32", {int64_t{1} << 32, int64_t{1} << 32}, 0, 0),
                        ""),
       "no valid size"},
      {safetensors_file(safetensors_entry("a", "F32", {1}, 4, 8), eight), "follows a gap"},
      {safetensors_file(first + "," + safetensors_entry("b", "F32", {2}, 0, 8), eight), "overlaps"},
      {safetensors_file(first, eight), "4 bytes belong to no tensor"},
  };
  for (const auto& fault : faults)
    EXPECT_ERROR(open("model.safetensors", fault.first), fault.second);
}

TEST_F(Safetensors, ShardsFollowTheirIndex) {
  folder.write("model-1-of-2.safetensors", one_number_file("a", 1));
  const auto second = folder.write("model-2-of-2.safetensors", one_number_file("b", 2));
  const auto with_index = [&](const std::string& file_of_b) {
    return open("model.safetensors.index.json",
                R"({"weight_map":{"a":"model-1-of-2.safetensors","b":")" + file_of_b + "\"}}");
  };
  EXPECT_ERROR(with_index("model-1-of-2.safetensors"), "lacks the tensor b");
  EXPECT_ERROR(with_index("absent.safetensors"), "absent.safetensors");
  EXPECT_ERROR(with_index("../outside.safetensors"), "inside its folder");
  EXPECT_ERROR(open("model.safetensors.index.json", "{}"), "no weight_map");
  EXPECT_EQ(tensor_floats(with_index(second.filename()).tensors.at("b")), std::vector{2.F});
  EXPECT_EQ(open_checkpoint(folder.path()).tensors.size(), 2U);
  EXPECT_EQ(open_checkpoint(second).tensors.size(), 2U);
}

std::string pickled_text(const std::string& text) {
  return "X" + raw(static_cast<int32_t>(text.size())) + text;
}

std::string pickled_integers(const Shape& numbers) {
  std::string tuple = "(";
  for (const int64_t number : numbers) tuple += "J" + raw(static_cast<int32_t>(number));
  return tuple + "t";
}

/// A state with one view of a storage whose floats count from 0.
std::string pickled_state(int offset, const Shape& shape, const Shape& strides) {
  const std::string storage = "(" + pickled_text("storage") + "ctorch\nFloatStorage\n" +
                              pickled_text("0") + pickled_text("cpu") + "K\x40NtQ";
  return "\x80\2}" + pickled_text("w") + "ctorch._utils\n_rebuild_tensor_v2\n(" + storage + "J" +
         raw(offset) + pickled_integers(shape) + pickled_integers(strides) + "\x89}tRs.";
}

std::string counting_floats(int count) {
  std::string bytes;
  for (int i = 0; i < count; ++i) bytes += raw(static_cast<float>(i));
  return bytes;
}

std::string plain_torch_file(const std::string& state, int floats = 12) {
  const std::string magic = "\x80\2\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.";
  return magic + "M\xe9\3." + "}." + state + "]" + pickled_text("0") + "a." + raw(int64_t{floats}) +
         counting_floats(floats);
}

std::string zipped_torch_file(const std::string& state, uint16_t method = 0) {
  std::string entries, directory;
  for (const auto& [name, bytes] : {std::pair<std::string, std::string>{"m/data.pkl", state},
                                    {"m/data/0", counting_floats(12)}}) {
    const auto size = static_cast<uint32_t>(bytes.size());
    const std::string fields = raw(0, method, 0, 0, size, size, static_cast<uint32_t>(name.size()));
    directory += "PK\1\2" + raw<uint16_t>(0) + fields + raw<uint16_t>(0) +
                 raw(0, 0, static_cast<uint32_t>(entries.size())) + name;
    entries += "PK\3\4" + fields + name + bytes;
  }
  return entries + directory + "PK\5\6" +
         raw(0, 0x20002, static_cast<uint32_t>(directory.size()),
             static_cast<uint32_t>(entries.size()));
}

TEST_F(TorchFile, ReadsRandomViewsOrRefusesThoseThatLeaveTheStorage) {
  int inside = 0;
  for (int seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
    const Shape shape{1 + below(3), 1 + below(3), 1 + below(4)},
        strides{below(20), below(9), below(4)};
    const int offset = below(20);
    std::vector<float> expected;
    for (int64_t i = 0; i < element_count(shape); ++i) {
      const int64_t place = offset + i / shape[2] / shape[1] * strides[0] +
                            i / shape[2] % shape[1] * strides[1] + i % shape[2] * strides[2];
      expected.push_back(static_cast<float>(place));
    }
    const std::string file = plain_torch_file(pickled_state(offset, shape, strides), 32);
    if (expected.back() < 32) {
      EXPECT_EQ(tensor_floats(open("pytorch_model.bin", file).tensors.at("w")), expected) << seed;
      ++inside;
    } else {
      EXPECT_ERROR(open("pytorch_model.bin", file), "reach outside its storage");
    }
  }
  EXPECT_TRUE(inside > 20 && inside < 180);
}

TEST_F(TorchFile, RefusesEveryCutAndContainsDamage) {
  const std::string state = pickled_state(1, {2, 3}, {1, 2});
  for (const std::string& file : {plain_torch_file(state), zipped_torch_file(state)}) {
    EXPECT_EQ(tensor_floats(open("pytorch_model.bin", file).tensors.at("w")),
              (std::vector<float>{1, 3, 5, 2, 4, 6}));
    expect_every_cut_refused("pytorch_model.bin", file);
    expect_damage_contained("pytorch_model.bin", file);
  }
}

TEST_F(TorchFile, NamesEachFault) {
  const std::vector<std::pair<std::string, std::string>> faults{
      {"cbuiltins\nprint\n(" + pickled_text("hello") + "tR.", "asks to call builtins.print"},
      {"}" + pickled_text("w") + "cnumpy\narray\n)Rs.", "asks to call numpy.array"},
      {"].", "not hold a dictionary"},
      {"}.", "holds no tensors"},
      {"}q\1" + pickled_text("model") + "h\1s.", "holds no tensors"},
      {"R.", "stack is too short"},
      {"h\5.", "never stored object 5"},
      {"i", "unsupported opcode 0x69"},
      {pickled_state(0, {2}, {-1}), "reach outside"},
      {pickled_state(0, {2, 2}, {1}), "strides do not match"},
  };
  for (const auto& fault : faults)
    EXPECT_ERROR(open("pytorch_model.bin", zipped_torch_file(fault.first)), fault.second);
  EXPECT_ERROR(open("pytorch_model.bin", zipped_torch_file("}.", 8)), "is compressed");
  EXPECT_ERROR(open("pytorch_model.bin", "plain text"), "not a PyTorch file");
}

TEST(FileNames, ATagSelectsTheClosestModel) {
  const FileNames files{"Q8_0/m-Q8_0-00001-of-00002.gguf",
                        "Q8_0/m-Q8_0-00002-of-00002.gguf",
                        "m-BF16.gguf",
                        "m-Q4_K_XL.gguf",
                        "m-UD-Q4_K_XL.gguf",
                        "m.f16.gguf",
                        "mmproj-F16.gguf"};
  EXPECT_EQ(gguf_models_tagged(files, "F16"), FileNames{"m.f16.gguf"});
  EXPECT_EQ(gguf_models_tagged(files, "q8_0"), FileNames{files[0]});
  EXPECT_EQ(gguf_models_tagged(files, "Q4_K_XL"), FileNames{"m-Q4_K_XL.gguf"});
  EXPECT_EQ(gguf_models_tagged(files, "UD-Q4_K_XL"), FileNames{"m-UD-Q4_K_XL.gguf"});
  EXPECT_EQ(gguf_models_tagged(files, "Q4_K"), FileNames{});
  for (const std::string& file : gguf_models(files))
    EXPECT_EQ(gguf_models_tagged(files, gguf_tag(file)), FileNames{file});
}

}  // namespace
}  // namespace myna::testing
