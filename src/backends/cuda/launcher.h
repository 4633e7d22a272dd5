// Issues a step's launches so that each overlaps the one before it, directly or as a captured
// graph.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "backends/cuda/kernels/launch.h"
#include "backends/cuda/runtime.h"
#include "backends/device.h"

namespace myna::cuda {

using CapturedGraph = Handle<cudaGraphExec_t, cudaGraphExecDestroy>;

class Launcher {
 public:
  explicit Launcher(const Hardware& hardware)
      : hardware_(hardware), stream_(make_stream()), mark_(make_event()) {}

  cudaStream_t stream() const { return stream_.get(); }
  void wait() const;
  /// Waits for the work so far, but queues a graph behind it first.
  void replay_and_wait_for_earlier(const CapturedGraph& graph) const;

  /// The first launch ends before any other starts.
  void issue(std::span<const Launch> launches);
  CapturedGraph capture(std::span<const Launch> launches);
  void replay(const CapturedGraph& graph) const;

 private:
  void allow_shared_memory(const Launch& launch);

  Hardware hardware_;
  Stream stream_;
  Event mark_;
  std::set<const void*> prepared_;
};

/// Times the kernels of a step as they really overlap: each is charged from the end of the one
/// before it to its own end, by the device's clock.
class Profiler {
 public:
  /// Before the step is issued.
  void begin(std::span<const Launch> launches, Launcher& launcher);
  /// After it was issued. Waits for it.
  void end(std::span<const Launch> launches, Launcher& launcher);
  /// The longest first.
  std::vector<OperationTime> times() const;

 private:
  GrowingDeviceMemory stamps_;
  std::map<std::string, OperationTime> times_;
};

}  // namespace myna::cuda
