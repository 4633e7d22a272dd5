// GGUF's standard keys cannot say all that tokenizer.json can. A converted file carries the rest
// as JSON under one key of our own, so that it tokenizes exactly as its folder did.
#pragma once

#include <string>

#include "text/tokenizer/definition.h"

namespace myna::tokenizing {

inline constexpr const char* exact_rules_key = "myna.tokenizer.rules";

std::string write_exact_rules(const Definition& definition);

/// The vocabulary must have been read, and the merges not yet.
void read_exact_rules(const std::string& text, Definition& definition);

}  // namespace myna::tokenizing
