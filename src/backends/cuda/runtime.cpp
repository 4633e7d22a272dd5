#include "backends/cuda/runtime.h"

#include <algorithm>

#include "base/error.h"

namespace myna::cuda {

void check(cudaError_t status, std::string_view doing) {
  if (status == cudaSuccess) return;
  // Otherwise a later call that succeeds could be blamed for it.
  cudaGetLastError();
  fail(status == cudaErrorMemoryAllocation ? ErrorKind::OutOfMemory : ErrorKind::System,
       "CUDA failed while {}: {}", doing, cudaGetErrorString(status));
}

Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  return Stream(stream);
}

Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "creating an event");
  return Event(event);
}

DeviceMemory allocate_device(size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, std::max<size_t>(bytes, 1)),
        fmt::format("taking {} MiB of GPU memory", bytes >> 20));
  return DeviceMemory(static_cast<std::byte*>(memory));
}

PinnedMemory allocate_pinned(size_t bytes) {
  void* memory = nullptr;
  check(cudaHostAlloc(&memory, std::max<size_t>(bytes, 1), cudaHostAllocMapped),
        fmt::format("pinning {} MiB of host memory", bytes >> 20));
  return PinnedMemory(static_cast<std::byte*>(memory));
}

size_t free_device_memory() {
  size_t free = 0, total = 0;
  check(cudaMemGetInfo(&free, &total), "asking for the free memory");
  return free;
}

void copy_to_device(std::byte* to, const void* from, size_t bytes) {
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice, cudaStreamPerThread),
        "copying to the GPU");
  check(cudaStreamSynchronize(cudaStreamPerThread), "copying to the GPU");
}

}  // namespace myna::cuda
