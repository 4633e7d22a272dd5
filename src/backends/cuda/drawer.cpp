#include "backends/cuda/drawer.h"

#include <algorithm>

#include "base/error.h"

namespace myna::cuda {

static_assert(sizeof(Candidate) == sizeof(int2));

bool Drawer::reserve(size_t rows) {
  const size_t places = rows * DrawTokens::most_candidates;
  draws_.reserve(rows * sizeof(DrawTokens::Row));
  adjustments_.reserve(places * sizeof(Adjustment));
  sent_candidates_.reserve(places * sizeof(Candidate));
  drawn_.reserve(rows * sizeof(int32_t));
  return candidates_.reserve(places * sizeof(Candidate));
}

DrawTokens Drawer::prepare(std::span<const Draw> draws, int rows, int count) {
  require(draws.empty() || std::ssize(draws) == rows, "a batch has {} draws for {} rows",
          draws.size(), rows);
  auto* stored = reinterpret_cast<DrawTokens::Row*>(draws_.data());
  auto* adjustments = reinterpret_cast<Adjustment*>(adjustments_.data());
  for (int row = 0; row < rows; ++row) {
    const Draw draw = draws.empty() ? Draw{} : draws[row];
    int used = 0;
    for (const std::vector<Adjustment>& list : draw.adjustments) {
      require(used + std::ssize(list) <= count, "a draw has more adjustments than candidates");
      std::copy(list.begin(), list.end(), adjustments + ptrdiff_t{row} * count + used);
      used += static_cast<int>(list.size());
    }
    stored[row] = {draw.key, draw.top_k, draw.top_p, draw.min_p, draw.temperature, used};
  }
  return {.candidates = candidates(),
          .rows = rows,
          .count = count,
          .draws = stored,
          .adjustments = adjustments,
          .sent_candidates = reinterpret_cast<int2*>(sent_candidates_.data()),
          .drawn = reinterpret_cast<int32_t*>(drawn_.data())};
}

void Drawer::describe(const DrawTokens& launched, StepResults& results) {
  const auto rows = static_cast<size_t>(launched.rows);
  results.candidates = {reinterpret_cast<const Candidate*>(launched.sent_candidates),
                        rows * launched.count};
  results.drawn = {launched.drawn, rows};
}

}  // namespace myna::cuda
