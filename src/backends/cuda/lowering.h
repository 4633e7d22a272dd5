// Turns a graph into the launches for one shape of batch.
//
// Values are computed on demand. A node that is being lowered asks for its inputs in the form that
// suits its kernel, and may absorb a producer that has not run yet; that is all there is to fusion.
// The functions for each family of operations are in the lower_*.cpp files.
#pragma once

#include <vector>

#include "backends/cuda/batch_buffer.h"
#include "backends/cuda/patterns.h"
#include "backends/cuda/state.h"
#include "backends/cuda/weights.h"
#include "backends/cuda/workspace.h"

namespace myna::cuda {

struct LoweringContext {
  const Program& program;
  const GraphIndex& index;
  const Hardware& hardware;
  const Weights& weights;
  const State& state;
  bool is_exact;  ///< Whether F32 keys were asked for, and so all else that can keeps to F32.
  BatchShape shape;
  Step step;
  const float* embeddings;
  int* counters;  ///< `attention_counters` zeros.
  int2* candidates;
};

struct LoweredStep {
  std::vector<Launch> launches;
  std::vector<Floats> results;  ///< Without the first where its candidates were asked for.
};

LoweredStep lower_step(const LoweringContext& context, Workspace& workspace);

struct NormedRows {
  Floats x;
  InputNorm norm;
};

inline int element_bytes(const Node& node) { return node.element == Element::Float ? 4 : 8; }
inline int width_of(const Node& node) { return static_cast<int>(node.width()); }
/// The length of the last axis, and how many such lines a row has.
inline int length_of(const Node& node) {
  return node.shape.empty() ? 1 : static_cast<int>(node.shape.back());
}
inline int lines_of(const Node& node) { return width_of(node) / length_of(node); }

class Lowering : public LoweringContext {
 public:
  Lowering(const LoweringContext& context, Workspace& workspace);

  LoweredStep run();

  const Node& node(ValueId value) const { return index.node(value); }
  int rows(ValueId value) const { return shape.rows(node(value).rows); }
  int width(ValueId value) const { return width_of(node(value)); }

  // Inputs. Each gives null for `no_value`.

  Bytes bytes(ValueId value);
  Floats floats(ValueId value);
  Integers integers(ValueId value);
  /// Each line of `length` as a row of its own.
  Floats lines(ValueId value, int length);
  /// Likewise, and with the norm left to the caller if that has yet to run.
  NormedRows normed_lines(ValueId value, int length);
  Staged staged_lines(ValueId value, int length);
  /// The norm that `is_plain_norm` has accepted.
  InputNorm input_norm(const Node& norm);
  Matrix matrix(const Node& user, int input) const;

  // Fusion.

  void compute(ValueId value);
  bool is_done(ValueId value) const { return places_[index.origin(value)].done; }
  /// Whether the only reader of a value may compute it on the way.
  template <class Op>
  bool can_absorb(ValueId value) const {
    return index.producer(value).as<Op>() && !is_done(value) && index.readers(value).size() == 1;
  }
  void mark_done(ValueId value) { places_[index.origin(value)].done = true; }

  // Outputs. Ask for them after the inputs, so that their memory is taken no earlier than needed.

  std::byte* define(ValueId value);
  Strided<float> define_floats(ValueId value);
  /// For a kernel that can write staged rows. One that does not `pad` them needs whole blocks.
  Output define_output(ValueId value, bool pads);
  /// Makes a value a part of another.
  void alias(ValueId value, ValueId whole, int64_t offset_bytes);
  void define_at(ValueId value, Bytes rows);

  /// These last until the node that is being computed is done.
  template <class T>
  T* scratch(int64_t count) {
    return reinterpret_cast<T*>(workspace_.address(add_buffer(count * sizeof(T))));
  }
  Strided<float> scratch_rows(int rows, int width) {
    return {scratch<float>(int64_t{rows} * width), width};
  }
  Staged scratch_staged(int rows, int width);

  /// Whether a value that is done is older than the latest launch, so that the next may read it
  /// before its turn.
  bool is_early(ValueId value) const {
    return places_[index.origin(value)].launches < launches_.size();
  }
  size_t launch_count() const { return launches_.size(); }

  template <class Parameters>
  void emit(const Parameters& parameters) {
    launches_.push_back(launch_of(parameters, hardware));
  }

 private:
  struct Place {
    bool done = false;
    bool wants_staged = false;
    /// How many there were when it was done, if it was computed by itself.
    size_t launches = SIZE_MAX;
    Bytes plain;
    Staged staged;
    int plain_buffer = -1;
    int staged_buffer = -1;
  };

  int add_buffer(size_t bytes);
  /// Keeps a buffer, which may be -1, until the node that is being computed is done.
  void use(int buffer) { in_use_.push_back(buffer); }
  void release_from(size_t first);
  void dispatch(ValueId value);
  void compute_shared_values();
  void define_staged(Place& place, int rows, int width);

  Workspace& workspace_;
  std::vector<Place> places_;
  std::vector<int> in_use_;
  std::vector<Launch> launches_;
};

inline Floats readable(Strided<float> rows) { return {rows.data, rows.stride}; }

// lower_maps.cpp
void lower_map(Lowering& lowering, ValueId value);
void lower_view(Lowering& lowering, ValueId value);
/// A Map's or an Experts' activation, and in `arguments` its inputs in the activation's order.
Activation activation_of(const Lowering& lowering, const Node& node, ValueId (&arguments)[2]);

/// What a kernel applies to its result on behalf of the Map `target`.
struct Gating {
  ValueId target;
  ValueId gate = no_value;
  Activation activation;
};

// lower_rows.cpp
void lower_primitive(Lowering& lowering, ValueId value);
void lower_norm(Lowering& lowering, ValueId value, const Gating& gating);
/// Runs the rounds of `select`, whose `indices` or `candidates` are for the last of them.
void select_largest(Lowering& lowering, SelectLargest select);
Rotation rotation_of(Lowering& lowering, const Node& rope);

// lower_products.cpp
/// target = residual + factor * result
struct Addition {
  ValueId target;
  ValueId residual = no_value;
  float factor = 1;
};
void lower_linear(Lowering& lowering, ValueId value);
void lower_added_linear(Lowering& lowering, ValueId value, const Addition& addition);
/// False, with nothing done, unless the Map is an activation that can be part of its products.
bool lower_activated_products(Lowering& lowering, ValueId map);
void emit_tiled_product(Lowering& lowering, const TiledProducts& products);
Projection projection_of(Lowering& lowering, const Node& linear);
/// Whether a product runs on F16 operands, as all but the exact ones do.
bool is_packed(const Lowering& lowering, const Node& product);

// lower_experts.cpp
/// `shared`, if it has a value, is added to the experts' result.
void lower_experts(Lowering& lowering, ValueId value, const Addition& addition, const Term& shared);

// lower_attention.cpp
void lower_attention(Lowering& lowering, ValueId value, const Gating& gating);
void lower_cache_write(Lowering& lowering, ValueId value);
void lower_cache_read(Lowering& lowering, ValueId value);
/// Heads of `size`, with their norm, and rotation if `rotates`, left to the caller where it can be.
HeadSource head_source(Lowering& lowering, ValueId value, int size, bool rotates);

// lower_recurrences.cpp
void lower_history(Lowering& lowering, ValueId value);
void lower_convolution(Lowering& lowering, ValueId value, const Gating& gating);
void lower_recurrence(Lowering& lowering, ValueId value);

}  // namespace myna::cuda
