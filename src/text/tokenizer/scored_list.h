// The tokenizer of a tokenizer.jsonl, which PLaMo models have: scored tokens of plain text, with a
// token for each byte. GGUF calls it plamo2, or plamo3 where it cuts at runs of one character.
#pragma once

#include <filesystem>
#include <memory>

#include "text/tokenizer/word_model.h"

namespace myna::tokenizing {

/// No token crosses the edge of a run this long. 0 turns that off.
struct RunLengths {
  int64_t repeated_characters = 0;
  int64_t spaces = 0;
};

/// Their names in tokenizer_config.json and under tokenizer.ggml.
inline constexpr const char* repeated_run_key = "break_around_repeated_chars_threshold";
inline constexpr const char* space_run_key = "break_around_consecutive_spaces_threshold";

/// Adds the token of one line.
void read_scored_token(std::string_view line, std::string_view origin, Definition& definition);
void apply_scored_list_rules(RunLengths runs, Definition& definition);

std::unique_ptr<WordModel> make_scored_list_model(const Definition& definition);

}  // namespace myna::tokenizing
