// The CUDA runtime's errors and resources as exceptions and owning handles.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <memory>
#include <string_view>
#include <type_traits>

namespace myna::cuda {

/// Throws unless the call succeeded. `doing` completes "CUDA failed while ...".
void check(cudaError_t status, std::string_view doing);

template <auto destroy>
struct Destroyer {
  template <class Pointer>
  void operator()(Pointer pointer) const {
    destroy(pointer);
  }
};

template <class Pointer, auto destroy>
using Handle = std::unique_ptr<std::remove_pointer_t<Pointer>, Destroyer<destroy>>;

using Stream = Handle<cudaStream_t, cudaStreamDestroy>;
using Event = Handle<cudaEvent_t, cudaEventDestroy>;
using DeviceMemory = Handle<std::byte*, cudaFree>;
/// Host memory that kernels can also reach, at the same address.
using PinnedMemory = Handle<std::byte*, cudaFreeHost>;

/// Buffers start on multiples of this.
inline constexpr int buffer_alignment = 256;

Stream make_stream();
Event make_event();
DeviceMemory allocate_device(size_t bytes);
PinnedMemory allocate_pinned(size_t bytes);
size_t free_device_memory();

/// Returns when the bytes have arrived.
void copy_to_device(std::byte* to, const void* from, size_t bytes);

/// Memory that is replaced, without its contents, when more is needed.
template <class Memory, Memory (*allocate)(size_t)>
class GrowingMemory {
 public:
  /// True if the memory has moved.
  bool reserve(size_t bytes) {
    if (bytes <= size_) return false;
    memory_.reset();
    size_ = 0;
    memory_ = allocate(bytes);
    size_ = bytes;
    return true;
  }

  std::byte* data() const { return memory_.get(); }
  size_t size() const { return size_; }

 private:
  Memory memory_;
  size_t size_ = 0;
};

using GrowingDeviceMemory = GrowingMemory<DeviceMemory, allocate_device>;
using GrowingPinnedMemory = GrowingMemory<PinnedMemory, allocate_pinned>;

}  // namespace myna::cuda
