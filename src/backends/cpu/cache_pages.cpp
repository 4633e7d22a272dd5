#include "backends/cpu/cache_pages.h"

#include <algorithm>
#include <cstring>

namespace myna::cpu {
namespace {

bool is_read_only_as_keys(const Program& program, int cache) {
  for (const Graph& graph : program.entries) {
    for (const Node& node : graph.nodes) {
      const auto* attention = node.as<op::Attention>();
      const auto* read = node.as<op::CacheRead>();
      if ((attention != nullptr && attention->values == cache) ||
          (read != nullptr && read->cache == cache)) {
        return false;
      }
    }
  }
  return program.caches[cache].stride == 1;
}

/// Writes `count` of a key's `size` values, from `first`, into a transposed page.
template <class T>
void write_column(void* page, int size, int row, int first, const T* values, int count) {
  const int start = (row / pane_columns * size + first) * pane_columns + row % pane_columns;
  for (int i = 0; i < count; ++i) {
    std::memcpy(static_cast<std::byte*>(page) + (start + i * pane_columns) * sizeof(T), values + i,
                sizeof(T));
  }
}

}  // namespace

CachePages::CachePages(const Program& program, int cache, const PlanOptions& options,
                       const HostState& state, const Kernels& kernels)
    : cache_(program.caches[cache]),
      index_(cache),
      state_(state),
      kernels_(kernels),
      format_(format_of(cache_type(cache_, options))),
      page_rows_(page_tokens / cache_.stride),
      row_bytes_(format_.bytes(cache_.size)),
      head_bytes_(row_bytes_ * page_rows_),
      read_directly_(format_.type == TensorType::F16 || format_.type == TensorType::F32),
      transposed_(read_directly_ && is_read_only_as_keys(program, cache)) {}

void CachePages::prefetch_pane(const SequenceStep& sequence, int row) const {
  const size_t pane_bytes = row_bytes_ * pane_columns;
  for (int head = 0; head < cache_.heads; ++head) {
    const std::byte* pane =
        stored(sequence, row / page_rows_, head) + row % page_rows_ / pane_columns * pane_bytes;
    for (size_t line = 0; line < pane_bytes; line += 64) __builtin_prefetch(pane + line, 1);
  }
}

void CachePages::write(const SequenceStep& sequence, int row, const float* values) const {
  const int size = cache_.size;
  const int within = row % page_rows_;
  if (transposed_ && sequence.count == 1) prefetch_pane(sequence, row);
  for (int head = 0; head < cache_.heads; ++head, values += size) {
    std::byte* page = stored(sequence, row / page_rows_, head);
    if (!transposed_ && format_.type == TensorType::F16) {
      kernels_.narrow_f16(values, size, reinterpret_cast<uint16_t*>(page + within * row_bytes_));
    } else if (!transposed_) {
      format_.encode(values, nullptr, size, page + within * row_bytes_);
    } else if (format_.type == TensorType::F32) {
      write_column(page, size, within, 0, values, size);
    } else {
      constexpr int chunk = 256;
      uint16_t halves[chunk];
      for (int first = 0; first < size; first += chunk) {
        const int count = std::min(chunk, size - first);
        kernels_.narrow_f16(values + first, count, halves);
        write_column(page, size, within, first, halves, count);
      }
    }
  }
}

void CachePages::read(const SequenceStep& sequence, int row, float* values) const {
  for (int head = 0; head < cache_.heads; ++head, values += cache_.size) {
    format_.decode(stored(sequence, row / page_rows_, head) + row % page_rows_ * row_bytes_,
                   cache_.size, values);
  }
}

HeadPage CachePages::keys(const SequenceStep& sequence, int page, int head, int first, int end,
                          float* scratch) const {
  const std::byte* data = stored(sequence, page, head);
  const int pane_stride = cache_.size * pane_columns;
  if (transposed_) return {data, format_.type == TensorType::F16, pane_columns, pane_stride};
  float* decoded = scratch + cache_.size * page_tokens;
  for (int row = first; row < end; ++row) {
    format_.decode(data + row * row_bytes_, cache_.size, decoded);
    write_column(scratch, cache_.size, row, 0, decoded, cache_.size);
  }
  return {scratch, false, pane_columns, pane_stride};
}

HeadPage CachePages::values(const SequenceStep& sequence, int page, int head, int first, int end,
                            float* scratch) const {
  const std::byte* data = stored(sequence, page, head) + first * row_bytes_;
  if (read_directly_) return {data, format_.type == TensorType::F16, cache_.size};
  format_.decode(data, static_cast<int64_t>(end - first) * cache_.size, scratch);
  return {scratch, false, cache_.size};
}

}  // namespace myna::cpu
