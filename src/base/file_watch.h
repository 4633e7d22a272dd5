// Guards against files that change while they are mapped.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

namespace myna {

/// Notices files that are cut or overwritten in place. Deleting one, or renaming another over it,
/// leaves its bytes as they were and is no change.
class FileWatch {
 public:
  /// Files that cannot be opened are left out.
  explicit FileWatch(const std::vector<std::filesystem::path>& files);
  std::optional<std::filesystem::path> changed_file() const;

 private:
  class Watched;
  std::vector<std::shared_ptr<const Watched>> files_;
};

/// Reading a mapped page that its file no longer has ends the process. From here on it ends with
/// status 1 and a message that names the file.
void explain_lost_pages();

}  // namespace myna
