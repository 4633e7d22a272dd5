// Groups a graph's nodes into stages. The threads meet once for each stage, and what stays inside
// one never leaves their caches.
#pragma once

#include <functional>
#include <optional>

#include "backends/cpu/kernels.h"
#include "graph/program.h"

namespace myna::cpu {

/// A value as it is computed, or quantized for a matrix product.
struct Buffer {
  ValueId value;
  InputForm form = InputForm::Floats;

  bool is_quantized() const { return form != InputForm::Floats; }
  size_t index() const {
    return input_form_count * static_cast<size_t>(value) + static_cast<size_t>(form);
  }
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

/// `input_form` says how the matrix of a Weight node takes its activations.
std::vector<StageOutline> schedule(const Graph& graph,
                                   const std::function<InputForm(const Node&)>& input_form);

}  // namespace myna::cpu
