#pragma once

#include "cli/command_line.h"

namespace myna {

/// A line for each device, with its free memory, and one for each back end that cannot be used.
void print_devices();

int devices_command(CommandLine& line);

}  // namespace myna
