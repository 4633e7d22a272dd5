// When the cache is enough, and when the hub is asked.
#include "checkpoint/hub.h"

#include <algorithm>
#include <set>

#include "base/log.h"
#include "checkpoint/hub/cache.h"
#include "checkpoint/hub/environment.h"
#include "checkpoint/hub/selection.h"
#include "checkpoint/safetensors.h"

namespace myna {
namespace {

/// Visits the selected files, then the shards of an index among them, while `visit` gives true.
template <class Visit>
bool for_all_needed_files(const hub::Selection& selection, const std::filesystem::path& snapshot,
                          Visit visit) {
  if (!std::all_of(selection.files.begin(), selection.files.end(), visit)) return false;
  if (!is_shard_index(selection.files.back())) return true;
  const FileNames shards = shard_files(read_shard_index(snapshot / selection.files.back()));
  return std::all_of(shards.begin(), shards.end(), visit);
}

class ModelLocator {
 public:
  ModelLocator(std::string_view name, const HubOptions& options)
      : name_(hub::parse_model_name(name)), options_(options), cache_(name_.repository) {}

  /// A snapshot that is known to hold just what the hub would give.
  std::optional<std::filesystem::path> certain_copy() const {
    for (const std::string& commit : cache_.commits()) {
      const auto listed = cache_.listed_files(commit);
      if (auto path = listed ? whole_copy(commit, *listed) : std::nullopt) return path;
    }
    return std::nullopt;
  }

  /// A snapshot that looks whole, judged by the files that it has.
  std::optional<std::filesystem::path> likely_copy() const {
    for (const std::string& commit : cache_.commits()) {
      // A tag may name a file that the listing has and the snapshot lacks.
      if (!name_.tag.empty() && cache_.listed_files(commit)) continue;
      if (auto path = whole_copy(commit, cache_.present_files(commit))) return path;
    }
    return std::nullopt;
  }

  std::filesystem::path download(hub::Remote& remote, const hub::Revision& revision) const {
    FileNames listed;
    for (const auto& [path, file] : revision.files) listed.push_back(path);
    const hub::Selection selection = hub::select_files(listed, name_, options_);
    for_all_needed_files(selection, cache_.snapshot(revision.commit), [&](const std::string& path) {
      require(revision.files.contains(path), "{} lacks {}, a part of the model", name_.repository,
              path);
      cache_.fetch(remote, revision.commit, revision.files.at(path));
      return true;
    });
    cache_.make_main(revision.commit, listed);
    return entry_path(revision.commit, selection);
  }

  const std::string& repository() const { return name_.repository; }

 private:
  std::filesystem::path entry_path(const std::string& commit,
                                   const hub::Selection& selection) const {
    return selection.entry.empty() ? cache_.snapshot(commit)
                                   : cache_.snapshot(commit) / selection.entry;
  }

  std::optional<std::filesystem::path> whole_copy(const std::string& commit,
                                                  const FileNames& listed) const {
    const auto snapshot = cache_.snapshot(commit);
    const auto is_present = [&](const std::string& file) {
      std::error_code ignored;
      return std::filesystem::exists(snapshot / file, ignored);
    };
    try {
      const hub::Selection selection = hub::select_files(listed, name_, options_);
      if (for_all_needed_files(selection, snapshot, is_present))
        return entry_path(commit, selection);
    } catch (const Error& error) {
      log(LogLevel::Debug, "passing over {}: {}", snapshot.string(), error.what());
    }
    return std::nullopt;
  }

  hub::ModelName name_;
  const HubOptions& options_;
  hub::RepositoryCache cache_;
};

/// The names by which a repository's models might be in the cache.
std::set<std::string> possible_names(const std::string& repository) {
  const hub::RepositoryCache cache(repository);
  std::set<std::string> names;
  for (const std::string& commit : cache.commits()) {
    const FileNames files = cache.present_files(commit);
    if (std::binary_search(files.begin(), files.end(), "config.json") &&
        !choose_weight_files(files).empty())
      names.insert(repository);
    for (const std::string& file : gguf_models(files))
      names.insert(repository + ":" + gguf_tag(file));
  }
  return names;
}

}  // namespace

std::vector<CachedModel> cached_models() {
  constexpr std::string_view prefix = "models--";
  std::set<std::string> names;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(hub::cache_root(), ignored)) {
    std::string folder = entry.path().filename().string();
    const size_t dashes = folder.find("--", prefix.size());
    if (!folder.starts_with(prefix) || dashes == std::string::npos) continue;
    names.merge(possible_names(folder.replace(dashes, 2, "/").substr(prefix.size())));
  }
  std::vector<CachedModel> models;
  for (const std::string& name : names) {
    try {
      models.push_back({name, locate_model(name, {.offline = true})});
    } catch (const Error& error) {
      log(LogLevel::Debug, "passing over {}: {}", name, error.what());
    }
  }
  return models;
}

std::filesystem::path locate_model(std::string_view name, const HubOptions& options) {
  std::error_code ignored;
  if (std::filesystem::exists(name, ignored)) return name;
  const ModelLocator locator(name, options);
  auto cached = locator.certain_copy();
  if (cached && !options.update) return *cached;
  if (!cached) cached = locator.likely_copy();
  if (options.offline || hub::offline_by_environment()) {
    if (cached) return *cached;
    fail(ErrorKind::NotFound,
         "{} is neither a file nor in the cache at {}, and offline mode forbids a download", name,
         hub::cache_root().string());
  }

  using Patience = hub::Remote::Patience;
  hub::Remote remote(locator.repository(), options);
  std::optional<hub::Revision> revision;
  try {
    revision = remote.main_revision(cached ? Patience::Little : Patience::Full);
    return locator.download(remote, *revision);
  } catch (const Error& error) {
    // An update that began and failed must not pass for a success.
    if (!cached || (revision && options.update)) throw;
    log(LogLevel::Warning, "{}; using the cached copy", error.what());
    return *cached;
  }
}

}  // namespace myna
