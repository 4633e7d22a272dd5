// What version 1 of the saved cache looks like. Users' folders must open in every later release, so
// a failure here calls for a new version beside this one, and never for new numbers.
#include <cmath>
#include <cstring>

#include "base/file.h"
#include "checkpoint/digest.h"
#include "engine/saved/cache_folder.h"
#include "support/files.h"
#include "toys.h"

namespace myna::toys {
namespace {

TEST(SavedFormat, AFileIsItsHeaderAndItsContents) {
  const testing::TemporaryFolder folder;
  CacheFolder cache(folder.path(), 1 << 20);
  cache.write("name", std::as_bytes(std::span("abc", 3)));
  std::string stored = read_file(folder.path() / "name.myna-cache"), digits;
  for (const char byte : stored) digits += fmt::format("{:02x}", byte & 0xff);
  EXPECT_EQ(digits,
            "4d594e4153415645"
            "0100000000000000"
            "0fc2f65c79debc5518b78751ae50acdc625fd14346bba3a49eb38ee7409adaa4"
            "616263");

  folder.write("other.myna-cache", stored);
  EXPECT_ERROR(cache.read("other"), "checksum");
  stored[8] = 2;
  folder.write("name.myna-cache", stored);
  EXPECT_ERROR(cache.read("name"), "has version 2");
}

/// Changes if the values move, but hardly if they are rounded in another way.
double layout_signature(const std::vector<std::byte>& bytes) {
  std::vector<float> values(bytes.size() / sizeof(float));
  std::memcpy(values.data(), bytes.data(), bytes.size());
  double sum = 0;
  for (size_t i = 0; i < values.size(); ++i)
    sum += values[i] * std::sin(static_cast<double>(i * i));
  return sum;
}

TEST(SavedFormat, AStateKeepsItsNamesAndItsLayout) {
  const testing::TemporaryFolder folder;
  {
    WatchedDevice device;
    Engine engine(decoder({Kind::Hybrid}), device,
                  {.key_type = TensorType::F32,
                   .value_type = TensorType::F32,
                   .cache_folder = folder.path()});
    ask(engine, {.prompt = random_tokens(64, 1), .max_tokens = 0});
  }
  const CacheFolder cache(folder.path(), 1 << 20);
  const Tokens tokens = random_tokens(64, 1);
  const auto token_bytes = std::as_bytes(std::span(tokens));
  std::string model;
  for (const std::string& name : cache.names()) {
    if (name.starts_with("tokens-")) model = name.substr(7, 32);
  }
  EXPECT_EQ(cache.read("tokens-" + model + "-241afd248dde11d786cc02b564d168bc"),
            std::vector(token_bytes.begin(), token_bytes.end()));
  const std::string hash = Digest().add_text(model).add_bytes(token_bytes).name();
  EXPECT_NEAR(layout_signature(cache.read("page0-" + hash)), -18.214, 0.02);
  EXPECT_NEAR(layout_signature(cache.read("slot-" + hash)), 8.113, 0.02);
}

}  // namespace
}  // namespace myna::toys
