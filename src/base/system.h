// What the operating system says of this process and this machine.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace myna {

/// A variable that is set and not empty.
std::optional<std::string> environment_variable(const char* name);

/// The physical cores that this process may use, within its control group's quota.
int usable_cores();

std::string processor_name();

/// The integer after `label` at the start of a line of a /proc or /sys file.
std::optional<int64_t> read_system_number(const std::string& path, std::string_view label = "");

/// The folders of this process's control group and its ancestors, in cgroup v1 or v2.
std::vector<std::string> control_group_folders(std::string_view controller);

}  // namespace myna
