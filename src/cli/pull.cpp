// `myna pull`: downloads a model. Only its path goes to standard output, so that scripts can use
// it.
#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/model_flags.h"

namespace myna {

int pull_command(CommandLine& line) {
  ModelFlags model;
  model.declare(line);
  line.flag("--no-weights", model.hub.skip_weights,
            "Only the configuration and tokenizer of a checkpoint folder");
  line.parse();
  model.hub.update = true;
  fmt::print("{}\n", model.locate().string());
  return 0;
}

}  // namespace myna
