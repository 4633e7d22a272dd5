#include "engine/saved/cache_folder.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "base/file.h"
#include "base/pending_file.h"
#include "checkpoint/digest.h"

namespace myna {
namespace {

constexpr std::string_view saved_extension = ".myna-cache";
constexpr std::string_view unfinished_saved_extension = ".myna-cache.incomplete";
constexpr uint64_t disk_block_bytes = 4096;

struct SavedHeader {
  std::array<char, 8> magic = {'M', 'Y', 'N', 'A', 'S', 'A', 'V', 'E'};
  uint64_t version = 1;
  Digest::Value digest = {};
};

SavedHeader header_for(const std::string& name, std::span<const std::byte> contents) {
  return {.digest = Digest().add_text(name).add_bytes(contents).value()};
}

struct SavedFile {
  std::filesystem::path path;
  std::filesystem::file_time_type used;
  uint64_t bytes;
};

/// The most recently used first.
std::vector<SavedFile> list_saved_files(const std::filesystem::path& folder) {
  std::vector<SavedFile> files;
  std::error_code vanished;
  for (const auto& entry : std::filesystem::directory_iterator(folder, vanished)) {
    const std::string name = entry.path().filename().string();
    if (!name.ends_with(saved_extension) && !name.ends_with(unfinished_saved_extension)) continue;
    const uint64_t size = entry.file_size(vanished);
    if (vanished) continue;
    const uint64_t blocks = (size + disk_block_bytes - 1) / disk_block_bytes;
    files.push_back({entry.path(), entry.last_write_time(vanished), blocks * disk_block_bytes});
  }
  std::sort(files.begin(), files.end(), [](auto& a, auto& b) { return a.used > b.used; });
  return files;
}

}  // namespace

CacheFolder::CacheFolder(std::filesystem::path path, uint64_t max_bytes)
    : path_(std::move(path)), max_bytes_(max_bytes) {
  std::error_code error;
  // The files hold what users wrote.
  if (create_directories(path_, error))
    permissions(path_, std::filesystem::perms::owner_all, error);
  if (error) {
    fail(ErrorKind::System, "cannot create the cache folder {}: {}", path_.string(),
         error.message());
  }
  trim();
}

uint64_t CacheFolder::stored_bytes(uint64_t content_bytes) {
  return (sizeof(SavedHeader) + content_bytes + disk_block_bytes - 1) / disk_block_bytes *
         disk_block_bytes;
}

std::filesystem::path CacheFolder::file(const std::string& name) const {
  return path_ / (name + std::string(saved_extension));
}

std::vector<std::string> CacheFolder::names() const {
  std::vector<std::string> names;
  for (const SavedFile& saved : list_saved_files(path_)) {
    if (saved.path.extension() == saved_extension) names.push_back(saved.path.stem().string());
  }
  return names;
}

bool CacheFolder::touch(const std::string& name) const {
  std::error_code error;
  last_write_time(file(name), std::filesystem::file_time_type::clock::now(), error);
  // A folder that cannot be written can still be read.
  return !error || exists(file(name), error);
}

std::vector<std::byte> CacheFolder::read(const std::string& name) const {
  const std::string stored = read_file(file(name), SIZE_MAX);
  const auto reject = [&](std::string_view reason) {
    remove(name);
    fail("{} {}", file(name).string(), reason);
  };
  SavedHeader header;
  if (stored.size() < sizeof header) reject("is cut short");
  std::memcpy(&header, stored.data(), sizeof header);
  const auto contents = std::as_bytes(std::span(stored)).subspan(sizeof header);
  const SavedHeader expected = header_for(name, contents);
  if (header.magic != expected.magic) reject("is not a saved cache");
  if (header.version != expected.version) {
    reject(fmt::format("has version {}, which this myna cannot read", header.version));
  }
  if (header.digest != expected.digest) reject("is damaged: its checksum is wrong");
  return {contents.begin(), contents.end()};
}

void CacheFolder::remove(const std::string& name) const {
  std::error_code ignored;
  std::filesystem::remove(file(name), ignored);
}

void CacheFolder::write(const std::string& name, std::span<const std::byte> contents) {
  const uint64_t needed = stored_bytes(contents.size());
  if (bytes_ + needed > max_bytes_) trim(needed);
  const SavedHeader header = header_for(name, contents);
  PendingFile pending(file(name));
  pending.append(std::as_bytes(std::span(&header, 1)));
  pending.append(contents);
  pending.commit();
  // The system stamps new files with a coarser clock, which would disorder them.
  touch(name);
  bytes_ += needed;
}

void CacheFolder::trim(uint64_t room_bytes) {
  std::vector<SavedFile> files = list_saved_files(path_);
  bytes_ = 0;
  for (const SavedFile& saved : files) bytes_ += saved.bytes;
  if (bytes_ + room_bytes <= max_bytes_) return;
  // More than is needed, so that the next writes need not list the folder again.
  for (; !files.empty() && bytes_ + room_bytes > usable_bytes(); files.pop_back()) {
    std::error_code ignored;
    std::filesystem::remove(files.back().path, ignored);
    bytes_ -= files.back().bytes;
  }
}

}  // namespace myna
