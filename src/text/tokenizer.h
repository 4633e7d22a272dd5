// Text to token ids and back. A tokenizer does not change once loaded, so threads can share it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "text/marked_text.h"

namespace myna {

struct Checkpoint;

using Token = int32_t;

struct EncodeOptions {
  /// Adds what the model puts around a text (BOS, CLS and SEP), but never a second BOS.
  bool add_special = true;
  /// Reads the names of special tokens in the text as those tokens.
  bool parse_special = true;
};

struct SpecialTokens {
  std::optional<Token> begin, end, unknown, padding, separator;
  /// For filling in the middle of a file.
  std::optional<Token> fill_prefix, fill_suffix, fill_middle, fill_repository, fill_file_separator;
  /// Every token that ends a reply, from all the files that can name one.
  std::vector<Token> end_of_generation;
};

class Tokenizer {
 public:
  virtual ~Tokenizer() = default;

  virtual std::vector<Token> encode(const MarkedText& text, const EncodeOptions& options) const = 0;

  /// The text of a whole sequence, as the reference decoder gives it.
  virtual std::string decode(std::span<const Token> tokens, bool keep_special) const = 0;

  /// The bytes that a token adds in the middle of a text, which may be part of a character. Empty
  /// for an id beyond the vocabulary, since models pad theirs.
  virtual std::string_view piece(Token token) const = 0;

  /// The bytes that a token gives at the start of a text, where a word may lose its space.
  virtual std::string first_piece(Token token) const { return std::string(piece(token)); }

  /// True for control tokens, which replies do not show.
  virtual bool is_special(Token token) const = 0;
  virtual int size() const = 0;
  virtual const SpecialTokens& special_tokens() const = 0;
};

/// From GGUF metadata or from the tokenizer files of a folder. Null if the checkpoint has none.
std::shared_ptr<const Tokenizer> load_tokenizer(const Checkpoint& checkpoint);

}  // namespace myna
