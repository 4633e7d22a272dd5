// One step's work: some tokens of each of several sequences. One sequence is a batch of one.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backends/draw.h"

namespace myna {

struct SequenceStep {
  int position = 0;  ///< Of the first of these tokens, on the timeline that the entry point writes.
  int count = 0;     ///< At least 1.
  int slot = 0;      ///< Unused by a program without slots.
  int source_length = 0;  ///< Positions that cross-attention sees.
  /// For each pool, the page that holds positions from i * page_tokens, up to the last of these
  /// tokens. A page that lies wholly before the pool's window is never read, and may be -1.
  std::vector<std::span<const int32_t>> pages;
};

struct TokenSpan {
  int first = 0;
  int count = 0;
};

struct Batch {
  std::vector<SequenceStep> sequences;
  std::vector<int32_t> tokens;   ///< Those of each sequence in turn.
  std::vector<int32_t> outputs;  ///< Ascending indices into `tokens` whose results are wanted.
  std::vector<TokenSpan> spans;  ///< Ranges of `tokens` to pool.
  /// Rows that negative token ids stand for, or else the entry point's Given inputs.
  std::span<const float> embeddings;
  /// If not 0, only this many of the largest values in each row of the first result are needed, so
  /// that a GPU need not send whole rows of logits.
  int candidates = 0;
  std::vector<Draw> draws;  ///< None, or one for each row of candidates. A device may ignore them.
};

/// Each Given input has room for this many rows, whichever rows it has.
inline int64_t given_rows(int64_t tokens, int64_t spans) { return tokens > spans ? tokens : spans; }
inline int64_t given_rows(const Batch& batch) {
  return given_rows(std::ssize(batch.tokens), std::ssize(batch.spans));
}

struct Candidate {
  int32_t token;
  float logit;
};

/// In the plan's memory, until its next step.
struct StepResults {
  /// The rows of each of the entry point's results.
  std::vector<std::span<const float>> values;
  /// A device may give these in place of `values[0]` when they were asked for: `Batch::candidates`
  /// for each row, descending, with ties to the lower token.
  std::span<const Candidate> candidates;
  /// None, or the token for each of `Batch::draws`, with -1 where that is left to the host.
  std::span<const int32_t> drawn;
};

}  // namespace myna
