// Hashed n-gram tables treat tokens as one if they differ only in case, accents or spaces.
#pragma once

#include <cstdint>
#include <vector>

#include "text/tokenizer.h"

namespace myna {

/// For each token the number of its group. Groups are numbered in the order of their first tokens.
std::vector<int64_t> folded_tokens(const Tokenizer& tokenizer);

}  // namespace myna
