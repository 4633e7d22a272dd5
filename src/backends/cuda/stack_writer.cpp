// A packed member is followed by its largest scale, which stays on the host: a stack has one boost,
// and that must suit every member that enters it.
#include "backends/cuda/stack_writer.h"

#include <algorithm>
#include <cstring>

#include "backends/cuda/packing.h"

namespace myna::cuda {

size_t matrix_bytes(const Tensor& tensor) {
  if (tensor.type == TensorType::F32 || tensor.type == TensorType::F64)
    return element_count(tensor.shape) * sizeof(float);
  if (holds_integers(tensor.type)) return element_count(tensor.shape) * sizeof(int64_t);
  const int64_t rows = tensor.shape.end()[-2];
  return tensor.row_count() / rows * divide_up(rows, tile_rows) *
         divide_up(tensor.row_length(), block_columns) *
         encoding_for(format_of(tensor.type)).block_bytes;
}

CudaStackWriter::CudaStackWriter(const Program& program, Weights& weights, int device_index,
                                 cudaStream_t stream, std::function<void()> forget_steps)
    : program_(program),
      weights_(weights),
      device_index_(device_index),
      stream_(stream),
      forget_steps_(std::move(forget_steps)) {}

CudaStackWriter::~CudaStackWriter() { cudaStreamSynchronize(stream_); }

size_t CudaStackWriter::member_bytes(int weight) const {
  if (weights_.has_tiles(weight)) return weights_.matrix(weight, false).bytes();
  const Shape& shape = program_.weights[weight].tensor.shape;
  return element_count(shape) / shape[0] * sizeof(float);
}

size_t CudaStackWriter::packed_bytes(int weight) {
  return round_up(member_bytes(weight) + sizeof(float), buffer_alignment);
}

std::byte* CudaStackWriter::allocate(size_t bytes) {
  check(cudaSetDevice(device_index_), "choosing the GPU");
  // The driver would clear small pages on one thread, which takes seconds for a model's experts.
  PageBuffer memory(bytes, PageBuffer::Pages::Huge);
  for (size_t at = 0; at < bytes; at += 4096) memory.data()[at] = std::byte{0};
  check(cudaHostRegister(memory.data(), bytes, cudaHostRegisterDefault), "pinning experts");
  Handle<std::byte*, cudaHostUnregister> pin(memory.data());
  const std::lock_guard lock(mutex_);
  memory_.push_back(std::move(memory));
  return pins_.emplace_back(std::move(pin)).get();
}

void CudaStackWriter::pack(int weight, const std::byte* rows, std::byte* packed) {
  const Tensor& tensor = program_.weights[weight].tensor;
  const Format& format = format_of(tensor.type);
  if (!weights_.has_tiles(weight)) {
    return format.decode(rows, element_count(tensor.shape) / tensor.shape[0],
                         reinterpret_cast<float*>(packed));
  }
  const Matrix stack = weights_.matrix(weight, false);
  TilePacker packer(format, stack.columns);
  for (int row = 0; row < stack.rows; row += tile_rows, packed += stack.tile_bytes())
    packer.pack(rows + row * tensor.row_bytes(), std::min(tile_rows, stack.rows - row), packed);
  const float largest = packer.largest();
  std::memcpy(packed, &largest, sizeof largest);
}

void CudaStackWriter::start(std::span<const Copy> copies) {
  check(cudaSetDevice(device_index_), "choosing the GPU");
  std::vector<void*> targets;
  std::vector<const void*> sources;
  std::vector<size_t> sizes;
  for (const auto& [packed, weight, member] : copies) {
    const size_t bytes = member_bytes(weight);
    const bool has_tiles = weights_.has_tiles(weight);
    if (has_tiles) {
      float largest = 0;
      std::memcpy(&largest, packed + bytes, sizeof largest);
      if (weights_.make_room_for_scale(weight, largest)) forget_steps_();
    }
    const std::byte* stack =
        has_tiles ? weights_.matrix(weight, false).data : weights_.plain(weight);
    targets.push_back(const_cast<std::byte*>(stack) + member * bytes);
    sources.push_back(packed);
    sizes.push_back(bytes);
  }
#if CUDART_VERSION >= 13000
  // Each call takes microseconds, for which the CPU's experts would wait.
  cudaMemcpyAttributes attributes{.srcAccessOrder = cudaMemcpySrcAccessOrderStream};
  size_t first = 0;
  check(cudaMemcpyBatchAsync(targets.data(), sources.data(), sizes.data(), sizes.size(),
                             &attributes, &first, 1, stream_),
        "sending experts");
#else
  for (size_t i = 0; i < sizes.size(); ++i) {
    check(cudaMemcpyAsync(targets[i], sources[i], sizes[i], cudaMemcpyHostToDevice, stream_),
          "sending experts");
  }
#endif
}

void CudaStackWriter::wait() { check(cudaStreamSynchronize(stream_), "sending an expert"); }

}  // namespace myna::cuda
