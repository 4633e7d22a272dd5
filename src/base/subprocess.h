// Running another program, and a private folder for the files that it exchanges with this one.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace myna {

/// Runs a program without a shell, looking for it in PATH, and waits. All that it prints goes to
/// standard error. Gives its exit status, or 128 plus the signal that ended it.
int run_program(std::vector<std::string> words);

/// A new folder in the system's temporary one, which is removed with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace myna
