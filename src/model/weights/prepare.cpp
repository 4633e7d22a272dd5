#include "model/weights/prepare.h"

#include "model/weights/adapters.h"
#include "model/weights/quantize.h"

namespace myna {
namespace {

Checkpoint in_gguf_form(const Checkpoint& checkpoint, const ModelOptions& options) {
  return checkpoint.kind == Checkpoint::Kind::Gguf ? checkpoint : as_gguf(checkpoint, options);
}

/// An adapter of the embeddings does not apply where their table also serves as the output matrix.
void keep_tied_output(const Checkpoint& base, Checkpoint& adapted) {
  const auto before = base.tensors.find("token_embd.weight");
  if (before == base.tensors.end() || adapted.tensors.at(before->first).data == before->second.data)
    return;
  adapted.tensors.emplace("output.weight", before->second);
}

}  // namespace

Checkpoint as_gguf(const Checkpoint& checkpoint, const ModelOptions& options) {
  Model model = load_model(checkpoint, options);
  Checkpoint view{Checkpoint::Kind::Gguf, checkpoint.path, std::move(model.metadata)};
  for (NamedTensor& tensor : model.tensors)
    view.tensors.emplace(std::move(tensor.name), std::move(tensor.tensor));
  return view;
}

Checkpoint with_adapters(Checkpoint checkpoint, const ModelOptions& options) {
  for (const AdapterChoice& choice : options.weights.adapters) {
    const Checkpoint base = in_gguf_form(checkpoint, options);
    with_context("the adapter " + choice.path.string(), [&] {
      const Adapter adapter = read_adapter(choice);
      if (adapter.kind == Checkpoint::Kind::Gguf) checkpoint = base;
      if (adapter.kind == checkpoint.kind) {
        merge_adapter(adapter, checkpoint);
        checkpoint = in_gguf_form(checkpoint, options);
      } else {
        add_adapter_deltas(adapter, checkpoint);
        checkpoint = as_gguf(checkpoint, options);
      }
    });
    keep_tied_output(base, checkpoint);
  }
  return checkpoint;
}

Model load_prepared_model(const Checkpoint& checkpoint, const ModelOptions& options) {
  const WeightOptions& weights = options.weights;
  require(weights.importance_file.empty() || !weights.mix.empty(),
          "--imatrix has no use without --quantize");
  if (weights.adapters.empty() && weights.mix.empty()) return load_model(checkpoint, options);
  Checkpoint prepared = in_gguf_form(with_adapters(checkpoint, options), options);
  if (!weights.mix.empty()) {
    quantize(prepared,
             {.mix = weights.mix, .importance_file = weights.importance_file, .for_file = false});
  }
  return load_model(prepared, options);
}

}  // namespace myna
