// `myna convert`: writes any checkpoint as a GGUF file. It also splits and merges one.
#include "cli/commands.h"
#include "cli/convert_flags.h"
#include "cli/sizes.h"
#include "model/weights/mixes.h"

namespace myna {

int convert_command(CommandLine& line) {
  ConvertFlags flags;
  QuantizeOptions& types = flags.options.quantize;
  std::string output;
  flags.model.declare(line);
  line.heading("Output");
  line.option("-o, --output, --outfile FILE", output, "The GGUF file to write");
  line.on_value(
      "--type, --outtype TYPE", [&](const std::string& name) { types.mix = mix_named(name).name; },
      "The mix of types (default: those of the checkpoint): " + mix_names());
  line.on_value(
      "--size SIZE", [&](const std::string& text) { types.file_bytes = parse_file_size(text); },
      "Choose the types with the least error within this size, as 4.5G");
  line.flag("--draft-head", flags.model.options.drafts,
            "Keep a folder's multi-token-prediction head, for --spec-type draft-mtp");
  flags.declare(line);
  line.parse();
  require(!output.empty() || flags.is_dry_run, "name the file to write with -o");
  flags.run(output);
  return 0;
}

}  // namespace myna
