// Groups a graph's nodes into stages. The threads meet once for each stage, and what stays inside
// one never leaves their caches.
#pragma once

#include <functional>
#include <optional>

#include "graph/program.h"

namespace myna::cpu {

/// A value as it is computed, or quantized for a matrix product.
struct Buffer {
  ValueId value;
  bool quantized = false;

  size_t index() const { return 2 * static_cast<size_t>(value) + (quantized ? 1 : 0); }
};

/// One or two Linears of one input, and perhaps the Map that alone uses them: a gated activation,
/// or the addition of a residual.
struct ProductJob {
  std::vector<ValueId> linears;
  Buffer result;  ///< That of the Map, or of the only Linear.
};

struct StageOutline {
  enum class Kind {
    Chain,     ///< Light operations, which a thread applies one after another to a row.
    Products,  ///< Matrix products that share their input.
    Single,    ///< One other heavy operation.
  };
  Kind kind;
  Rows rows;
  std::vector<Buffer> writes;  ///< In the order in which they are computed.
  std::vector<Buffer> reads;
  std::vector<ProductJob> jobs;
};

/// For a view that is a run of its input's row and so needs no memory, where that run starts.
std::optional<int64_t> alias_offset(const Graph& graph, ValueId value);

/// `takes_quantized` says whether the matrix of a Weight node multiplies quantized activations.
std::vector<StageOutline> schedule(const Graph& graph,
                                   const std::function<bool(const Node&)>& takes_quantized);

}  // namespace myna::cpu
