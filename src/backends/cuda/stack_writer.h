// Copies experts from pinned memory into a plan's stacks, in the order of its stream.
#pragma once

#include <functional>
#include <mutex>

#include "backends/cuda/weights.h"
#include "backends/stack_writer.h"
#include "base/memory.h"

namespace myna::cuda {

/// What a matrix, a stack or a table takes on the device.
size_t matrix_bytes(const Tensor& tensor);

class CudaStackWriter final : public StackWriter {
 public:
  /// `forget_steps` is called when steps that were lowered no longer suit the weights.
  CudaStackWriter(const Program& program, Weights& weights, int device_index, cudaStream_t stream,
                  std::function<void()> forget_steps);
  ~CudaStackWriter() override;
  CudaStackWriter(const CudaStackWriter&) = delete;
  CudaStackWriter& operator=(const CudaStackWriter&) = delete;

  size_t packed_bytes(int weight) override;
  std::byte* allocate(size_t bytes) override;
  void pack(int weight, const std::byte* rows, std::byte* packed) override;
  void start(std::span<const Copy> copies) override;
  void wait() override;

 private:
  size_t member_bytes(int weight) const;

  const Program& program_;
  Weights& weights_;
  int device_index_;
  cudaStream_t stream_;
  std::function<void()> forget_steps_;
  std::mutex mutex_;
  std::vector<PageBuffer> memory_;
  std::vector<Handle<std::byte*, cudaHostUnregister>> pins_;
};

}  // namespace myna::cuda
