// Pools a text's rows into its embedding, as the text is read in one piece or several.
#pragma once

#include <span>
#include <vector>

#include "backends/batch.h"
#include "model/model.h"

namespace myna {

class EmbeddingPool {
 public:
  /// Without pooling, the tokens before `first_row` give no rows.
  EmbeddingPool(const Embedder& embedder, int text_length, int first_row = 0)
      : embedder_(embedder), text_length_(text_length), first_row_(first_row) {}

  /// How many of the first tokens another text's state may stand for.
  int skippable_tokens() const;

  /// The spans that it needs of the piece from `position`, counted from the start of the piece.
  /// They last until the next call.
  std::span<const TokenSpan> spans(int position, int count);
  /// Takes a row for each of those.
  void absorb(std::span<const float> rows);
  /// One row, or without pooling one for each token. Throws if they are not finite.
  std::vector<float> finish(bool normalises);

 private:
  Embedder embedder_;
  int text_length_;
  int first_row_;
  std::vector<TokenSpan> spans_;
  std::vector<float> rows_;
};

}  // namespace myna
