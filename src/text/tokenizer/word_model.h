// The third stage: spells each word in tokens.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "text/tokenizer/definition.h"
#include "text/tokenizer/pre_tokenizer.h"

namespace myna::tokenizing {

/// A model never spells text with a special token; those come only from the added tokens.
class WordModel {
 public:
  virtual ~WordModel() = default;
  virtual void encode(const Words& words, std::vector<Token>& tokens) const = 0;
};

/// The definition must outlive the model.
std::unique_ptr<WordModel> make_word_model(const Definition& definition);
std::unique_ptr<WordModel> make_bpe_model(const Definition& definition);

/// Stands in for text that the vocabulary cannot spell.
class Fallback {
 public:
  explicit Fallback(const Definition& definition);

  /// Appends the text's byte tokens, or else the unknown token if there is one. `after_unknown`
  /// says whether the last token stands for the text just before; so does the result.
  bool append(std::string_view text, bool after_unknown, std::vector<Token>& tokens) const;

 private:
  const ModelOptions& options_;
  std::array<std::optional<Token>, 256> byte_tokens_;
};

}  // namespace myna::tokenizing
