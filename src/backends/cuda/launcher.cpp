#include "backends/cuda/launcher.h"

#include <algorithm>
#include <set>

#include "backends/cuda/kernels/primitives.h"
#include "base/error.h"

namespace myna::cuda {
namespace {

void point_stamps(std::span<const Launch> launches, void* stamps, cudaStream_t stream) {
  std::set<const void*> symbols = {launch_of(Finish{}, {}).stamps_symbol};
  for (const Launch& launch : launches) symbols.insert(launch.stamps_symbol);
  for (const void* symbol : symbols) {
    check(
        cudaMemcpyToSymbolAsync(symbol, &stamps, sizeof stamps, 0, cudaMemcpyHostToDevice, stream),
        "profiling");
  }
}

}  // namespace

void Launcher::wait() const { check(cudaStreamSynchronize(stream()), "running a step"); }

void Launcher::replay_and_wait_for_earlier(const CapturedGraph& graph) const {
  check(cudaEventRecord(mark_.get(), stream()), "running a step");
  replay(graph);
  check(cudaEventSynchronize(mark_.get()), "running a step");
}

void Launcher::allow_shared_memory(const Launch& launch) {
  if (!prepared_.insert(launch.kernel).second) return;
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, launch.kernel), "loading a kernel");
  const int most = hardware_.shared_bytes - static_cast<int>(attributes.sharedSizeBytes);
  check(cudaFuncSetAttribute(launch.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most),
        "preparing a kernel");
  // Kernels can only share a multiprocessor if they divide its memory in the same way.
  check(cudaFuncSetAttribute(launch.kernel, cudaFuncAttributePreferredSharedMemoryCarveout,
                             cudaSharedmemCarveoutMaxShared),
        "preparing a kernel");
}

void Launcher::issue(std::span<const Launch> launches) {
  for (size_t i = 0; i < launches.size(); ++i) {
    const Launch& launch = launches[i];
    allow_shared_memory(launch);
    cudaLaunchAttribute attributes[2] = {};
    cudaLaunchConfig_t config{
        launch.grid, dim3(launch.threads), static_cast<size_t>(launch.shared_bytes),
        stream(),    attributes,           0};
    if (i >= 2 && hardware_.overlaps_launches) {
      attributes[config.numAttrs].id = cudaLaunchAttributeProgrammaticStreamSerialization;
      attributes[config.numAttrs++].val.programmaticStreamSerializationAllowed = 1;
    }
    if (launch.cluster.x * launch.cluster.y * launch.cluster.z > 1) {
      attributes[config.numAttrs].id = cudaLaunchAttributeClusterDimension;
      attributes[config.numAttrs++].val.clusterDim = {launch.cluster.x, launch.cluster.y,
                                                      launch.cluster.z};
    }
    void* parameters = const_cast<std::byte*>(launch.parameters.data());
    const cudaError_t status = cudaLaunchKernelExC(&config, launch.kernel, &parameters);
    if (status != cudaSuccess) check(status, fmt::format("launching \"{}\"", launch.name));
  }
}

CapturedGraph Launcher::capture(std::span<const Launch> launches) {
  for (const Launch& launch : launches) allow_shared_memory(launch);
  check(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeThreadLocal), "capturing a step");
  const auto end_capture = [&] {
    cudaGraph_t graph = nullptr;
    cudaStreamEndCapture(stream(), &graph);
    return Handle<cudaGraph_t, cudaGraphDestroy>(graph);
  };
  try {
    issue(launches);
  } catch (const Error&) {
    end_capture();
    throw;
  }
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, end_capture().get()), "capturing a step");
  return CapturedGraph(executable);
}

void Launcher::replay(const CapturedGraph& graph) const {
  check(cudaGraphLaunch(graph.get(), stream()), "launching a step");
}

void Profiler::begin(std::span<const Launch> launches, Launcher& launcher) {
  // The count of stamps so far, one for each launch, and one for the end.
  stamps_.reserve((launches.size() + 2) * sizeof(uint64_t));
  check(cudaMemsetAsync(stamps_.data(), 0, stamps_.size(), launcher.stream()), "profiling");
  point_stamps(launches, stamps_.data(), launcher.stream());
}

void Profiler::end(std::span<const Launch> launches, Launcher& launcher) {
  const Launch finish = launch_of(Finish{}, {});
  launcher.issue({&finish, 1});
  std::vector<uint64_t> stamps(launches.size() + 2);
  check(cudaMemcpyAsync(stamps.data(), stamps_.data(), stamps.size() * sizeof(uint64_t),
                        cudaMemcpyDeviceToHost, launcher.stream()),
        "profiling");
  point_stamps(launches, nullptr, launcher.stream());
  launcher.wait();
  for (size_t i = 0; i < launches.size(); ++i) {
    const Launch& launch = launches[i];
    const std::string name = launch.weight_bytes == 0
                                 ? launch.name
                                 : fmt::format("{}, {:.1f} MB", launch.name,
                                               static_cast<double>(launch.weight_bytes) / 1e6);
    OperationTime& time = times_[name];
    time.name = name;
    ++time.calls;
    time.seconds += static_cast<double>(stamps[i + 2] - stamps[i + 1]) * 1e-9;
  }
}

std::vector<OperationTime> Profiler::times() const {
  std::vector<OperationTime> times;
  times.reserve(times_.size());
  for (const auto& entry : times_) times.push_back(entry.second);
  std::sort(times.begin(), times.end(),
            [](const auto& a, const auto& b) { return a.seconds > b.seconds; });
  return times;
}

}  // namespace myna::cuda
