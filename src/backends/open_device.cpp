// Chooses a back end by name. Those for GPUs are modules, so that myna starts without a driver.
#include <algorithm>
#include <cctype>
#include <charconv>
#include <filesystem>

#include "backends/cpu/device.h"
#include "backends/device.h"
#include "backends/reference/device.h"
#include "base/error.h"
#include "base/library.h"
#include "base/log.h"

namespace myna {
namespace {

constexpr std::string_view gpu_back_ends[] = {"cuda", "vulkan"};

std::unique_ptr<Device> open_gpu(std::string_view back_end, int index,
                                 const char* entry = "myna_open_device") {
  const std::string file_name = fmt::format("libmyna-{}.so", back_end);
  const auto module = find_module(file_name);
  if (!module) {
    fail(ErrorKind::Unsupported, "this myna was built without the {} back end: {} is missing",
         back_end, file_name);
  }
  const auto open = reinterpret_cast<Device* (*)(int)>(load_symbol(*module, entry));
  return std::unique_ptr<Device>(open(index));
}

std::unique_ptr<Device> open_any_gpu() {
  try {
    return open_gpu("cuda", 0);
  } catch (const Error& error) {
    log(LogLevel::Debug, "not using cuda: {}", error.what());
  }
  // Vulkan's drivers are slow to load, so they are not asked where there is no GPU at all.
  std::error_code absent;
  if (!std::filesystem::exists("/dev/dri", absent) &&
      !std::filesystem::exists("/dev/nvidiactl", absent)) {
    return nullptr;
  }
  try {
    return open_gpu("vulkan", 0, "myna_open_card");
  } catch (const Error& error) {
    log(LogLevel::Debug, "not using vulkan: {}", error.what());
    return nullptr;
  }
}

}  // namespace

std::unique_ptr<Device> open_device(std::string_view given_name, const DeviceOptions& options) {
  std::string name(given_name);
  std::transform(name.begin(), name.end(), name.begin(),
                 [](unsigned char c) { return std::tolower(c); });
  if (name == "auto") {
    if (auto gpu = open_any_gpu()) return gpu;
  }
  if (name == "auto" || name == "cpu" || name == "none") return cpu::open("", options);
  if (name.starts_with("cpu:")) return cpu::open(name.substr(4), options);
  if (name == "reference") return reference::open();
  for (const std::string_view back_end : gpu_back_ends) {
    if (!name.starts_with(back_end)) continue;
    int index = 0;
    const char* end = name.data() + name.size();
    if (std::from_chars(name.data() + back_end.size(), end, index).ptr == end) {
      return open_gpu(back_end, index);
    }
  }
  fail("there is no device \"{}\": choose auto, cpu, cuda, vulkan, cuda0, vulkan1 and so on",
       given_name);
}

}  // namespace myna
