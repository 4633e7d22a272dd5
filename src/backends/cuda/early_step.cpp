#include "backends/cuda/early_step.h"

#include <algorithm>

#include "backends/cuda/patterns.h"

namespace myna::cuda {

bool EarlyStep::can_follow(const Program& program, const BatchShape& shape, const Batch& batch) {
  if (shape.tokens != 1 || shape.candidates == 0 || shape.embedding_floats > 0 ||
      batch.draws.size() != 1 || !batch.draws[0].goes_on || batch.draws[0].top_k <= 0 ||
      (batch.sequences[0].position + 1) % page_tokens == 0) {
    return false;
  }
  // The spare slot can only take the place of another if all of it is written.
  const std::vector<Node>& nodes = program.entries[shape.entry].nodes;
  return program.slots.empty() ||
         std::count_if(nodes.begin(), nodes.end(), carries_slot) == std::ssize(program.slots);
}

EarlyStep::EarlyStep(const BatchShape& shape, const Batch& batch, int32_t token)
    : shape_(shape),
      token_(token),
      position_(batch.sequences[0].position + 1),
      slot_(batch.sequences[0].slot),
      source_length_(batch.sequences[0].source_length) {
  for (const std::span<const int32_t> pages : batch.sequences[0].pages)
    pages_.emplace_back(pages.begin(), pages.end());
}

bool EarlyStep::is(const BatchShape& shape, const Batch& batch) const {
  const SequenceStep& sequence = batch.sequences[0];
  if (shape != shape_ || batch.tokens[0] != token_ || sequence.position != position_ ||
      sequence.slot != slot_ || sequence.source_length != source_length_) {
    return false;
  }
  // A page may have left its window meanwhile.
  const auto agrees = [](int32_t asked, int32_t used) { return asked < 0 || asked == used; };
  for (size_t pool = 0; pool < pages_.size(); ++pool) {
    if (!std::ranges::equal(sequence.pages[pool], pages_[pool], agrees)) return false;
  }
  return true;
}

bool EarlyStep::reads(StateBlock block) const {
  if (block.pool == StateBlock::slots) return block.index == slot_;
  return std::ranges::count(pages_.at(block.pool), block.index) > 0;
}

}  // namespace myna::cuda
