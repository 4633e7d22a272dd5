// Checks a draft against the main model's own choices.
#pragma once

#include <optional>
#include <span>

#include "text/tokenizer.h"

namespace myna {

/// Gives how many tokens of the draft are kept. `commit(i)` samples the token that follows the
/// first i of them exactly as plain decoding would, adds it to the reply, and gives it, or nothing
/// if the reply has ended. No choice looks at the draft, so the reply's distribution cannot change.
template <class Commit>
int verify_draft(std::span<const Token> draft, Commit commit) {
  int kept = 0;
  while (true) {
    const std::optional<Token> token = commit(kept);
    if (!token || kept == std::ssize(draft) || *token != draft[kept]) return kept;
    ++kept;
  }
}

}  // namespace myna
