// An NVIDIA card as a Device, and the module's entry point.
#include <algorithm>
#include <chrono>

#include "backends/cuda/kernels/primitives.h"
#include "backends/cuda/plan.h"
#include "backends/cuda/runtime.h"
#include "backends/cuda/stack_writer.h"
#include "base/error.h"

namespace myna::cuda {
namespace {

void check_card_exists(int index) {
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess) {
    fail(ErrorKind::Unsupported, "no NVIDIA GPU with a driver for CUDA {} was found: {}",
         CUDART_VERSION / 1000, cudaGetErrorString(status));
  }
  if (index < 0 || index >= count)
    fail(ErrorKind::NotFound, "there is no cuda{}: the last GPU is cuda{}", index, count - 1);
}

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int index) : index_(index) {
    check_card_exists(index);
    enter();
    cudaDeviceProp card{};
    check(cudaGetDeviceProperties(&card, index), "describing the GPU");
    description_ = fmt::format("{}, sm_{}{}", card.name, card.major, card.minor);
    driver_bytes_ = (size_t{320} << 20) +
                    size_t{1024} * card.multiProcessorCount * card.maxThreadsPerMultiProcessor;
    cudaFuncAttributes code{};
    if (cudaFuncGetAttributes(&code, launch_of(Finish{}, {}).kernel) != cudaSuccess) {
      fail(ErrorKind::Unsupported,
           "this myna has no kernels for the {}: see MYNA_CUDA_ARCHITECTURES", description_);
    }
    hardware_ = {card.multiProcessorCount, static_cast<int>(card.sharedMemPerBlockOptin),
                 code.ptxVersion >= 90, code.ptxVersion >= 80, code.ptxVersion >= 90};
#ifdef MYNA_BUILT_WITH_WARPGROUPS
    hardware_.has_warpgroups = card.major == 9 && code.ptxVersion == 90;
#endif
  }

  std::string name() const override { return fmt::format("cuda{}", index_); }
  std::string description() const override { return description_; }

  size_t free_memory() const override {
    enter();
    return free_device_memory();
  }

  /// Its context, the kernels' code, and a stack for each thread that can be resident.
  size_t driver_bytes() const override { return driver_bytes_; }

  /// By copying, which counts each byte twice.
  double measure_bandwidth() override {
    constexpr int copies = 8;
    const size_t bytes = std::min(free_memory() / 4, size_t{1} << 30);
    const DeviceMemory memory = allocate_device(2 * bytes);
    const auto time_copies = [&] {
      const auto start = std::chrono::steady_clock::now();
      for (int i = 0; i < copies; ++i) {
        check(cudaMemcpyAsync(memory.get() + bytes, memory.get(), bytes, cudaMemcpyDeviceToDevice,
                              cudaStreamPerThread),
              "measuring bandwidth");
      }
      check(cudaStreamSynchronize(cudaStreamPerThread), "measuring bandwidth");
      return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    };
    return 2. * copies * static_cast<double>(bytes) / std::min(time_copies(), time_copies());
  }

  size_t matrix_bytes(const Tensor& matrix) const override { return cuda::matrix_bytes(matrix); }

  std::unique_ptr<Plan> compile(const Program& program, const PlanOptions& options) override {
    enter();
    return cuda::compile(program, options, index_, hardware_);
  }

 private:
  void enter() const { check(cudaSetDevice(index_), "choosing the GPU"); }

  int index_;
  std::string description_;
  Hardware hardware_;
  size_t driver_bytes_ = 0;
};

}  // namespace
}  // namespace myna::cuda

extern "C" __attribute__((visibility("default"))) myna::Device* myna_open_device(int index) {
  return new myna::cuda::CudaDevice(index);
}
