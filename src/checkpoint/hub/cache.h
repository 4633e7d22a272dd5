// One repository's folder in the cache that myna shares with huggingface_hub:
//
//     refs/main                  a commit
//     blobs/HASH                 whole, verified files
//     snapshots/COMMIT/PATH      links to blobs
//     myna/COMMIT.v1             every path of the commit, a line each (myna's own addition)
//
// The last tells, without the network, whether a snapshot holds all that a model needs.
#pragma once

#include <optional>

#include "checkpoint/file_names.h"
#include "checkpoint/hub/remote.h"

namespace myna::hub {

class RepositoryCache {
 public:
  explicit RepositoryCache(const std::string& repository);

  /// Those with a snapshot: main, then the newest first.
  std::vector<std::string> commits() const;
  std::filesystem::path snapshot(const std::string& commit) const {
    return folder_ / "snapshots" / commit;
  }
  FileNames present_files(const std::string& commit) const;
  std::optional<FileNames> listed_files(const std::string& commit) const;

  /// Downloads the file unless the cache has it. One process does so while others wait.
  void fetch(Remote& remote, const std::string& commit, const RemoteFile& file) const;
  /// To be called last, so that main never leads to an unfinished snapshot.
  void make_main(const std::string& commit, const FileNames& listed) const;

 private:
  std::filesystem::path listing_path(const std::string& commit) const {
    return folder_ / "myna" / (commit + ".v1");
  }

  std::filesystem::path folder_;
};

}  // namespace myna::hub
