// Any bytes as a model's file: opening it gives an Error, or tensors that can be read to the end.
#pragma once

#include <cstdint>

#include "base/error.h"
#include "base/log.h"
#include "checkpoint/checkpoint.h"
#include "support/files.h"

namespace myna::testing {

/// The name chooses the reader.
inline int open_as_file(std::string_view name, const uint8_t* data, size_t size) {
  static const TemporaryFolder folder;
  set_log_level(LogLevel::Error);
  try {
    const Checkpoint checkpoint =
        open_checkpoint(folder.write(name, {reinterpret_cast<const char*>(data), size}));
    for (const auto& entry : checkpoint.tensors) {
      // A stride of 0 can make a small file stand for a large tensor.
      if (entry.second.bytes() < 1 << 16) tensor_floats(entry.second);
    }
  } catch (const Error&) {
    return 0;
  }
  return 0;
}

}  // namespace myna::testing
