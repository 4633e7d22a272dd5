#include "backends/cuda/weights.h"

#include <algorithm>
#include <limits>

#include "backends/cpu/thread_pool.h"
#include "backends/cuda/packing.h"
#include "base/error.h"
#include "base/system.h"

namespace myna::cuda {
namespace {

constexpr size_t chunk_bytes = size_t{2} << 20;
constexpr int most_upload_threads = 32;

/// The inputs that an operation takes as matrices.
std::vector<int> matrix_inputs(const Node& node) {
  if (node.as<op::Linear>()) return {op::Linear::Matrix};
  if (node.as<op::Experts>()) return {op::Experts::Gate, op::Experts::Up, op::Experts::Down};
  if (node.as<op::Lookup>()) return {0};
  return {};
}

Matrix shape_of(const Tensor& tensor) {
  const int64_t rows = tensor.shape[tensor.shape.size() - 2];
  if (std::max(tensor.row_count(), tensor.row_length()) > std::numeric_limits<int>::max() / 2) {
    fail(ErrorKind::Unsupported, "a matrix of shape {} is too large for CUDA",
         shape_text(tensor.shape));
  }
  return {.rows = static_cast<int>(rows),
          .columns = static_cast<int>(tensor.row_length()),
          .count = static_cast<int>(tensor.row_count() / rows)};
}

size_t plain_row_bytes(const Tensor& tensor) {
  return tensor.row_length() * (holds_integers(tensor.type) ? sizeof(int64_t) : sizeof(float));
}

template <class Test>
bool all_matrices(const Program& program, const Graph& graph, const Node& node, Test has_type) {
  const std::vector<int> inputs = matrix_inputs(node);
  return std::all_of(inputs.begin(), inputs.end(), [&](int input) {
    if (node.inputs[input] == no_value) return true;
    const int weight = graph.nodes[node.inputs[input]].as<op::Weight>()->index;
    return has_type(program.weights[weight].tensor.type);
  });
}

}  // namespace

bool has_plain_matrices(const Program& program, const Graph& graph, const Node& node) {
  return all_matrices(program, graph, node, [](TensorType type) {
    return type == TensorType::F32 || type == TensorType::F64 || holds_integers(type);
  });
}

bool has_half_matrices(const Program& program, const Graph& graph, const Node& node) {
  return all_matrices(program, graph, node, [](TensorType type) {
    return type == TensorType::F16 || type == TensorType::BF16;
  });
}

/// Rows that one thread converts and copies at once.
struct Weights::Chunk {
  Key key;
  int64_t first = 0;
  int64_t rows = 0;
  size_t offset = 0;
  size_t bytes = 0;
  float largest = 0;
};

Weights::Weights(const Program& program) : program_(program) {
  for (const Graph& graph : program.entries) {
    for (const Node& node : graph.nodes) {
      if (const auto* map = node.as<op::Map>()) add_expression(node, map->expression);
      if (const auto* experts = node.as<op::Experts>()) add_expression(node, experts->activation);
      const std::vector<int> matrices = matrix_inputs(node);
      for (int i = 0; i < std::ssize(node.inputs); ++i) {
        if (node.inputs[i] == no_value) continue;
        const auto* weight = graph.nodes[node.inputs[i]].as<op::Weight>();
        if (weight == nullptr) continue;
        const bool is_matrix = std::count(matrices.begin(), matrices.end(), i) > 0;
        add(weight->index, !is_matrix || has_plain_matrices(program, graph, node));
      }
    }
  }
  instructions_offset_ = bytes_;
  bytes_ += instructions_.size() * sizeof(Instruction);
}

void Weights::add(int weight, bool is_plain) {
  const Tensor& tensor = program_.weights[weight].tensor;
  const Stored stored{bytes_, encoding_for(format_of(tensor.type))};
  if (!stored_.emplace(Key{weight, is_plain}, stored).second) return;
  size_t bytes = tensor.row_count() * plain_row_bytes(tensor);
  if (!is_plain) {
    Matrix shape = shape_of(tensor);
    shape.encoding = stored.encoding;
    bytes = shape.tile_bytes() * shape.tiles() * shape.count;
  }
  bytes_ += round_up(bytes, buffer_alignment);
}

void Weights::add_expression(const Node& node, const Expression& expression) {
  // Layers repeat theirs, and one copy is more often in the cache.
  const size_t first = std::search(instructions_.begin(), instructions_.end(), expression.begin(),
                                   expression.end()) -
                       instructions_.begin();
  if (first == instructions_.size()) {
    instructions_.insert(instructions_.end(), expression.begin(), expression.end());
  }
  expressions_[&node] = {first, static_cast<int>(expression.size())};
}

std::vector<Weights::Chunk> Weights::cut_into_chunks() const {
  std::vector<Chunk> chunks;
  for (const auto& [key, stored] : stored_) {
    const Tensor& tensor = program_.weights[key.first].tensor;
    // Each matrix of a stack starts a new tile.
    int64_t member_rows = tensor.row_count(), unit_rows = 1;
    size_t unit_size = plain_row_bytes(tensor), offset = stored.offset;
    if (!key.second) {
      const Matrix packed = matrix(key.first, false);
      member_rows = packed.rows;
      unit_rows = tile_rows;
      unit_size = packed.tile_bytes();
    }
    const int64_t most =
        std::max<int64_t>(static_cast<int64_t>(chunk_bytes / unit_size), 1) * unit_rows;
    for (int64_t first = 0; first < tensor.row_count(); first += chunks.back().rows) {
      const int64_t rows = std::min(most, member_rows - first % member_rows);
      chunks.push_back({key, first, rows, offset, (rows + unit_rows - 1) / unit_rows * unit_size});
      offset += chunks.back().bytes;
    }
  }
  return chunks;
}

void Weights::convert(Chunk& chunk, std::byte* converted) const {
  const Tensor& tensor = program_.weights[chunk.key.first].tensor;
  const Format& format = format_of(tensor.type);
  std::vector<std::byte> scratch;
  const std::byte* rows = tensor.data->rows(chunk.first, chunk.rows, scratch);
  const int64_t values = chunk.rows * tensor.row_length();
  if (holds_integers(tensor.type)) {
    decode_integers(tensor.type, rows, values, reinterpret_cast<int64_t*>(converted));
  } else if (chunk.key.second) {
    format.decode(rows, values, reinterpret_cast<float*>(converted));
  } else {
    const int64_t tile_bytes = matrix(chunk.key.first, false).tile_bytes();
    TilePacker packer(format, static_cast<int>(tensor.row_length()));
    for (int64_t row = 0; row < chunk.rows; row += tile_rows, converted += tile_bytes) {
      const auto count = static_cast<int>(std::min<int64_t>(tile_rows, chunk.rows - row));
      packer.pack(rows + row * tensor.row_bytes(), count, converted);
    }
    chunk.largest = packer.largest();
  }
  tensor.data->release(chunk.first, chunk.rows);
}

void Weights::upload(int device_index) {
  memory_ = allocate_device(bytes_);
  copy_to_device(memory_.get() + instructions_offset_, instructions_.data(),
                 bytes_ - instructions_offset_);
  std::vector<Chunk> chunks = cut_into_chunks();
  const auto wanted_threads =
      static_cast<int>(std::min<size_t>(1 + bytes_ / (4 * chunk_bytes), most_upload_threads));
  cpu::ThreadPool pool(std::min(usable_cores(), wanted_threads));
  std::vector<GrowingPinnedMemory> buffers(pool.size());
  pool.for_each(static_cast<int>(chunks.size()), [&](int index, int thread) {
    Chunk& chunk = chunks[index];
    check(cudaSetDevice(device_index), "choosing the GPU");
    buffers[thread].reserve(std::max(chunk.bytes, chunk_bytes));
    convert(chunk, buffers[thread].data());
    copy_to_device(memory_.get() + chunk.offset, buffers[thread].data(), chunk.bytes);
  });

  std::map<Key, float> largest;
  for (const Chunk& chunk : chunks)
    largest[chunk.key] = std::max(largest[chunk.key], chunk.largest);
  for (auto& [key, stored] : stored_) {
    try {
      stored.encoding.boost = boost_for(stored.encoding, largest[key]);
    } catch (const Error& error) {
      fail(error.kind(), "CUDA cannot use the tensor {}: {}", program_.weights[key.first].name,
           error.what());
    }
  }
}

const std::byte* Weights::plain(int weight) const {
  return memory_.get() + stored_.at({weight, true}).offset;
}

Matrix Weights::matrix(int weight, bool is_plain) const {
  Matrix result = shape_of(program_.weights[weight].tensor);
  if (is_plain) {
    result.floats = reinterpret_cast<const float*>(plain(weight));
  } else {
    const Stored& stored = stored_.at({weight, false});
    result.data = memory_.get() + stored.offset;
    result.encoding = stored.encoding;
  }
  return result;
}

bool Weights::make_room_for_scale(int weight, float largest) {
  Encoding& encoding = stored_.at({weight, false}).encoding;
  const float boost = boost_for(encoding, largest);
  if (boost >= encoding.boost) return false;
  encoding.boost = boost;
  return true;
}

DeviceExpression Weights::expression(const Node& node) const {
  const auto [first, length] = expressions_.at(&node);
  return {reinterpret_cast<const Instruction*>(memory_.get() + instructions_offset_) + first,
          length};
}

}  // namespace myna::cuda
