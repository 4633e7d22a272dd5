// The operations of a graph. A value is a set of rows, one for each token, say, and the shapes
// below are those of one row. A value without rows is a constant, and stands for every row.
// Inputs are listed in order; "weight" means the value of a Weight node, which may be quantized,
// and `?` marks an input that may be `no_value`.
#pragma once

#include <cstdint>
#include <variant>

#include "formats/shape.h"
#include "graph/expression.h"

namespace myna {
namespace op {

// ---- Sources

/// Integer [1] for each token. Given is floats of any shape and rows, which another part of a split
/// program computed; they lie in `Batch::embeddings`, from `column * given_rows(...)`.
struct Input {
  enum class Kind { TokenId, Position, Given } kind;
  int64_t column = 0;  ///< A multiple of 4.
  bool operator==(const Input&) const = default;
};

/// `Program::weights[index]`, as a constant.
struct Weight {
  int index;
  bool operator==(const Weight&) const = default;
};

// ---- Primitives

/// (arguments...) -> their shapes broadcast together, as in NumPy.
struct Map {
  Expression expression;
  bool operator==(const Map&) const = default;
};

/// (x [..., n]) -> [..., 1]
struct Reduce {
  enum class Kind { Sum, Max } kind;
  bool operator==(const Reduce&) const = default;
};

/// (x) -> the node's shape, with out[i, j, ...] = x[offset + i * strides[0] + j * strides[1] ...]
/// counted in elements of the row. Slices, reshapes, transposes and repeats are all views.
struct View {
  int64_t offset;
  Shape strides;
  bool operator==(const View&) const = default;
};

/// (parts...) -> the parts joined along `axis`.
struct Concat {
  int axis;
  bool operator==(const Concat&) const = default;
};

/// (table weight [count, n], ids [k]) -> [k, n]. An id outside the table gives zeros, except that
/// with `takes_embeddings` the id -1 - i gives row i of the batch's ready-made embeddings.
struct Lookup {
  bool takes_embeddings = false;
  bool operator==(const Lookup&) const = default;
};

/// (x [..., n], indices [..., k]) -> [..., k]. An index outside x gives 0.
struct Gather {
  bool operator==(const Gather&) const = default;
};

/// (x [..., n], indices [..., k], values [..., k]) -> x with the values put at the indices. Of
/// equal indices the last wins; one outside x is ignored.
struct Scatter {
  bool operator==(const Scatter&) const = default;
};

/// (x [..., n]) -> Integer [..., k]: indices of the largest, descending. Ties go to the lower
/// index, and NaN counts as minus infinity.
struct TopK {
  bool operator==(const TopK&) const = default;
};

/// (a [..., m, k], b [..., n, k]) -> [..., m, n]: small products within a row.
struct Product {
  bool operator==(const Product&) const = default;
};

/// (x for each token) -> x for each of `Batch::outputs`.
struct SelectOutputs {
  bool operator==(const SelectOutputs&) const = default;
};

/// (x for each token) -> its mean over each of `Batch::spans`.
struct PoolSpans {
  bool operator==(const PoolSpans&) const = default;
};

// ---- State. A slot counts as zeros when its sequence is at position 0.

/// (x [heads, size]) -> nothing. The token at position p writes row p / stride of the cache, if it
/// is the last of its stride.
struct CacheWrite {
  int cache;
  bool operator==(const CacheWrite&) const = default;
};

/// (row indices [k]) -> [k, heads, size]. A row that the token cannot see (negative, not finished
/// at its position, or before the cache's window) gives zeros.
struct CacheRead {
  int cache;
  bool operator==(const CacheRead&) const = default;
};

/// (x [...]) -> [n + 1, ...]: x of the n tokens before this one, oldest first, then its own. The
/// slot is [n, ...].
struct History {
  int slot;
  bool operator==(const History&) const = default;
};

// ---- Heavy operations

/// (x [..., in], weight [out, in], bias? constant [out]) -> [..., out]
struct Linear {
  enum Inputs { X, Matrix, Bias };
  bool operator==(const Linear&) const = default;
};

/// The weighted sum, in the order of `choices`, of down(activation(gate x, up x)) over a row's
/// experts. Without a gate the activation has one argument. A choice outside the stack adds
/// nothing.
///
/// (x [in], choices Integer [k], shares [k], gate? weight [e, hidden, in], up weight likewise,
///  down weight [e, out, hidden], and for each of the three a bias? constant [e, n]) -> [out]
struct Experts {
  enum Inputs { X, Choices, Shares, Gate, Up, Down, GateBias, UpBias, DownBias };
  Expression activation;
  bool operator==(const Experts&) const = default;
};

/// Query head h reads cache head h / (heads / cache heads). With d = query position - key position:
///
///     score = cap(scale * q.k) - slope[h] * |d| + bias[h, clamp(d + bias_origin)]
///
/// where cap(s) = soft_cap * tanh(s / soft_cap). A sink is one more score that has no value. Values
/// are the first `size` of each head of the value cache, which may be the key cache itself.
///
/// (q [heads, key size], sinks? constant [heads], slopes? constant [heads], bias? [heads, extent])
/// -> [heads, size]
struct Attention {
  enum Inputs { Query, Sinks, Slopes, Bias };
  enum class Mode {
    Causal,         ///< Keys up to the query's own position.
    Bidirectional,  ///< Every key of the sequence, those of this step included.
    Cross,          ///< Every key of the sequence's source.
  };
  int keys;
  int values;
  float scale;
  Mode mode = Mode::Causal;
  int window = 0;  ///< If not 0, only keys with |d| < window.
  float soft_cap = 0;
  int bias_origin = 0;
  bool operator==(const Attention&) const = default;
};

/// Depthwise over time; the last tap is the token's own. The slot is [taps - 1, channels].
///
/// (x [channels], kernel constant [channels, taps]) -> [channels]
struct CausalConvolution {
  int slot;
  bool operator==(const CausalConvolution&) const = default;
};

/// Mamba's recurrence. Head h uses group h / (heads / groups); the slot is [heads, size, state].
///
///     s = exp(step * a) * s + step * x * b;   y = s . c
///
/// (x [heads, size], step [heads], a constant [heads, 1 or state], b and c [groups, state])
/// -> [heads, size]
struct SelectiveScan {
  enum Inputs { X, Step, A, B, C };
  int slot;
  bool operator==(const SelectiveScan&) const = default;
};

/// The gated delta rule. Head h uses key head h % key heads; the slot is [heads, key size, size].
///
///     s = exp(decay) * s;   s += k (beta * (v - s'k))';   y = s'q
///
/// (q and k [key heads, key size], v [heads, size], decay [heads], beta [heads]) -> [heads, size]
struct DeltaRule {
  enum Inputs { Query, Key, Value, Decay, Beta };
  int slot;
  bool operator==(const DeltaRule&) const = default;
};

// ---- Composites. `decompose` defines each by primitives; a back end may fuse it instead.

/// Over the last axis: subtracts the mean if `centered`, divides by sqrt(mean square + epsilon),
/// then scales and shifts. The shapes of the constants are a suffix of x's.
///
/// (x [..., n], scale? constant, shift? constant) -> [..., n]
struct Norm {
  enum Inputs { X, Scale, Shift };
  float epsilon;
  bool centered = false;
  bool operator==(const Norm&) const = default;
};

/// (x [..., n]) -> [..., n]
struct Softmax {
  bool operator==(const Softmax&) const = default;
};

/// Turns each pair (a, b) among the 2n values from `offset` into (a cos - b sin, b cos + a sin).
///
/// (x [..., size], cos [n], sin [n]) -> [..., size]
struct Rope {
  enum Inputs { X, Cos, Sin };
  enum class Pairs { Adjacent, Halves } pairs;
  int offset = 0;
  bool operator==(const Rope&) const = default;
};

}  // namespace op

using Operation =
    std::variant<op::Input, op::Weight, op::Map, op::Reduce, op::View, op::Concat, op::Lookup,
                 op::Gather, op::Scatter, op::TopK, op::Product, op::SelectOutputs, op::PoolSpans,
                 op::CacheWrite, op::CacheRead, op::History, op::Linear, op::Experts, op::Attention,
                 op::CausalConvolution, op::SelectiveScan, op::DeltaRule, op::Norm, op::Softmax,
                 op::Rope>;

}  // namespace myna
