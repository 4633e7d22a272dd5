// Finds added tokens in a text by their names.
#pragma once

#include <bitset>
#include <optional>
#include <vector>

#include "text/tokenizer/definition.h"
#include "text/tokenizer/normalizer.h"
#include "text/tokenizer/pair_map.h"
#include "text/tokenizer/pattern.h"

namespace myna::tokenizing {

class AddedTokenFinder {
 public:
  /// A token with the text that it takes, or the text between two tokens.
  struct Part {
    Range range;
    std::optional<Token> token;
  };

  /// With a normalizer it seeks the tokens that are found in normalized text; else the others.
  AddedTokenFinder(const Definition& definition, const Normalizer* normalizer);

  /// Takes the leftmost name, and the longest there. A special token is not found in a literal
  /// range, nor across the border of one.
  std::vector<Part> split(const MarkedText& text, bool parse_special) const;

 private:
  struct Entry {
    AddedToken token;
    bool special;
  };

  std::vector<Entry> entries_;
  PrefixTrie trie_;
  std::bitset<256> first_bytes_;
};

}  // namespace myna::tokenizing
