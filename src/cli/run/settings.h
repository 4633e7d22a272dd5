// The flags of `myna run`.
#pragma once

#include <optional>
#include <string>

#include "cli/engine_flags.h"

namespace myna {

struct RunSettings {
  ModelFlags model;
  EngineFlags engine;
  Request request;  ///< All but the prompt and the constraint.

  std::optional<std::string> prompt;
  std::optional<std::string> system;
  /// Whether the text goes through a chat template. Absent: if the model has one.
  std::optional<bool> chats;
  bool is_interactive = false;
  bool single_turn = false;
  std::optional<bool> shows_prompt;
  bool shows_timings = true;

  std::string template_variables;  ///< JSON text.
  std::optional<bool> reasons;
  int reasoning_budget = -1;
  std::string grammar;
  std::string schema;  ///< JSON text.
};

/// Without a prompt among the flags, reads one from standard input unless that is a terminal.
RunSettings read_run_settings(CommandLine& line);

}  // namespace myna
