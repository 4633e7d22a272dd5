#include "engine/sampling/shortlist.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "engine/sampling/logits.h"

namespace myna {

void Shortlist::fill(std::span<const float> logits) {
  items_.resize(logits.size());
  for (size_t i = 0; i < logits.size(); ++i) items_[i] = {static_cast<Token>(i), logits[i]};
  sorted_ = 0;
  drop_ruled_out();
}

void Shortlist::fill_top(std::span<const float> logits, int count) {
  select_top_logits(logits, count, items_);
  sorted_ = items_.size();
  drop_ruled_out();
}

void Shortlist::fill_top_p(std::span<const float> logits, float mass, size_t least) {
  fill_top(logits, 1);
  const float top = items_[0].logit;
  const double total = log_sum_exp(logits, top);
  // Each try reaches further below the best token, and the last takes in all.
  for (const float depth : {7.f, 9.5f, 12.f, INFINITY}) {
    select_logits_above(logits, top - depth, items_);
    sorted_ = 0;
    if (!items_.empty() && cut_at_mass(mass, least, total)) return;
  }
}

void Shortlist::fill_min_p(std::span<const float> logits, float share, size_t least) {
  fill_top(logits, static_cast<int>(std::clamp<size_t>(least, 1, logits.size())));
  const float lowest = std::min(items_[0].logit + std::log(share), items_.back().logit);
  select_logits_above(logits, std::nextafter(lowest, -INFINITY), items_);
  sorted_ = 0;
}

void Shortlist::fill(std::span<const Candidate> candidates) {
  items_.assign(candidates.begin(), candidates.end());
  sorted_ = items_.size();
  // A device ranks NaN last, so a row of them shows as one with nothing in it.
  if (items_[0].logit == -INFINITY) check_logit(NAN);
  drop_ruled_out();
}

void Shortlist::drop_ruled_out() {
  std::erase_if(items_, [](const Candidate& item) {
    if (std::isfinite(item.logit)) return false;
    check_logit(item.logit);
    return true;
  });
  sorted_ = std::min(sorted_, items_.size());
  require(!items_.empty(), "no token can come next: the grammar and biases rule out every one");
}

void Shortlist::drop_below(double logit) {
  std::erase_if(items_, [&](const Candidate& item) { return item.logit < logit; });
  sorted_ = std::min(sorted_, items_.size());
}

void Shortlist::sort_first(size_t count) {
  count = std::min(count, items_.size());
  if (count <= sorted_) return;
  std::nth_element(items_.begin() + sorted_, items_.begin() + count, items_.end(), ranks_before);
  std::sort(items_.begin() + sorted_, items_.begin() + count, ranks_before);
  sorted_ = count;
}

float Shortlist::highest() const {
  float logit = items_[0].logit;
  for (size_t i = 1; sorted_ == 0 && i < items_.size(); ++i)
    logit = std::max(logit, items_[i].logit);
  return logit;
}

double Shortlist::log_total() const {
  std::vector<float> logits(items_.size());
  for (size_t i = 0; i < items_.size(); ++i) logits[i] = items_[i].logit;
  return log_sum_exp(logits, highest());
}

double Shortlist::entropy() const {
  const double total = log_total();
  double sum = 0;
  for (const Candidate& item : items_) sum += std::exp(item.logit - total) * (total - item.logit);
  return sum;
}

double Shortlist::relative_entropy() const {
  return items_.size() > 1 ? std::clamp(entropy() / std::log(items_.size()), 0.0, 1.0) : 0;
}

double Shortlist::surprise_bits(const Candidate& item) const {
  return (log_total() - item.logit) * std::numbers::log2e;
}

void Shortlist::adjust(std::span<const Adjustment> adjustments) {
  if (adjustments.empty()) return;
  for (Candidate& item : items_) {
    const auto found = std::partition_point(adjustments.begin(), adjustments.end(),
                                            [&](const auto& a) { return a.token < item.token; });
    if (found != adjustments.end() && found->token == item.token) {
      item.logit = found->apply(item.logit);
    }
  }
  sorted_ = 0;
  drop_ruled_out();
}

void Shortlist::top_k(size_t count) {
  sort_first(std::max<size_t>(count, 1));
  items_.resize(std::clamp<size_t>(count, 1, items_.size()));
  sorted_ = items_.size();
}

void Shortlist::top_p(float mass, size_t least) { cut_at_mass(mass, least, log_total()); }

bool Shortlist::cut_at_mass(float mass, size_t least, double log_total) {
  double sum = 0;
  size_t count = 0;
  for (; count < items_.size() && (sum < mass || count < least); ++count) {
    if (count == sorted_) sort_first(std::max<size_t>(8 * count, 256));
    sum += std::exp(items_[count].logit - log_total);
  }
  top_k(count);
  return sum >= mass && count >= least;
}

void Shortlist::min_p(float share, size_t least) {
  float lowest = highest() + std::log(share);
  if (least > 1) {
    sort_first(least);
    lowest = std::min(lowest, items_[std::min(least, items_.size()) - 1].logit);
  }
  drop_below(lowest);
}

void Shortlist::typical_p(float mass, size_t least) {
  const double total = log_total();
  const double typical_logit = total - entropy();
  std::sort(items_.begin(), items_.end(), [&](const Candidate& a, const Candidate& b) {
    return std::pair(std::abs(a.logit - typical_logit), a.token) <
           std::pair(std::abs(b.logit - typical_logit), b.token);
  });
  double sum = 0;
  size_t count = 0;
  while (count < items_.size() && (sum <= mass || count < std::max<size_t>(least, 1))) {
    sum += std::exp(items_[count++].logit - total);
  }
  items_.resize(count);
  sorted_ = 0;
}

void Shortlist::top_n_sigma(float deviations) {
  double sum = 0, squares = 0;
  for (const Candidate& item : items_) sum += item.logit;
  const double mean = sum / items_.size();
  for (const Candidate& item : items_) squares += (item.logit - mean) * (item.logit - mean);
  drop_below(highest() - deviations * std::sqrt(squares / items_.size()));
}

void Shortlist::exclude_top_choices(float probability, size_t least) {
  const double lowest = log_total() + std::log(std::max(probability, 0.0f));
  const size_t likely = std::count_if(items_.begin(), items_.end(),
                                      [&](const Candidate& item) { return item.logit >= lowest; });
  if (likely < 2 || items_.size() - (likely - 1) < least) return;
  sort_first(likely);
  items_.erase(items_.begin(), items_.begin() + likely - 1);
  sorted_ -= likely - 1;
}

void Shortlist::temperature(float value) {
  if (value <= 0 || !std::isfinite(highest() / value)) return top_k(1);
  for (Candidate& item : items_) item.logit /= value;
  drop_ruled_out();
}

void Shortlist::limit_by_zipf(double surprise, int vocabulary_size) {
  // Fits the exponent of Zipf's law to the first hundred, as in Basu et al. (2021).
  sort_first(100);
  double products = 0, squares = 0;
  for (size_t rank = 1; rank < std::min<size_t>(100, items_.size()); ++rank) {
    const double step = std::log1p(1.0 / rank);
    products += step * (items_[rank - 1].logit - items_[rank].logit);
    squares += step * step;
  }
  if (products <= 0) return;
  const double exponent = products / squares;
  const double excess = exponent - 1;
  const double count = std::pow(
      excess * std::exp2(surprise) / (1 - std::pow(vocabulary_size, -excess)), 1 / exponent);
  if (count < items_.size()) top_k(static_cast<size_t>(count));
}

void Shortlist::limit_surprise(double surprise) {
  drop_below(std::min<double>(log_total() - surprise * std::numbers::ln2, highest()));
}

const Candidate& Shortlist::draw(uint64_t key) const {
  // Relative to the highest, so that the noise is not rounded away beside a huge logit.
  const double origin = highest();
  const Candidate* chosen = items_.data();
  double best = -INFINITY;
  for (const Candidate& item : items_) {
    const uint64_t bits = random_bits(key, item.token);
    const double logit = item.logit - origin;
    if (logit + most_gumbel_noise(bits) <= best) continue;
    const double score = logit - std::log(exponential_noise(bits));
    if (score > best) {
      best = score;
      chosen = &item;
    }
  }
  return *chosen;
}

}  // namespace myna
