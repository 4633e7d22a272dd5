// The light operations that read or write sequence state, each as a function of one row.
#include <algorithm>
#include <cstring>

#include "backends/cpu/stage.h"
#include "base/error.h"

namespace myna::cpu {
namespace {

/// A value's rows for the last few tokens: in this step's buffer, or else in a slot, oldest first.
struct RecentRows {
  const Frame& frame;
  const HostState& state;
  Operand x;
  int slot;
  int kept;
  size_t bytes;

  /// Null before the start of the sequence.
  const std::byte* before(int token, int distance) const {
    if (distance > frame.position(token)) return nullptr;
    const int beyond = distance - frame.earlier_tokens(token);
    if (beyond <= 0) return x.row<std::byte>(token - distance);
    return state.slot(slot, frame.sequence(token).slot) + (kept - beyond) * bytes;
  }

  /// Copies the rows that end with the token's own.
  void copy(int token, int count, std::byte* to) const {
    for (int distance = count - 1; distance >= 0; --distance, to += bytes) {
      const std::byte* from = before(token, distance);
      from == nullptr ? std::memset(to, 0, bytes) : std::memcpy(to, from, bytes);
    }
  }

  void keep_for_next_step(int index) const {
    const SequenceStep& sequence = frame.batch->sequences[index];
    copy(frame.first_token[index] + sequence.count - 1, kept, state.slot(slot, sequence.slot));
  }
};

RecentRows recent_rows(const StageContext& context, const Node& node, int slot) {
  return {context.frame,
          context.state,
          context.operand(node, 0),
          slot,
          static_cast<int>(context.program.slots[slot].shape[0]),
          context.input(node, 0).width() * element_bytes(node)};
}

RowStep convolution_step(const StageContext& context, const Node& node, Operand out, int slot) {
  const RecentRows recent = recent_rows(context, node, slot);
  const int channels = static_cast<int>(node.width());
  const int taps = recent.kept + 1;
  const float* kernel = context.operand(node, 1).row(0);
  std::vector<float> by_tap(static_cast<size_t>(taps) * channels);
  for (size_t i = 0; i < by_tap.size(); ++i) by_tap[i] = kernel[i % channels * taps + i / channels];
  return {[=, weigh_rows = context.machine.kernels.weigh_rows](int row, int thread) {
            thread_local std::vector<const float*> x;
            const int terms = std::min(taps, recent.frame.position(row) + 1);
            x.clear();
            for (int distance = terms - 1; distance >= 0; --distance)
              x.push_back(reinterpret_cast<const float*>(recent.before(row, distance)));
            weigh_rows(x.data(), &by_tap[static_cast<size_t>(taps - terms) * channels], terms,
                       channels, out.row(row, thread));
          },
          [recent](int sequence) { recent.keep_for_next_step(sequence); }};
}

RowStep cache_read_step(const StageContext& context, const Node& node, Operand out, int index) {
  const Cache& cache = context.program.caches[index];
  return {[out, &pages = context.caches[index], &frame = context.frame,
           indices = context.operand(node, 0), count = node.shape[0],
           width = cache.heads * cache.size, stride = cache.stride,
           window = context.program.pools[cache.pool].window](int token, int thread) {
    const int position = frame.position(token);
    const int first = window == 0 ? 0 : std::max(position - window + 1, 0) / stride;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t row = indices.row<int64_t>(token, thread)[i];
      float* to = out.row(token, thread) + i * width;
      if (row >= first && row < (position + 1) / stride) {
        pages.read(frame.sequence(token), static_cast<int>(row), to);
      } else {
        std::fill_n(to, width, 0.F);
      }
    }
  }};
}

}  // namespace

RowStep make_state_step(const StageContext& context, ValueId value) {
  const Node& node = context.graph.nodes[value];
  const Operand out = context.operand(Buffer{value});
  if (const auto* write = node.as<op::CacheWrite>()) {
    return {[&pages = context.caches[write->cache], &frame = context.frame,
             x = context.operand(node, 0),
             stride = context.program.caches[write->cache].stride](int token, int thread) {
      const int position = frame.position(token);
      if ((position + 1) % stride == 0)
        pages.write(frame.sequence(token), position / stride, x.row(token, thread));
    }};
  }
  if (const auto* read = node.as<op::CacheRead>())
    return cache_read_step(context, node, out, read->cache);
  if (const auto* convolution = node.as<op::CausalConvolution>()) {
    return convolution_step(context, node, out, convolution->slot);
  }
  if (const auto* history = node.as<op::History>()) {
    const RecentRows recent = recent_rows(context, node, history->slot);
    return {[recent, out](int row, int thread) {
              recent.copy(row, recent.kept + 1, out.row<std::byte>(row, thread));
            },
            [recent](int sequence) { recent.keep_for_next_step(sequence); }};
  }
  fail(ErrorKind::Internal, "{} cannot be part of a chain", operation_name(node.operation));
}

}  // namespace myna::cpu
