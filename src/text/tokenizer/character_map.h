// SentencePiece's precompiled normalization: a double-array trie from texts to their replacements.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/rewriter.h"

namespace myna::tokenizing {

class CharacterMap {
 public:
  explicit CharacterMap(std::string_view bytes);

  /// As SentencePiece applies it: the longest key at each place.
  void apply_longest(Rewriter& rewriter) const;
  /// As the tokenizers library applies it: to short graphemes whole, else to each character.
  void apply_by_grapheme(Rewriter& rewriter) const;

 private:
  struct Entry {
    size_t key_length;
    std::string_view replacement;
  };

  std::optional<Entry> find_prefix(std::string_view text, bool longest) const;

  std::vector<uint32_t> units_;
  std::string replacements_;  ///< Each ends with a zero byte.
};

/// tokenizer.json holds the map in Base64.
std::string decode_base64(std::string_view text);
std::string encode_base64(std::string_view bytes);

}  // namespace myna::tokenizing
