#include "model/weights/convert.h"

#include <set>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "checkpoint/gguf/reader.h"
#include "formats/computed.h"
#include "model/weights/prepare.h"
#include "model/weights/roles.h"
#include "text/chat_template.h"
#include "text/tokenizer.h"
#include "text/tokenizer_metadata.h"

namespace myna {
namespace {

void add_text_keys(const Checkpoint& folder, Checkpoint& file) {
  const auto table = file.tensors.find("token_embd.weight");
  TokenizerMetadata keys =
      tokenizer_metadata(folder.path, table == file.tensors.end() ? 0 : table->second.row_count());
  for (const std::string& warning : keys.warnings) log(LogLevel::Warning, "{}", warning);
  file.metadata.entries.merge(keys.metadata.entries);
  const auto tokenizer = load_tokenizer(folder);
  if (!tokenizer) return;
  std::vector<std::string> other_names;
  for (const auto& [name, text] : read_chat_template_sources(folder, *tokenizer).templates) {
    file.metadata.entries["tokenizer.chat_template" + (name == "default" ? "" : "." + name)] = {
        MetadataType::String, text};
    if (name != "default") other_names.push_back(name);
  }
  if (!other_names.empty())
    file.metadata.entries["tokenizer.chat_templates"] = {MetadataType::String, other_names};
}

/// In the hub's cache, the folder is models--OWNER--NAME/snapshots/COMMIT.
std::string name_of_folder(const std::filesystem::path& path) {
  const std::filesystem::path folder = std::filesystem::canonical(path);
  const std::string repository = folder.parent_path().parent_path().filename();
  return repository.starts_with("models--") ? repository.substr(repository.rfind("--") + 2)
                                            : folder.filename().string();
}

void complete_from_folder(const Checkpoint& folder, Checkpoint& file) {
  for (const auto& entry : file.metadata.entries) {
    if (entry.first.starts_with("myna."))
      log(LogLevel::Warning, "other engines ignore the key {}, and will compute something else",
          entry.first);
  }
  add_text_keys(folder, file);
  file.metadata.entries["general.type"] = {MetadataType::String, std::string("model")};
  file.metadata.entries["general.name"] = {MetadataType::String, name_of_folder(folder.path)};
  // Other engines take what is never quantized only as F32.
  for (auto& [name, tensor] : file.tensors) {
    const bool is_narrow = tensor.type != TensorType::F32 && !holds_integers(tensor.type);
    if (is_narrow && role_of(name, tensor, true) == TensorRole::Exact)
      tensor = recoded(tensor, {TensorType::F32});
  }
}

std::string key_prefix_of(const Metadata& metadata) {
  const std::string* architecture = metadata.text("general.architecture");
  return architecture ? *architecture : "";
}

void apply_key_overrides(const Metadata& overrides, Metadata& metadata) {
  for (auto [key, value] : overrides.entries) {
    // Other engines take a count only as a U32.
    const auto* integer = std::get_if<int64_t>(&value.value);
    if (integer && value.type == MetadataType::I64 && std::in_range<uint32_t>(*integer))
      value.type = MetadataType::U32;
    metadata.entries[key.starts_with("*.") ? key_prefix_of(metadata) + key.substr(1) : key] = value;
  }
}

void prune_layers(const std::set<int>& pruned, Checkpoint& file) {
  const std::string prefix = key_prefix_of(file.metadata) + ".";
  const int64_t layers = file.metadata.integer(prefix + "block_count").value_or(0);
  require(*pruned.begin() >= 0 && *pruned.rbegin() < layers && std::ssize(pruned) < layers,
          "cannot prune those layers: the model has layers 0 to {}, and needs one", layers - 1);
  for (auto& [name, tensor] : std::exchange(file.tensors, {})) {
    const int layer = name.starts_with("blk.") ? layer_of(name) : -1;
    if (pruned.contains(layer)) continue;
    const auto removed = std::distance(pruned.begin(), pruned.lower_bound(layer));
    file.tensors[layer < 0 ? name
                           : fmt::format("blk.{}.{}", layer - removed,
                                         name.substr(name.find('.', 4) + 1))] = tensor;
  }
  for (auto& [key, entry] : file.metadata.entries) {
    auto* list = std::get_if<std::vector<int64_t>>(&entry.value);
    if (!key.starts_with(prefix) || key.ends_with("sections") || !list ||
        std::ssize(*list) != layers)
      continue;
    for (auto layer = pruned.rbegin(); layer != pruned.rend(); ++layer)
      list->erase(list->begin() + *layer);
  }
  file.metadata.entries[prefix + "block_count"].value = layers - std::ssize(pruned);
}

void warn_of_rare_types(const Checkpoint& file) {
  std::set<TensorType> rare;
  for (const auto& entry : file.tensors) {
    if (entry.second.type >= TensorType::F8_E4M3) rare.insert(entry.second.type);
  }
  for (const TensorType type : rare)
    log(LogLevel::Warning, "most builds of llama.cpp cannot read {} tensors", format_of(type).name);
}

}  // namespace

Checkpoint convert(const std::filesystem::path& path, const ConvertOptions& options) {
  const WeightOptions& weights = options.model.weights;
  const QuantizeOptions& types = options.quantize;
  Checkpoint source = open_checkpoint(path, weights.reading);
  const bool is_folder = source.kind == Checkpoint::Kind::HuggingFace;
  const bool is_copy = weights.adapters.empty() && types.mix.empty() && types.file_bytes == 0 &&
                       types.overrides.empty() && !types.embedding_type && !types.output_type;
  // A copy keeps its tensors of scales as they are.
  if (is_copy && !is_folder) source = gguf::open(source.path, weights.reading);

  Checkpoint file = with_adapters(source, options.model);
  if (file.kind == Checkpoint::Kind::HuggingFace) file = as_gguf(file, options.model);
  if (is_folder) complete_from_folder(source, file);
  file.metadata.entries.insert(source.metadata.entries.begin(), source.metadata.entries.end());
  if (!options.pruned_layers.empty())
    prune_layers({options.pruned_layers.begin(), options.pruned_layers.end()}, file);
  if (is_folder || !is_copy) quantize(file, types);
  apply_key_overrides(options.model.overrides, file.metadata);
  warn_of_rare_types(file);
  return file;
}

}  // namespace myna
