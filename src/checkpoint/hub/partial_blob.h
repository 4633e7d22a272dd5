// A file on its way into the cache, hashed as it grows. It continues any earlier attempt.
#pragma once

#include "base/pending_file.h"
#include "checkpoint/hub/blob_hash.h"

namespace myna::hub {

class PartialBlob {
 public:
  PartialBlob(const std::filesystem::path& target, std::string hash, uint64_t whole_size);

  uint64_t size() const { return file_.size(); }
  uint64_t missing_bytes() const { return whole_size_ - size(); }

  void append(std::string_view bytes);
  void restart();
  /// Gives the file its name if it has the right hash, and else empties it.
  bool commit_if_right();

 private:
  PendingFile file_;
  std::string expected_hash_;
  uint64_t whole_size_;
  Digest hash_;
};

}  // namespace myna::hub
