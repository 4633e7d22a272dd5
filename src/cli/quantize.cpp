// `myna quantize`: `convert` with the arguments of llama-quantize.
#include "cli/commands.h"
#include "cli/convert_flags.h"
#include "model/weights/mixes.h"

namespace myna {

int quantize_command(CommandLine& line) {
  ConvertFlags flags;
  std::vector<std::string> words;
  line.heading("Model");
  line.positionals("ARGUMENTS", words,
                   "IN [OUT] TYPE [THREADS], where TYPE is COPY or one of " + mix_names());
  flags.model.declare_loading(line);
  flags.declare(line);
  line.parse();
  require(words.size() >= 2 && words.size() <= 4, "expected IN [OUT] TYPE [THREADS]");

  const auto is_copy = [](const std::string& word) { return word == "COPY" || word == "copy"; };
  const bool names_output = words.size() > 2 && !is_copy(words[1]) && !find_mix(words[1]);
  const std::string& type = words[names_output ? 2 : 1];
  require(names_output || words.size() < 4, "expected IN [OUT] TYPE [THREADS]");
  if (&type != &words.back()) flags.writing.threads = parse_as<int>(words.back());
  if (!is_copy(type)) flags.options.quantize.mix = mix_named(type).name;
  flags.model.name = words[0];
  const std::string usual_name =
      "ggml-model-" + (is_copy(type) ? "COPY" : flags.options.quantize.mix) + ".gguf";
  const bool is_local = std::filesystem::exists(words[0]);
  flags.run(names_output
                ? std::filesystem::path(words[1])
                : std::filesystem::path(is_local ? words[0] : "").replace_filename(usual_name));
  return 0;
}

}  // namespace myna
