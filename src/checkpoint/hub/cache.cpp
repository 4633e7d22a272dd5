#include "checkpoint/hub/cache.h"

#include <algorithm>

#include "base/error.h"
#include "base/pending_file.h"
#include "checkpoint/byte_reader.h"
#include "checkpoint/hub/environment.h"

namespace myna::hub {
namespace {

namespace fs = std::filesystem;

bool has_size(const fs::path& path, uint64_t size) {
  std::error_code error;
  return fs::file_size(path, error) == size && !error;
}

fs::path with_parent_folder(fs::path path) {
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (error)
    fail(ErrorKind::System, "cannot create {}: {}", path.parent_path().string(), error.message());
  return path;
}

void link_to_blob(const fs::path& link, const fs::path& blob) {
  std::error_code error;
  fs::remove(link, error);
  fs::create_symlink(blob.lexically_relative(link.parent_path()), link, error);
  // Where there are no links, the snapshot holds the file itself.
  if (error) fs::rename(blob, link, error);
  if (error) fail(ErrorKind::System, "cannot create {}: {}", link.string(), error.message());
}

}  // namespace

RepositoryCache::RepositoryCache(const std::string& repository)
    : folder_(fs::absolute(cache_root()) /
              ("models--" + std::string(repository).replace(repository.find('/'), 1, "--"))) {}

std::vector<std::string> RepositoryCache::commits() const {
  const std::string main = read_word_file(folder_ / "refs" / "main");
  std::vector<std::pair<fs::file_time_type, std::string>> dated;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder_ / "snapshots", ignored)) {
    const std::string commit = entry.path().filename().string();
    dated.emplace_back(commit == main ? fs::file_time_type::max() : entry.last_write_time(ignored),
                       commit);
  }
  std::sort(dated.rbegin(), dated.rend());
  std::vector<std::string> commits(dated.size());
  std::transform(dated.begin(), dated.end(), commits.begin(),
                 [](const auto& entry) { return entry.second; });
  return commits;
}

FileNames RepositoryCache::present_files(const std::string& commit) const {
  FileNames files;
  std::error_code ignored;
  for (const auto& entry : fs::recursive_directory_iterator(snapshot(commit), ignored)) {
    if (entry.is_regular_file(ignored)) {
      files.push_back(entry.path().lexically_relative(snapshot(commit)).generic_string());
    }
  }
  std::sort(files.begin(), files.end());
  return files;
}

std::optional<FileNames> RepositoryCache::listed_files(const std::string& commit) const {
  const std::string text = read_word_file(listing_path(commit)) + "\n";
  if (text == "\n") return std::nullopt;
  FileNames files;
  for (ByteReader reader(std::as_bytes(std::span(text))); reader.remaining() > 0;)
    files.emplace_back(reader.line());
  return files;
}

void RepositoryCache::fetch(Remote& remote, const std::string& commit,
                            const RemoteFile& file) const {
  const fs::path link = snapshot(commit) / file.path;
  if (has_size(link, file.size)) return;
  require(!file.hash.empty(),
          "the hub gives no valid hash for {}: if the repository is gated, accept its terms and "
          "set HF_TOKEN",
          file.path);
  const FileLock lock(with_parent_folder(folder_.parent_path() / ".locks" / folder_.filename() /
                                         (file.hash + ".lock")));
  if (has_size(link, file.size)) return;
  const fs::path blob = with_parent_folder(folder_ / "blobs" / file.hash);
  if (!has_size(blob, file.size)) remote.download(commit, file, blob);
  link_to_blob(with_parent_folder(link), blob);
}

void RepositoryCache::make_main(const std::string& commit, const FileNames& listed) const {
  if (listed_files(commit) != listed) {
    std::string text;
    for (const std::string& file : listed) text += file + "\n";
    write_file_atomically(with_parent_folder(listing_path(commit)), text);
  }
  const fs::path main = folder_ / "refs" / "main";
  if (read_word_file(main) != commit) write_file_atomically(with_parent_folder(main), commit);
}

}  // namespace myna::hub
