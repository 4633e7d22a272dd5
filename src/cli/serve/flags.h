// The flags of `myna serve`, in llama-server's spelling where it has them.
#pragma once

#include <string>

#include "cli/engine_flags.h"
#include "server/server.h"
#include "text/grammar.h"

namespace myna {

struct ServeFlags {
  // A preset can set these for one model.
  ModelFlags model;
  EngineFlags engine;
  server::RequestDefaults defaults;
  GrammarLimits grammar_limits;

  server::ServerOptions server;
  std::string aliases;
  std::string models_folder;
  std::string presets_file;
  std::string log_file;
  bool lists_devices = false;

  void declare(CommandLine& line);
};

/// The limits on sizes, counts and times.
void declare_limit_flags(CommandLine& line, ServeFlags& flags);

/// Those of llama-server's flags that `line` does not have yet. The ones that would change a reply,
/// or who can read it, are refused.
void declare_foreign_flags(CommandLine& line);
void warn_of_idle_flags(const CommandLine& line);

}  // namespace myna
