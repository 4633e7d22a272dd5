#include "base/system.h"

#include <fmt/core.h>
#include <sched.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <set>

namespace myna {
namespace {

std::optional<std::string> read_system_line(const std::string& path, std::string_view label) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(label)) continue;
    return line.substr(std::min(line.find_first_not_of(" \t:", label.size()), line.size()));
  }
  return std::nullopt;
}

int physical_cores() {
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 1;
  std::set<int64_t> first_siblings;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    const auto path =
        fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu);
    first_siblings.insert(read_system_number(path).value_or(cpu));
  }
  return static_cast<int>(first_siblings.size());
}

}  // namespace

std::optional<std::string> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

int usable_cores() {
  int64_t cores = physical_cores();
  for (const std::string& group : control_group_folders("cpu")) {
    auto quota = read_system_number(group + "/cpu.max");
    auto period = quota ? read_system_number(group + "/cpu.max", std::to_string(*quota))
                        : read_system_number(group + "/cpu.cfs_period_us");
    if (!quota) quota = read_system_number(group + "/cpu.cfs_quota_us");
    if (quota > 0 && period > 0) cores = std::min(cores, *quota / *period);
  }
  return static_cast<int>(std::max<int64_t>(cores, 1));
}

std::string processor_name() {
  return read_system_line("/proc/cpuinfo", "model name").value_or("CPU");
}

std::optional<int64_t> read_system_number(const std::string& path, std::string_view label) {
  const std::string text = read_system_line(path, label).value_or("");
  int64_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc()) return {};
  return number;
}

std::vector<std::string> control_group_folders(std::string_view controller) {
  std::vector<std::string> folders;
  std::ifstream file("/proc/self/cgroup");
  for (std::string line; std::getline(file, line);) {  // "id:controller,controller:/path"
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string names = line.substr(first + 1, second - first - 1);
    const bool listed = ("," + names + ",").find(fmt::format(",{},", controller)) != names.npos;
    if (!names.empty() && !listed) continue;
    for (std::string path = line.substr(second + 1);; path.resize(path.rfind('/'))) {
      folders.push_back(fmt::format("/sys/fs/cgroup/{}{}", names, path));
      if (path.find('/') == path.npos) break;
    }
  }
  return folders;
}

}  // namespace myna
