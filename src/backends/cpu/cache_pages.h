// How the rows of a cache lie in its pages: by head, and for keys transposed in panes of 16 rows,
// as [pane][size][16], so that writing one row touches few cache lines.
#pragma once

#include "backends/cpu/kernels.h"
#include "backends/host_state.h"

namespace myna::cpu {

/// One head's part of a page, as `page_product` reads it.
struct HeadPage {
  const void* data;
  bool is_f16;
  int stride;
  int pane_stride = pane_columns;
};

class CachePages {
 public:
  CachePages(const Program& program, int cache, const PlanOptions& options, const HostState& state,
             const Kernels& kernels);

  /// `values` is [heads, size].
  void write(const SequenceStep& sequence, int row, const float* values) const;
  void read(const SequenceStep& sequence, int row, float* values) const;

  /// The floats of scratch that `keys` and `values` may need.
  size_t scratch_floats() const { return static_cast<size_t>(cache_.size) * (page_tokens + 1); }
  /// Transposed. Only rows from `first` to `end` need be meaningful.
  HeadPage keys(const SequenceStep& sequence, int page, int head, int first, int end,
                float* scratch) const;
  /// As [rows][size], starting at row `first`.
  HeadPage values(const SequenceStep& sequence, int page, int head, int first, int end,
                  float* scratch) const;

  std::byte* stored(const SequenceStep& sequence, int page, int head) const {
    return state_.page(index_, sequence.pages[cache_.pool][page]) + head * head_bytes_;
  }

  /// Of one head's part of a page.
  size_t head_bytes() const { return head_bytes_; }

 private:
  /// A lone token's stores would wait for the pane's cache lines one after another.
  void prefetch_pane(const SequenceStep& sequence, int row) const;

  const Cache& cache_;
  int index_;
  const HostState& state_;
  const Kernels& kernels_;
  const Format& format_;
  int page_rows_;
  size_t row_bytes_;
  size_t head_bytes_;
  bool read_directly_;
  bool transposed_;
};

}  // namespace myna::cpu
