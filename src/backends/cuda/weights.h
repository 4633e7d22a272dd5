// A program's constants on the device: its matrices, its plain values and its expressions.
#pragma once

#include <map>
#include <vector>

#include "backends/cuda/kernels/matrix.h"
#include "backends/cuda/kernels/operands.h"
#include "backends/cuda/runtime.h"
#include "graph/program.h"

namespace myna::cuda {

/// Whether an Experts node, or a Linear or Lookup one, works from plain floats or integers.
bool has_plain_matrices(const Program& program, const Graph& graph, const Node& node);
/// Likewise, from F16 or BF16 values.
bool has_half_matrices(const Program& program, const Graph& graph, const Node& node);

class Weights {
 public:
  /// Only lays the weights out. The program must outlive this, with its constants folded.
  explicit Weights(const Program& program);

  size_t bytes() const { return bytes_; }
  /// Converts and copies on all cores.
  void upload(int device_index);

  /// F32 or I64 values.
  const std::byte* plain(int weight) const;
  Matrix matrix(int weight, bool is_plain) const;
  bool has_tiles(int weight) const { return stored_.contains({weight, false}); }
  /// Before tiles with this `TilePacker::largest` enter a stack. True if its Matrix has changed.
  bool make_room_for_scale(int weight, float largest);
  /// That of a Map or Experts node.
  DeviceExpression expression(const Node& node) const;

 private:
  struct Stored {
    size_t offset = 0;
    Encoding encoding;
  };
  /// A weight's index, and whether this is its plain form.
  using Key = std::pair<int, bool>;
  struct Chunk;

  void add(int weight, bool is_plain);
  void add_expression(const Node& node, const Expression& expression);
  std::vector<Chunk> cut_into_chunks() const;
  void convert(Chunk& chunk, std::byte* converted) const;

  const Program& program_;
  std::map<Key, Stored> stored_;
  std::vector<Instruction> instructions_;
  std::map<const Node*, std::pair<size_t, int>> expressions_;
  size_t instructions_offset_ = 0;
  size_t bytes_ = 0;
  DeviceMemory memory_;
};

}  // namespace myna::cuda
