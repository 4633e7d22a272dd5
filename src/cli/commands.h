// The commands, one file each. A command declares its arguments, calls `parse`, does its work and
// gives the exit status; an `Error` that leaves it is printed, and the status is 1.
#pragma once

#include "cli/command_line.h"

namespace myna {

int run_command(CommandLine& line);
int plan_command(CommandLine& line);
int bench_command(CommandLine& line);
int info_command(CommandLine& line);
int tokenize_command(CommandLine& line);
int pull_command(CommandLine& line);
int convert_command(CommandLine& line);
int quantize_command(CommandLine& line);
int imatrix_command(CommandLine& line);
int perplexity_command(CommandLine& line);
int selftest_command(CommandLine& line);
int verify_command(CommandLine& line);
int registry_command(CommandLine& line);
int serve_command(CommandLine& line);
int decide_command(CommandLine& line);

}  // namespace myna
