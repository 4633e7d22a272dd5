#include "backends/experts/expert_sender.h"

#include <algorithm>

#include "base/drive_reader.h"
#include "base/error.h"
#include "base/log.h"

namespace myna {

ExpertSender::ExpertSender(const Program& program, const std::vector<ExpertLayer>& layers,
                           const std::vector<ExpertCut::Stacks>& stacks, StackWriter& writer,
                           const Options& options)
    : writer_(writer), reads_drive_(options.reads_drive), pool_(std::in_place, options.threads) {
  size_t transit_bytes = expert_transit_bytes;
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    Source source{.stacks = stacks[layer], .offsets = {0}};
    for (const int weight : layers[layer].weights)
      source.tensors.push_back(program.weights[weight].tensor);
    for (const int stack : source.stacks.cached)
      source.offsets.push_back(source.offsets.back() + writer.packed_bytes(stack));
    transit_bytes = std::max(transit_bytes, source.offsets.back());
    sources_.push_back(std::move(source));
  }
  if (options.packs_ahead) pack_ahead();
  if (must_pack()) transit_ = {writer.allocate(transit_bytes), transit_bytes};
}

void ExpertSender::pack_ahead() {
  try {
    pool_->for_each(static_cast<int>(sources_.size()), [&](int layer, int) {
      Source& source = sources_[layer];
      source.packed = writer_.allocate(source.offsets.back() * source.tensors[0].shape[0]);
    });
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::OutOfMemory) throw;
    log(LogLevel::Warning, "prompts will be slower, since experts cannot be kept ready: {}",
        error.what());
    return;
  }
  for (const Source& source : sources_) {
    pool_->for_each(static_cast<int>(source.tensors[0].shape[0]), [&](int expert, int) {
      for (size_t i = 0; i < source.tensors.size(); ++i)
        pack(source, i, expert, source.packed + expert * source.offsets.back());
    });
    for (const Tensor& tensor : source.tensors) tensor.data->release(0, tensor.row_count());
  }
  pool_.reset();
}

void ExpertSender::pack(const Source& source, size_t tensor, int expert,
                        std::byte* packed_expert) const {
  std::optional<DriveReader> reader;
  if (reads_drive_) reader.emplace();
  const Tensor& stack = source.tensors[tensor];
  const int64_t rows = stack.row_count() / stack.shape[0];
  std::vector<std::byte> scratch;
  writer_.pack(source.stacks.cached[tensor], stack.data->rows(expert * rows, rows, scratch),
               packed_expert + source.offsets[tensor]);
  if (!transit_.empty()) stack.data->release(expert * rows, rows);
}

void ExpertSender::add_copies(const Source& source, const std::byte* packed, ExpertPlace place) {
  const std::vector<int>& stacks =
      place.kind == ExpertPlace::Kind::Cached ? source.stacks.cached : source.stacks.staged;
  for (size_t i = 0; i < stacks.size(); ++i)
    copies_.push_back({packed + source.offsets[i], stacks[i], place.slot});
}

void ExpertSender::send(int layer, std::span<const int> experts, const ExpertDispatch& dispatch) {
  const Source& source = sources_[layer];
  const size_t expert_bytes = source.offsets.back(), tensors = source.tensors.size();
  const size_t at_once = must_pack() ? transit_.size() / expert_bytes : experts.size();
  while (!experts.empty()) {
    const std::span<const int> round = experts.first(std::min(at_once, experts.size()));
    experts = experts.subspan(round.size());
    if (must_pack()) {
      writer_.wait();
      pool_->for_each(static_cast<int>(round.size() * tensors), [&](size_t item, int) {
        pack(source, item % tensors, round[item / tensors],
             &transit_[item / tensors * expert_bytes]);
      });
    }
    copies_.clear();
    for (size_t i = 0; i < round.size(); ++i) {
      const std::byte* packed =
          must_pack() ? &transit_[i * expert_bytes] : source.packed + round[i] * expert_bytes;
      add_copies(source, packed, dispatch.place(round[i]));
    }
    writer_.start(copies_);
  }
}

}  // namespace myna
