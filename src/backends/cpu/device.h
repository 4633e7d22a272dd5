// The processor as a device.
#pragma once

#include "backends/device.h"

namespace myna::cpu {

/// An empty `instruction_set` means the fastest that the processor has.
std::unique_ptr<Device> open(std::string_view instruction_set, const DeviceOptions& options);

/// How many 8-bit multiplications and additions a second the device's threads can do with its
/// instruction set. 0 for one that is not the CPU, or has no instruction for them.
double measure_arithmetic(const Device& device);

}  // namespace myna::cpu
