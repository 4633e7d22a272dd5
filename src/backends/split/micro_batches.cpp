#include "backends/split/micro_batches.h"

namespace myna {

std::vector<Batch> cut_into_micro_batches(const Batch& batch, const PlanOptions& limits) {
  const Batch empty{
      .spans = batch.spans, .embeddings = batch.embeddings, .candidates = batch.candidates};
  const auto is_full = [&](const Batch& micro) {
    return batch.spans.empty() && (std::ssize(micro.tokens) == limits.max_tokens ||
                                   std::ssize(micro.outputs) == limits.max_outputs);
  };
  std::vector<Batch> micros = {empty};
  auto output = batch.outputs.begin();
  int token = 0;
  for (const SequenceStep& sequence : batch.sequences) {
    for (int i = 0; i < sequence.count; ++i, ++token) {
      if (is_full(micros.back())) micros.push_back(empty);
      Batch& micro = micros.back();
      if (i == 0 || micro.sequences.empty()) {
        SequenceStep& piece = micro.sequences.emplace_back(sequence);
        piece.position += i;
        piece.count = 0;
      }
      ++micro.sequences.back().count;
      if (output != batch.outputs.end() && *output == token) {
        micro.outputs.push_back(static_cast<int32_t>(micro.tokens.size()));
        ++output;
      }
      micro.tokens.push_back(batch.tokens[token]);
    }
  }
  return micros;
}

}  // namespace myna
