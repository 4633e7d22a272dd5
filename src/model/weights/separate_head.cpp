#include "model/weights/separate_head.h"

#include <algorithm>

#include "base/error.h"
#include "model/weights/prepare.h"
#include "model/weights/roles.h"

namespace myna {
namespace {

int64_t own_layers(const Metadata& metadata, const std::string& architecture) {
  return metadata.integer(architecture + ".block_count").value_or(0) -
         metadata.integer(architecture + ".nextn_predict_layers").value_or(0);
}

}  // namespace

bool is_separate_head(const Checkpoint& checkpoint) {
  const auto has = [&](std::string_view part) {
    return std::any_of(checkpoint.tensors.begin(), checkpoint.tensors.end(),
                       [&](const auto& entry) { return entry.first.find(part) != part.npos; });
  };
  return checkpoint.kind == Checkpoint::Kind::Gguf && has(".nextn.") && !has("blk.0.");
}

Model load_with_head(const Checkpoint& checkpoint, const Checkpoint& head, ModelOptions options) {
  options.drafts = false;
  Checkpoint whole =
      checkpoint.kind == Checkpoint::Kind::Gguf ? checkpoint : as_gguf(checkpoint, options);
  const std::string* stated = whole.metadata.text("general.architecture");
  const std::string architecture = stated ? *stated : "";
  const int64_t layers = own_layers(whole.metadata, architecture);
  require(layers > 0 && own_layers(head.metadata, architecture) == layers,
          "{} is not the head of a {} model with {} layers", head.path.string(), architecture,
          layers);

  std::erase_if(whole.tensors, [&](const auto& entry) { return layer_of(entry.first) >= layers; });
  // Its copies of the embeddings and of the output matrix are left out.
  for (const auto& entry : head.tensors) {
    if (layer_of(entry.first) == layers) whole.tensors.insert(entry);
  }
  whole.metadata.entries[architecture + ".block_count"] = {MetadataType::U32, layers + 1};
  whole.metadata.entries[architecture + ".nextn_predict_layers"] = {MetadataType::U32, int64_t{1}};
  options.drafts = true;
  return load_prepared_model(whole, options);
}

}  // namespace myna
