// The prompt that asks a code model for the text between a prefix and a suffix.
#pragma once

#include <string>
#include <vector>

#include "server/served_model.h"

namespace myna::server {

struct Infill {
  struct File {
    std::string name;
    std::string text;
  };

  std::string prefix;
  std::string suffix;
  std::vector<File> files;  ///< Shown first, for context.
};

/// Throws if the model has no tokens for it.
std::vector<Token> infill_prompt(const ServedModel& model, const Infill& infill);

}  // namespace myna::server
