// Telling what a path holds, and gathering a Hugging Face folder's weights.
#include "checkpoint/checkpoint.h"

#include <algorithm>

#include "checkpoint/file_names.h"
#include "checkpoint/gguf/reader.h"
#include "checkpoint/gguf/scales.h"
#include "checkpoint/packed/unpack.h"
#include "checkpoint/safetensors.h"
#include "checkpoint/torch/reader.h"

namespace myna {
namespace {

FileNames folder_files(const std::filesystem::path& folder) {
  std::error_code error;
  FileNames files;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    files.push_back(entry.path().filename().string());
  }
  if (error) fail(ErrorKind::System, "cannot read {}: {}", folder.string(), error.message());
  std::sort(files.begin(), files.end());
  return files;
}

TensorMap read_weight_file(const std::filesystem::path& path) {
  return path.extension() == ".safetensors" ? read_safetensors(path) : torch::read_tensors(path);
}

TensorMap read_indexed_shards(const std::filesystem::path& index_path) {
  const auto index = read_shard_index(index_path);
  TensorMap tensors;
  for (const std::string& shard : shard_files(index)) {
    TensorMap held = read_weight_file(index_path.parent_path() / shard);
    // Where several shards hold a tensor, the index decides.
    std::erase_if(held, [&](const auto& tensor) {
      const auto listed = index.find(tensor.first);
      return listed != index.end() && listed->second != shard;
    });
    tensors.merge(held);
  }
  for (const auto& [name, shard] : index) {
    require(tensors.contains(name), "{} lacks the tensor {}, which {} places there", shard, name,
            index_path.string());
  }
  return tensors;
}

/// Those of heads and of Dense modules, each under the name of its file or folder.
void add_companion_tensors(const std::filesystem::path& folder, TensorMap& tensors) {
  const auto add = [&](const std::string& owner, const std::filesystem::path& path) {
    for (const auto& [name, tensor] : read_weight_file(path))
      tensors.emplace(fmt::format("{}.{}", owner, name), tensor);
  };
  const FileNames files = folder_files(folder);
  for (const std::string& file : head_weight_files(files))
    add(file.substr(0, file.rfind('.')), folder / file);
  for (const std::string& module : files) {
    if (!is_dense_module(module) || !std::filesystem::is_directory(folder / module)) continue;
    for (const std::string& file : choose_weight_files(folder_files(folder / module)))
      add(module, folder / module / file);
  }
}

Checkpoint open_folder(const std::filesystem::path& folder, const FileNames& weight_files) {
  Checkpoint checkpoint{Checkpoint::Kind::HuggingFace, folder};
  for (const std::string& file : weight_files) {
    const auto path = folder / file;
    TensorMap held = is_shard_index(file) ? read_indexed_shards(path) : read_weight_file(path);
    checkpoint.tensors.merge(held);
    if (!held.empty()) {
      fail("{} repeats the tensor {} of another file: name the one to use", path.string(),
           held.begin()->first);
    }
  }
  add_companion_tensors(folder, checkpoint.tensors);
  with_context(folder.string(), [&] { unpack_weights(checkpoint.tensors, folder); });
  return checkpoint;
}

Checkpoint open_gguf(const std::filesystem::path& path, const CheckpointOptions& options) {
  Checkpoint checkpoint = gguf::open(path, options);
  with_context(path.string(), [&] { gguf::fold_scales(checkpoint.tensors); });
  return checkpoint;
}

/// A file of a Hugging Face folder stands for the folder, and a whole file of weights for itself.
Checkpoint open_folder_by_file(const std::filesystem::path& path) {
  const auto folder = path.has_parent_path() ? path.parent_path() : ".";
  const std::string file = path.filename().string();
  const bool is_whole = file != "config.json" && file.find("-of-") == file.npos;
  return open_folder(folder,
                     is_whole ? FileNames{file} : choose_weight_files(folder_files(folder)));
}

}  // namespace

Checkpoint open_checkpoint(const std::filesystem::path& path, const CheckpointOptions& options) {
  std::error_code ignored;  // Opening the path reports the cause.
  if (!std::filesystem::is_directory(path, ignored)) {
    const std::string file = path.filename().string();
    const bool belongs_to_folder = file == "config.json" || file.ends_with(".safetensors") ||
                                   file.starts_with("pytorch_model") || is_shard_index(file);
    return belongs_to_folder && !file.ends_with(".gguf") ? open_folder_by_file(path)
                                                         : open_gguf(path, options);
  }
  const FileNames files = folder_files(path);
  const FileNames weight_files = choose_weight_files(files);
  const FileNames models = gguf_models(files);
  if (!weight_files.empty() || models.empty()) return open_folder(path, weight_files);
  require(models.size() == 1, "{} holds several models; name one of {}", path.string(),
          list_text(models));
  return open_gguf(path / models.front(), options);
}

}  // namespace myna
