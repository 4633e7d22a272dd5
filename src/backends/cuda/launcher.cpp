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

void arrange_prefetches(std::span<Launch> launches) {
  // More would push out of the L2 cache what is needed first.
  const int64_t most_waiting = int64_t{tuning("WAITING_MB", 20)} << 20;
  // The weights of the whole step as one stream, and where in it each launch's own end.
  std::vector<Region> stream;
  std::vector<int64_t> ends;
  int64_t total = 0;
  for (const Launch& launch : launches) {
    stream.insert(stream.end(), launch.weights.begin(), launch.weights.end());
    ends.push_back(total += bytes_of(launch.weights));
  }
  auto region = stream.begin();
  int64_t region_start = 0, fetched = 0;
  for (size_t i = 0; i < launches.size(); ++i) {
    fetched = std::max(fetched, ends[i]);
    const int64_t end = std::min({fetched + launches[i].idle_bytes, ends[i] + most_waiting, total});
    if (fetched >= end) continue;
    Ahead ahead;
    for (int count = 0; fetched < end && count < Ahead::most; ++count) {
      while (region_start + region->bytes <= fetched) region_start += region++->bytes;
      const int64_t offset = fetched - region_start,
                    bytes = std::min(end - fetched, region->bytes - offset);
      // Bulk prefetches take whole units of 16 bytes.
      ahead.regions[count] = {region->data + offset / 16 * 16, bytes / 16 * 16};
      fetched += bytes;
    }
    std::copy_n(reinterpret_cast<const std::byte*>(&ahead), sizeof ahead,
                launches[i].parameters.begin());
  }
}

void Launcher::wait() const { check(cudaStreamSynchronize(stream()), "running a step"); }

void Launcher::allow_shared_memory(const Launch& launch) {
  if (!prepared_.insert(launch.kernel).second) return;
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, launch.kernel), "loading a kernel");
  const int most = hardware_.shared_bytes - static_cast<int>(attributes.sharedSizeBytes);
  check(cudaFuncSetAttribute(launch.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most),
        "preparing a kernel");
  // Kernels can only share a multiprocessor if they divide its memory in the same way.
  check(cudaFuncSetAttribute(launch.kernel, cudaFuncAttributePreferredSharedMemoryCarveout,
                             tuning("CARVEOUT", 100)),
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
    if (i >= 2 && hardware_.overlaps_launches && tuning("PDL", 1)) {
      attributes[config.numAttrs].id = cudaLaunchAttributeProgrammaticStreamSerialization;
      attributes[config.numAttrs++].val.programmaticStreamSerializationAllowed = 1;
    }
    if (launch.cluster_depth > 1) {
      attributes[config.numAttrs].id = cudaLaunchAttributeClusterDimension;
      attributes[config.numAttrs++].val.clusterDim = {1, 1,
                                                      static_cast<unsigned>(launch.cluster_depth)};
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
  stamps_.reserve((4096 * 17 + launches.size() + 2) * sizeof(uint64_t));
  check(cudaMemsetAsync(stamps_.data(), 0, stamps_.size(), launcher.stream()), "profiling");
  point_stamps(launches, stamps_.data(), launcher.stream());
}

void Profiler::end(std::span<const Launch> launches, Launcher& launcher) {
  const Launch finish = launch_of(Finish{}, {});
  launcher.issue({&finish, 1});
  std::vector<uint64_t> stamps(4096 * 17 + launches.size() + 2);
  check(cudaMemcpyAsync(stamps.data(), stamps_.data(), stamps.size() * sizeof(uint64_t),
                        cudaMemcpyDeviceToHost, launcher.stream()),
        "profiling");
  point_stamps(launches, nullptr, launcher.stream());
  launcher.wait();
  for (size_t i = 0; i < launches.size(); ++i) {
    const Launch& launch = launches[i];
    std::string name = launch.weights.empty()
                           ? launch.name
                           : fmt::format("{}, {:.1f} MB", launch.name,
                                         static_cast<double>(bytes_of(launch.weights)) / 1e6);
    for (int m = 1; m < 15; ++m)
      if (auto v = stamps[4096 + i * 16 + m]) {
        auto& t = times_[name + fmt::format("#{}", m)];
        t.name = name + fmt::format("#{}", m);
        ++t.calls;
        t.seconds += v / 1.98e9;
      }  // TUNING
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
