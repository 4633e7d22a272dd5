// Devices that run every program with its routed experts in a cache that is too small for them.
#pragma once

#include "backends/device.h"

namespace myna::selftest {

enum class ExpertHome {
  Cpu,          ///< The device caches some, from a pinned copy of all.
  CpuUnpinned,  ///< Likewise, but each is converted when it is sent.
  Drive,        ///< The device is a CPU, which reads them as they are needed.
};

/// `share` of the experts' bytes fit the cache.
std::unique_ptr<Device> with_cached_experts(std::unique_ptr<Device> device, ExpertHome home,
                                            double share = 0.5);

}  // namespace myna::selftest
