// `myna devices`: lists what --device can name.
#include "cli/devices.h"

#include <fmt/core.h>

#include "backends/device.h"
#include "base/error.h"

namespace myna {
namespace {

void print_device(std::string_view name) {
  const auto device = open_device(name);
  fmt::print("{:<9}{:>7.1f} GiB free  {}\n", name,
             static_cast<double>(device->free_memory()) / (1 << 30), device->description());
}

}  // namespace

void print_devices() {
  print_device("cpu");
  for (const std::string_view back_end : {"cuda", "vulkan"}) {
    try {
      for (int index = 0;; ++index) print_device(fmt::format("{}{}", back_end, index));
    } catch (const Error& error) {
      // NotFound is the one after the last.
      if (error.kind() != ErrorKind::NotFound) fmt::print("{:<9}{}\n", back_end, error.what());
    }
  }
}

int devices_command(CommandLine& line) {
  line.parse();
  print_devices();
  return 0;
}

}  // namespace myna
