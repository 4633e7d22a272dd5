// The processor as a device.
#pragma once

#include "backends/device.h"

namespace myna::cpu {

/// An empty `instruction_set` means the fastest that the processor has.
std::unique_ptr<Device> open(std::string_view instruction_set, const DeviceOptions& options);

}  // namespace myna::cpu
