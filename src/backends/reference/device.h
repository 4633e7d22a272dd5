// The oracle for the other back ends: plain scalar code in double precision, written to be read.
#pragma once

#include "backends/device.h"

namespace myna::reference {

std::unique_ptr<Device> open();

/// Computes each operation on constants once, and puts a Weight node (F32 or I64) in its place.
/// Afterwards every value without rows is a Weight. Run `fuse_maps` first, to keep scalars inline.
void fold_constants(Program& program);

}  // namespace myna::reference
