// The flags of `myna serve` beyond the models and the engine, in llama-server's spelling where it
// has them.
#pragma once

#include "cli/command_line.h"
#include "server/server.h"

namespace myna {

void declare_server_flags(CommandLine& line, server::ServerOptions& options);

/// A positive size or count. The help shows its present value as the default.
Argument& declare_limit(CommandLine& line, std::string_view spelling, size_t& limit,
                        std::string_view help);

}  // namespace myna
