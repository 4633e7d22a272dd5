// The commands, one file each. A command declares its arguments, calls `parse`, does its work and
// gives the exit status; an `Error` that leaves it is printed, and the status is 1.
#pragma once

#include "cli/command_line.h"

namespace myna {

int pull_command(CommandLine& line);

}  // namespace myna
