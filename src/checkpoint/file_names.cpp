#include "checkpoint/file_names.h"

#include <algorithm>
#include <cctype>

#include "checkpoint/gguf/parts.h"

namespace myna {
namespace {

std::string lower_case_name(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) letter = std::tolower(static_cast<unsigned char>(letter));
  return lower;
}

/// 0 for no match; higher is closer. Both are in lower case.
int tag_closeness(std::string_view path, const std::string& tag) {
  const auto follows = [&](size_t at, std::string_view marks) {
    return at == 0 || marks.find(path[at - 1]) != marks.npos;
  };
  int best = 0;
  for (size_t at = path.find(tag); at != path.npos; at = path.find(tag, at + 1)) {
    if (at + tag.size() == path.size() || !follows(at + tag.size() + 1, ".-/")) continue;
    // Q4_K_XL is a closer match for that tag than UD-Q4_K_XL, a recipe of its own.
    const bool is_recipe = path.substr(0, at).ends_with("ud-");
    best = std::max(best, !follows(at, ".-_/") ? 1 : is_recipe ? 2 : 3);
  }
  return best;
}

}  // namespace

bool stays_inside_folder(std::string_view path) {
  const auto is_forbidden = [](unsigned char letter) { return letter < ' ' || letter == '\\'; };
  const std::string enclosed = "/" + std::string(path) + "/";
  return std::none_of(path.begin(), path.end(), is_forbidden) && enclosed.find("//") == path.npos &&
         enclosed.find("/./") == path.npos && enclosed.find("/../") == path.npos;
}

bool is_shard_index(std::string_view file) { return file.ends_with(".index.json"); }

bool is_head_config(std::string_view file) {
  return file.ends_with("_head_config.json") && file.find('/') == file.npos &&
         !file.starts_with('.');
}

FileNames head_weight_files(const FileNames& files) {
  FileNames heads;
  for (const std::string& file : files) {
    if (!is_head_config(file)) continue;
    const std::string weights = file.substr(0, file.rfind("_config")) + ".safetensors";
    if (std::find(files.begin(), files.end(), weights) != files.end()) heads.push_back(weights);
  }
  return heads;
}

FileNames choose_weight_files(const FileNames& files) {
  for (const char* usual : {"model.safetensors", "model.safetensors.index.json",
                            "pytorch_model.bin", "pytorch_model.bin.index.json"}) {
    if (std::find(files.begin(), files.end(), usual) != files.end()) return {usual};
  }
  const FileNames heads = head_weight_files(files);
  FileNames others;
  for (const std::string& file : files) {
    if (file.ends_with(".safetensors") && file.find('/') == file.npos &&
        !file.starts_with("adapter_") && !file.starts_with('.') &&
        std::find(heads.begin(), heads.end(), file) == heads.end()) {
      others.push_back(file);
    }
  }
  return others;
}

FileNames gguf_models(const FileNames& files) {
  FileNames models;
  for (const std::string& file : files) {
    const std::string name = lower_case_name(file.substr(file.rfind('/') + 1));
    const auto part = gguf::parse_part_name(file);
    if (name.ends_with(".gguf") && name.find("mmproj") == name.npos && !name.starts_with("mtp-") &&
        !name.starts_with("imatrix") && !name.ends_with("imatrix.gguf") &&
        (!part || part->number == 1)) {
      models.push_back(file);
    }
  }
  return models;
}

FileNames gguf_models_tagged(const FileNames& files, std::string_view tag) {
  FileNames closest;
  int best = 1;
  for (const std::string& model : gguf_models(files)) {
    const int closeness = tag_closeness(lower_case_name(model), lower_case_name(tag));
    if (closeness > best) closest.clear();
    if (closeness >= best) closest.push_back(model);
    best = std::max(best, closeness);
  }
  return closest;
}

std::string gguf_tag(const std::string& file) {
  const auto part = gguf::parse_part_name(file);
  const std::string stem = part ? part->prefix : file.substr(0, file.rfind('.'));
  const size_t start = stem.find_last_of("-./") + 1;
  return stem.substr(lower_case_name(stem.substr(0, start)).ends_with("-ud-") ? start - 3 : start);
}

std::string list_text(const FileNames& files) {
  constexpr size_t shown = 30;
  std::string text;
  for (size_t i = 0; i < std::min(files.size(), shown); ++i) text += (i ? ", " : "") + files[i];
  if (files.size() > shown) text += " and " + std::to_string(files.size() - shown) + " more";
  return files.empty() ? "none" : text;
}

}  // namespace myna
