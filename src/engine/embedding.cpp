#include "engine/embedding.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace myna {

int EmbeddingPool::skippable_tokens() const {
  if (embedder_.is_bidirectional) return 0;
  if (embedder_.pooling == Pooling::Last) return text_length_ - 1;
  return embedder_.pooling == Pooling::None ? first_row_ : 0;
}

std::span<const TokenSpan> EmbeddingPool::spans(int position, int count) {
  spans_.clear();
  switch (embedder_.pooling) {
    case Pooling::None:
      for (int token = std::max(first_row_ - position, 0); token < count; ++token) {
        spans_.push_back({token, 1});
      }
      break;
    case Pooling::Mean: spans_.push_back({0, count}); break;
    case Pooling::First:
      if (position == 0) spans_.push_back({0, 1});
      break;
    case Pooling::Last:
      if (position + count == text_length_) spans_.push_back({count - 1, 1});
      break;
  }
  return spans_;
}

void EmbeddingPool::absorb(std::span<const float> rows) {
  if (embedder_.pooling != Pooling::Mean) {
    rows_.insert(rows_.end(), rows.begin(), rows.end());
    return;
  }
  const float share = static_cast<float>(spans_[0].count) / static_cast<float>(text_length_);
  rows_.resize(rows.size());
  for (size_t i = 0; i < rows.size(); ++i) rows_[i] += share * rows[i];
}

std::vector<float> EmbeddingPool::finish(bool normalises) {
  for (size_t first = 0; first < rows_.size(); first += embedder_.width) {
    const std::span<float> row = std::span(rows_).subspan(first, embedder_.width);
    double squares = 0;
    for (const double value : row) squares += value * value;
    if (!std::isfinite(squares)) fail(ErrorKind::Internal, "the model's embedding is not finite");
    if (!normalises || squares == 0) continue;
    for (float& value : row) value = static_cast<float>(value / std::sqrt(squares));
  }
  return std::move(rows_);
}

}  // namespace myna
