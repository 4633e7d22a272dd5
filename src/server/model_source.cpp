#include "server/model_source.h"

#include <algorithm>
#include <chrono>
#include <map>

#include "base/error.h"

namespace myna::server {
namespace {

std::vector<std::filesystem::path> sorted_entries(const std::filesystem::path& folder) {
  std::error_code error;
  std::vector<std::filesystem::path> entries(std::filesystem::directory_iterator(folder, error),
                                             {});
  if (error) fail(ErrorKind::System, "cannot list {}: {}", folder.string(), error.message());
  std::sort(entries.begin(), entries.end());
  return entries;
}

size_t size_or_zero(const std::filesystem::path& file) {
  std::error_code error;
  const size_t size = std::filesystem::file_size(file, error);
  return error ? 0 : size;
}

std::string without_part_number(std::string stem) {
  constexpr std::string_view shape = "-00001-of-00002";
  const size_t mark = stem.rfind("-of-");
  if (stem.size() > shape.size() && mark == stem.size() - shape.size() + shape.find("-of-")) {
    stem.resize(stem.size() - shape.size());
  }
  return stem;
}

std::map<std::string, ModelSource> gguf_models(const std::vector<std::filesystem::path>& entries) {
  std::map<std::string, ModelSource> models;
  for (const auto& entry : entries) {
    const std::string name = without_part_number(entry.stem());
    if (entry.extension() != ".gguf" || name.find("mmproj") != std::string::npos) continue;
    models.try_emplace(name, ModelSource{.location = entry}).first->second.bytes +=
        size_or_zero(entry);
  }
  return models;
}

ModelSource checkpoint_folder(const std::filesystem::path& folder) {
  std::map<std::string, size_t> bytes_by_extension;
  for (const auto& file : sorted_entries(folder)) {
    bytes_by_extension[file.extension()] += size_or_zero(file);
  }
  return {.location = folder,
          .bytes = std::max(bytes_by_extension[".safetensors"], bytes_by_extension[".bin"])};
}

}  // namespace

std::vector<ModelSource> find_models(const std::filesystem::path& folder) {
  const auto entries = sorted_entries(folder);
  auto models = gguf_models(entries);
  for (const auto& entry : entries) {
    std::error_code unreadable;
    const bool is_checkpoint = std::filesystem::exists(entry / "config.json", unreadable);
    if (unreadable || !std::filesystem::is_directory(entry, unreadable)) continue;
    const auto inside = gguf_models(sorted_entries(entry));
    if (inside.empty() && is_checkpoint) models.emplace(entry.filename(), checkpoint_folder(entry));
    for (const auto& [name, source] : inside) {
      models.emplace(inside.size() == 1 ? entry.filename().string() : name, source);
    }
  }
  std::vector<ModelSource> result;
  for (auto& [name, source] : models) {
    source.names = {name};
    result.push_back(std::move(source));
  }
  return result;
}

int64_t modified_time(const ModelSource& source) {
  std::error_code error;
  const auto time = std::filesystem::last_write_time(source.location, error);
  if (error) return 0;
  const auto since_1970 = std::chrono::file_clock::to_sys(time).time_since_epoch();
  return std::chrono::duration_cast<std::chrono::seconds>(since_1970).count();
}

}  // namespace myna::server
