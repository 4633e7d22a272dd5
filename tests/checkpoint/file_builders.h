// Model files put together byte by byte, so that tests can make faulty ones.
#pragma once

#include <random>
#include <string>
#include <vector>

#include "checkpoint/checkpoint.h"
#include "support/errors.h"
#include "support/files.h"

namespace myna::testing {

template <class... Numbers>
std::string raw(Numbers... numbers) {
  return (std::string(reinterpret_cast<const char*>(&numbers), sizeof numbers) + ...);
}

inline std::string random_bytes(std::mt19937& random, size_t count) {
  std::string bytes(count, 0);
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

inline std::string stored_bytes(const Tensor& tensor) {
  std::vector<std::byte> scratch;
  if (tensor.bytes() == 0) return "";
  return {reinterpret_cast<const char*>(tensor.data->rows(0, tensor.row_count(), scratch)),
          tensor.bytes()};
}

struct GgufBuilder {
  std::vector<std::string> keys, tensors;
  uint32_t version = 3;
  size_t alignment = 32;

  static std::string text(const std::string& bytes) { return raw(uint64_t{bytes.size()}) + bytes; }

  GgufBuilder& key(const std::string& name, uint32_t type, const std::string& value) {
    keys.push_back(text(name) + raw(type) + value);
    return *this;
  }

  /// `lengths` are in the file's order, the row first.
  GgufBuilder& tensor(const std::string& name, uint32_t type, const std::vector<int64_t>& lengths,
                      uint64_t offset) {
    std::string info = text(name) + raw(static_cast<uint32_t>(lengths.size()));
    for (const int64_t length : lengths) info += raw(length);
    tensors.push_back(info + raw(type, offset));
    return *this;
  }

  std::string bytes(size_t data_bytes = 0) const {
    std::string file = "GGUF" + raw(version, uint64_t{tensors.size()}, uint64_t{keys.size()});
    for (const auto* list : {&keys, &tensors}) {
      for (const std::string& item : *list) file += item;
    }
    file.resize((file.size() + alignment - 1) / alignment * alignment + data_bytes);
    return file;
  }
};

class CheckpointFiles : public ::testing::Test {
 protected:
  Checkpoint open(const std::string& name, const std::string& bytes,
                  const CheckpointOptions& options = {}) const {
    std::filesystem::remove(folder.path() / name);
    return open_checkpoint(folder.write(name, bytes), options);
  }

  void expect_every_cut_refused(const std::string& name, const std::string& whole) const {
    for (size_t length = 0; length < whole.size(); ++length) {
      SCOPED_TRACE(length);
      EXPECT_ERROR(open(name, whole.substr(0, length)), name);
    }
  }

  /// A damaged file is refused by name, or else opens and can be read to its end.
  void expect_damage_contained(const std::string& name, const std::string& whole) const {
    std::mt19937 random(11);
    int refused = 0, opened = 0;
    for (int round = 0; round < 1500; ++round) {
      std::string damaged = whole;
      for (int changes = 1 + round % 3; changes > 0; --changes) {
        damaged[random() % damaged.size()] = static_cast<char>(round % 4 == 0 ? 0xff : random());
      }
      try {
        for (const auto& entry : open(name, damaged).tensors) {
          // A stride of 0 can make a small file stand for a large tensor.
          if (entry.second.bytes() < 1 << 16) tensor_floats(entry.second);
        }
        ++opened;
      } catch (const Error& error) {
        EXPECT_THAT(error.what(), ::testing::HasSubstr(folder.path().string()));
        ++refused;
      }
    }
    EXPECT_GT(refused, 100);
    EXPECT_GT(opened, 10);
  }

  TemporaryFolder folder;
};

}  // namespace myna::testing
