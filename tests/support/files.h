// Files for tests, which run in the project's root folder.
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

namespace myna::testing {

/// Public test data that lives beside the project and may be absent.
inline std::filesystem::path shared_path(std::string_view relative) {
  return std::filesystem::path("../shared") / relative;
}

#define SKIP_WITHOUT_SHARED(relative)                                 \
  if (!std::filesystem::exists(myna::testing::shared_path(relative))) \
  GTEST_SKIP() << "../shared/" << (relative) << " is absent"

class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string pattern = std::filesystem::temp_directory_path() / "myna-test-XXXXXX";
    path_ = ::mkdtemp(pattern.data());
  }
  ~TemporaryFolder() { std::filesystem::remove_all(path_); }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

  std::filesystem::path write(std::string_view name, std::string_view bytes) const {
    std::filesystem::create_directories((path_ / name).parent_path());
    std::ofstream(path_ / name, std::ios::binary) << bytes;
    return path_ / name;
  }

 private:
  std::filesystem::path path_;
};

}  // namespace myna::testing
