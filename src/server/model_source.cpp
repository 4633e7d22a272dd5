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

std::string without_part_number(std::string stem) {
  constexpr std::string_view shape = "-00001-of-00002";
  const size_t mark = stem.rfind("-of-");
  if (stem.size() > shape.size() && mark == stem.size() - shape.size() + shape.find("-of-")) {
    stem.resize(stem.size() - shape.size());
  }
  return stem;
}

using PathsByName = std::map<std::string, std::filesystem::path>;

/// The first part of each.
PathsByName gguf_models(const std::filesystem::path& folder) {
  PathsByName models;
  for (const auto& entry : sorted_entries(folder)) {
    const std::string name = without_part_number(entry.stem());
    if (entry.extension() == ".gguf" && name.find("mmproj") == std::string::npos) {
      models.emplace(name, entry);
    }
  }
  return models;
}

}  // namespace

bool ModelSource::answers_to(std::string_view name) const {
  return std::any_of(names.begin(), names.end(), [&](const std::string& known) {
    return plain_model_name(known) == plain_model_name(name);
  });
}

std::string_view plain_model_name(std::string_view name) {
  for (const std::string_view prefix : {"https://", "hf.co/", "huggingface.co/"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  constexpr std::string_view tag = ":latest";
  if (name.ends_with(tag)) name.remove_suffix(tag.size());
  return name;
}

std::vector<ModelSource> find_models(const std::filesystem::path& folder) {
  PathsByName models = gguf_models(folder);
  for (const auto& entry : sorted_entries(folder)) {
    std::error_code unreadable;
    const bool is_checkpoint = std::filesystem::exists(entry / "config.json", unreadable);
    if (unreadable || !std::filesystem::is_directory(entry, unreadable)) continue;
    const PathsByName inside = gguf_models(entry);
    if (inside.empty() && is_checkpoint) models.emplace(entry.filename(), entry);
    for (const auto& [name, file] : inside) {
      models.emplace(inside.size() == 1 ? entry.filename().string() : name, file);
    }
  }
  std::vector<ModelSource> sources;
  sources.reserve(models.size());
  for (const auto& [name, path] : models)
    sources.push_back({{name}, path, weight_file_bytes(path)});
  return sources;
}

std::vector<std::filesystem::path> weight_files(const std::filesystem::path& model) {
  std::error_code absent;
  const bool is_folder = std::filesystem::is_directory(model, absent);
  const std::string whole_name = without_part_number(model.stem());
  if (absent) return {};
  if (!is_folder && whole_name == model.stem()) return {model};

  std::map<std::string, std::vector<std::filesystem::path>> by_extension;
  for (const auto& file : sorted_entries(is_folder ? model : absolute(model).parent_path())) {
    if (is_folder || without_part_number(file.stem()) == whole_name) {
      by_extension[file.extension()].push_back(file);
    }
  }
  for (const char* extension : {".safetensors", ".bin", ".gguf"}) {
    if (by_extension.contains(extension)) return by_extension[extension];
  }
  return {};
}

size_t weight_file_bytes(const std::filesystem::path& model) {
  size_t bytes = 0;
  for (const auto& file : weight_files(model)) {
    std::error_code error;
    const size_t size = std::filesystem::file_size(file, error);
    if (!error) bytes += size;
  }
  return bytes;
}

int64_t modified_time(const ModelSource& source) {
  std::error_code error;
  const auto time = std::filesystem::last_write_time(source.location, error);
  if (error) return 0;
  const auto since_1970 = std::chrono::file_clock::to_sys(time).time_since_epoch();
  return std::chrono::duration_cast<std::chrono::seconds>(since_1970).count();
}

}  // namespace myna::server
