// `myna tokenize`: prints the tokens of a text, as llama-tokenize does.
#include <fmt/format.h>

#include "base/error.h"
#include "base/terminal.h"
#include "base/text_file.h"
#include "checkpoint/checkpoint.h"
#include "cli/commands.h"
#include "cli/model_flags.h"
#include "cli/prompt_flags.h"
#include "text/tokenizer.h"

namespace myna {

int tokenize_command(CommandLine& line) {
  ModelFlags model{.hub = {.skip_weights = true}};
  PromptFlags input;
  EncodeOptions options;
  bool from_input = false, only_ids = false, show_count = false;
  model.declare(line);
  input.declare(line);
  line.flag("--stdin", from_input, "Read the text from standard input");
  line.heading("Tokens");
  line.flag("--ids", only_ids, "Print only the ids, as [1, 2, 3]");
  line.flag("--no-bos", options.add_special, "Add no special tokens around the text", false);
  line.flag("--no-parse-special", options.parse_special, "Read names of special tokens as text",
            false);
  line.flag("--show-count", show_count, "Also print how many there are");
  line.parse();
  require(from_input + input.file.has_value() + input.prompt.has_value() == 1,
          "give the text with one of -p, -f and --stdin");

  const std::filesystem::path path = model.locate();
  const auto tokenizer = load_tokenizer(open_checkpoint(path, model.options.weights.reading));
  require(tokenizer != nullptr, "{} has no tokenizer", path.string());
  // A file keeps its final newline here.
  const std::string text =
      input.prompt ? *input.prompt : read_exact_text_file(input.file.value_or("/dev/stdin"));
  const std::vector<Token> tokens = tokenizer->encode({input.unescape(text)}, options);

  if (only_ids) {
    fmt::print("[{}]\n", fmt::join(tokens, ", "));
  } else {
    for (const Token token : tokens) {
      fmt::print("{:6} -> '{}'\n", token, printable_on(stdout, tokenizer->piece(token)));
    }
  }
  if (show_count) fmt::print("Total number of tokens: {}\n", tokens.size());
  return 0;
}

}  // namespace myna
