// Choosing a model's files by their names, in a folder or in a hub repository alike.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace myna {

/// Paths relative to the folder, with forward slashes, in sorted order.
using FileNames = std::vector<std::string>;

/// True for a relative path whose every step leads down.
bool stays_inside_folder(std::string_view path);

/// The files of a Hugging Face checkpoint's weights, or the one index that lists them.
/// Safetensors are preferred.
FileNames choose_weight_files(const FileNames& files);
bool is_shard_index(std::string_view file);

/// A head that lies beside a model is NAME_head_config.json with NAME_head.safetensors.
bool is_head_config(std::string_view file);
FileNames head_weight_files(const FileNames& files);

/// A folder in which sentence-transformers keeps a layer that follows the pooling.
inline bool is_dense_module(std::string_view folder) { return folder.ends_with("_Dense"); }

/// GGUF files that are models, rather than projectors or matrices; the first part of a split one.
FileNames gguf_models(const FileNames& files);

/// Those of `gguf_models` that carry the quantization tag, in any case. If any carry it as a whole
/// word, only those, so that F16 does not select BF16.
FileNames gguf_models_tagged(const FileNames& files, std::string_view tag);

/// The tag in a GGUF file's name: its last word, as Q4_K_M or UD-Q4_K_XL.
std::string gguf_tag(const std::string& file);

/// The names for a message, shortened if they are many.
std::string list_text(const FileNames& files);

}  // namespace myna
