// Two texts as one input, the way that a reranker reads a query and a document.
#pragma once

#include <string_view>
#include <vector>

#include "text/tokenizer.h"

namespace myna {

struct TextPair {
  std::vector<Token> tokens;
  /// The tokens from this index on have segment 1. It is their count where the model has no
  /// segments.
  size_t second_segment_start = 0;
};

/// `[CLS] first [SEP] second [SEP]`, or `<s> first </s> </s> second </s>` in RoBERTa's manner.
/// Names of special tokens in either text stay text.
TextPair encode_pair(const Tokenizer& tokenizer, std::string_view first, std::string_view second);

}  // namespace myna
