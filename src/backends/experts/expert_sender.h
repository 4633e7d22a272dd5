// Sends experts from the host's memory into the stacks of a GPU.
#pragma once

#include <optional>

#include "backends/cpu/thread_pool.h"
#include "backends/experts/expert_cut.h"
#include "backends/experts/expert_dispatch.h"
#include "backends/stack_writer.h"

namespace myna {

class ExpertSender {
 public:
  struct Options {
    int threads = 1;
    bool packs_ahead = false;  ///< Keeps all experts as the GPU wants them, in pinned memory.
    bool reads_drive = false;  ///< Otherwise the mapped file.
  };

  ExpertSender(const Program& program, const std::vector<ExpertLayer>& layers,
               const std::vector<ExpertCut::Stacks>& stacks, StackWriter& writer,
               const Options& options);

  /// Whether each expert is converted when it is sent.
  bool must_pack() const { return pool_.has_value(); }

  /// Starts to copy these experts to their places.
  void send(int layer, std::span<const int> experts, const ExpertDispatch& dispatch);

 private:
  struct Source {
    std::vector<Tensor> tensors;
    ExpertCut::Stacks stacks;
    std::vector<size_t> offsets;  ///< Of each tensor's member in a packed expert, then its size.
    std::byte* packed = nullptr;  ///< All experts, if they are packed ahead.
  };

  void pack_ahead();
  void pack(const Source& source, size_t tensor, int expert, std::byte* packed_expert) const;
  void add_copies(const Source& source, const std::byte* packed, ExpertPlace place);

  StackWriter& writer_;
  bool reads_drive_;
  std::vector<Source> sources_;
  std::optional<cpu::ThreadPool> pool_;
  std::span<std::byte> transit_;
  std::vector<StackWriter::Copy> copies_;
};

/// The least pinned memory through which experts pass when they are not packed ahead.
inline constexpr size_t expert_transit_bytes = size_t{64} << 20;

}  // namespace myna
