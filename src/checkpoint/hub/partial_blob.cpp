#include "checkpoint/hub/partial_blob.h"

#include "base/file.h"
#include "checkpoint/byte_reader.h"

namespace myna::hub {

PartialBlob::PartialBlob(const std::filesystem::path& target, std::string hash, uint64_t whole_size)
    : file_(target, PendingFile::Mode::Resumable),
      expected_hash_(std::move(hash)),
      whole_size_(whole_size),
      hash_(begin_blob_hash(expected_hash_, whole_size)) {
  if (size() > whole_size) file_.clear();
  const MappedFile earlier(file_.partial_path());
  for (ByteReader reader(earlier.bytes()); reader.remaining() > 0;) {
    const auto piece = reader.take(std::min<size_t>(reader.remaining(), 16 << 20));
    hash_.add_bytes(piece);
    earlier.release(piece);
  }
}

void PartialBlob::append(std::string_view bytes) {
  file_.append(std::as_bytes(std::span(bytes)));
  hash_.add_bytes(std::as_bytes(std::span(bytes)));
}

void PartialBlob::restart() {
  file_.clear();
  hash_ = begin_blob_hash(expected_hash_, whole_size_);
}

bool PartialBlob::commit_if_right() {
  if (hash_.name(expected_hash_.size()) != expected_hash_) {
    restart();
    return false;
  }
  file_.commit();
  return true;
}

}  // namespace myna::hub
