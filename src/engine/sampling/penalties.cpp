#include "engine/sampling/penalties.h"

#include <algorithm>
#include <cmath>

namespace myna {
namespace {

/// Where the last of the breakers in the text ends, or 0.
size_t end_of_last_breaker(std::string_view text, const std::vector<std::string>& breakers) {
  size_t end = 0;
  for (const std::string& breaker : breakers) {
    const size_t start = text.rfind(breaker);
    if (!breaker.empty() && start != std::string_view::npos) {
      end = std::max(end, start + breaker.size());
    }
  }
  return end;
}

size_t tokens_since_breaker(std::span<const Token> tokens, const std::vector<std::string>& breakers,
                            const Tokenizer& tokenizer) {
  std::string text;
  std::vector<size_t> starts;
  for (const Token token : tokens) {
    starts.push_back(text.size());
    text += tokenizer.piece(token);
  }
  const size_t end = end_of_last_breaker(text, breakers);
  return starts.end() - std::lower_bound(starts.begin(), starts.end(), end);
}

/// For each distance, how many of the last tokens equal those that far before them. This is the Z
/// function of the reversed tokens, so it takes linear time.
std::vector<size_t> repeat_lengths(std::span<const Token> tokens) {
  const auto back = tokens.rbegin();
  std::vector<size_t> lengths(tokens.size());
  size_t box = 0;  // The distance whose match reaches furthest back.
  for (size_t distance = 1; distance < tokens.size(); ++distance) {
    const size_t reach = box + lengths[box];
    size_t length = distance < reach ? std::min(reach - distance, lengths[distance - box]) : 0;
    while (distance + length < tokens.size() && back[length] == back[distance + length]) ++length;
    lengths[distance] = length;
    if (distance + length > reach) box = distance;
  }
  return lengths;
}

}  // namespace

std::vector<Adjustment> bias_adjustments(std::span<const LogitBias> biases) {
  std::map<Token, float> sums;
  for (const LogitBias& bias : biases) sums[bias.token] += bias.bias;
  std::vector<Adjustment> adjustments;
  adjustments.reserve(sums.size());
  for (const auto& [token, sum] : sums) adjustments.push_back({token, sum});
  return adjustments;
}

void TokenCounts::update(std::span<const Token> history, int window) {
  for (; end_ < history.size(); ++end_) {
    ++counts_[history[end_]];
    if (window < 0 || end_ - first_ < static_cast<size_t>(window)) continue;
    const Token leaving = history[first_++];
    if (--counts_[leaving] == 0) counts_.erase(leaving);
  }
}

std::vector<Adjustment> TokenCounts::penalties(const SamplingOptions& options) const {
  std::vector<Adjustment> adjustments;
  adjustments.reserve(counts_.size());
  for (const auto& [token, count] : counts_) {
    adjustments.push_back({token, -(count * options.frequency_penalty + options.presence_penalty),
                           options.repeat_penalty});
  }
  return adjustments;
}

std::vector<Adjustment> dry_penalties(std::span<const Token> history,
                                      const SamplingOptions& options, const Tokenizer* tokenizer) {
  if (options.dry_last_n >= 0) {
    history = history.last(std::min<size_t>(history.size(), options.dry_last_n));
  }
  const std::vector<std::string>& breakers = options.dry_sequence_breakers;
  const size_t longest =
      tokenizer ? tokens_since_breaker(history, breakers, *tokenizer) : history.size();
  const auto allowed = static_cast<size_t>(options.dry_allowed_length);

  std::map<Token, size_t> runs;
  const std::vector<size_t> lengths = repeat_lengths(history);
  for (size_t distance = 1; distance < history.size(); ++distance) {
    const size_t length = std::min(lengths[distance], longest);
    if (length < allowed) continue;
    size_t& run = runs[history[history.size() - distance]];
    run = std::max(run, length);
  }

  std::vector<Adjustment> adjustments;
  for (const auto& [token, length] : runs) {
    if (tokenizer && end_of_last_breaker(tokenizer->piece(token), breakers) > 0) continue;
    const double penalty = options.dry_multiplier * std::pow(options.dry_base, length - allowed);
    adjustments.push_back({token, static_cast<float>(-std::clamp(penalty, -1e30, 1e30))});
  }
  return adjustments;
}

}  // namespace myna
