#include "server/infill_prompt.h"

namespace myna::server {

std::vector<Token> infill_prompt(const ServedModel& model, const Infill& infill) {
  const Tokenizer& tokenizer = model.tokenizer();
  const SpecialTokens& marks = tokenizer.special_tokens();
  if (!marks.fill_prefix || !marks.fill_suffix || !marks.fill_middle) {
    fail(ErrorKind::Unsupported, "{} has no fill-in-the-middle tokens, so it cannot use a suffix",
         model.name());
  }
  // Of what a tokenizer adds around a text, only the BOS belongs here.
  std::vector<Token> prompt = tokenizer.encode({}, {});
  std::erase_if(prompt, [&](Token token) { return token != marks.begin; });
  const auto add = [&](std::optional<Token> mark, const std::string& text) {
    if (mark) prompt.push_back(*mark);
    const auto tokens = tokenizer.encode({text}, {.add_special = false, .parse_special = false});
    prompt.insert(prompt.end(), tokens.begin(), tokens.end());
  };

  const bool names_files = !infill.files.empty() && marks.fill_file_separator;
  if (names_files && marks.fill_repository) add(marks.fill_repository, "project\n");
  for (const Infill::File& file : infill.files) {
    add(marks.fill_file_separator, names_files ? file.name + "\n" + file.text : file.text + "\n\n");
  }
  if (names_files) add(marks.fill_file_separator, "current\n");
  add(marks.fill_prefix, infill.prefix);
  add(marks.fill_suffix, infill.suffix);
  prompt.push_back(*marks.fill_middle);
  return prompt;
}

}  // namespace myna::server
