#include "engine/sampling/sampler.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

#include "base/error.h"
#include "engine/sampling/logits.h"

namespace myna {
namespace {

constexpr size_t most_candidates = 256;

bool only_adjusts(SamplerStage stage) {
  return stage == SamplerStage::Penalties || stage == SamplerStage::Dry;
}

bool keeps_the_best(SamplerStage stage) {
  using enum SamplerStage;
  return stage == TopK || stage == TopP || stage == MinP || stage == TopNSigma;
}

void rule_out_the_rest(std::span<const uint64_t> allowed, std::span<float> row) {
  for (size_t first = 0; first < row.size(); first += 64) {
    const size_t count = std::min<size_t>(64, row.size() - first);
    const uint64_t word = first / 64 < allowed.size() ? allowed[first / 64] : 0;
    if (word == 0) {
      std::fill_n(&row[first], count, -INFINITY);
      continue;
    }
    for (uint64_t banned = ~word; banned != 0; banned &= banned - 1) {
      const auto bit = static_cast<size_t>(std::countr_zero(banned));
      if (bit < count) row[first + bit] = -INFINITY;
    }
  }
}

}  // namespace

Logits OutputRows::operator[](size_t row) const {
  if (!results.candidates.empty()) {
    return {.candidates = results.candidates.subspan((first + row) * candidates, candidates),
            .drawn = results.drawn.empty() ? -1 : results.drawn[first + row]};
  }
  return {.row = results.values[0].subspan((first + row) * width, width)};
}

Sampler::Sampler(SamplingOptions options, std::span<const Token> prompt, const Tokenizer* tokenizer)
    : options_(std::move(options)),
      tokenizer_(tokenizer),
      key_(random_bits(options_.seed ? *options_.seed : std::random_device()(), 0)),
      surprise_limit_(2.0 * options_.mirostat_tau),
      early_{bias_adjustments(options_.logit_bias)} {
  if (options_.mirostat != 0) {
    options_.stages = {SamplerStage::Temperature};
    options_.dynamic_temperature_range = 0;
  }
  for (const SamplerStage stage : options_.stages) {
    if (!is_active(stage)) continue;
    (only_adjusts(stage) && trailing_.empty() ? leading_ : trailing_).push_back(stage);
    needs_history_ |= only_adjusts(stage);
  }
  const auto first_change = std::find_if_not(trailing_.begin(), trailing_.end(), keeps_the_best);
  if (first_change != trailing_.end() && *first_change == SamplerStage::Temperature &&
      options_.temperature <= 0 && options_.dynamic_temperature_range <= 0) {
    cut_ = 1;
    trailing_.clear();
  } else if (!trailing_.empty() && trailing_[0] == SamplerStage::TopK) {
    cut_ = options_.top_k;
  }
  const bool only_scales = trailing_ == std::vector{SamplerStage::Temperature} &&
                           options_.dynamic_temperature_range <= 0;
  keeps_every_token_ = cut_ == 0 && options_.mirostat == 0 && (trailing_.empty() || only_scales);
  if (needs_history_) history_.assign(prompt.begin(), prompt.end());
  prepare_next();
}

bool Sampler::is_active(SamplerStage stage) const {
  const SamplingOptions& o = options_;
  switch (stage) {
    case SamplerStage::Penalties:
      return o.repeat_last_n != 0 &&
             (o.repeat_penalty != 1 || o.presence_penalty != 0 || o.frequency_penalty != 0);
    case SamplerStage::Dry: return o.dry_last_n != 0 && o.dry_multiplier != 0 && o.dry_base >= 1;
    case SamplerStage::TopNSigma: return o.top_n_sigma > 0;
    case SamplerStage::TopK: return o.top_k > 0;
    case SamplerStage::TypicalP: return o.typical_p < 1;
    case SamplerStage::TopP: return o.top_p < 1;
    case SamplerStage::MinP: return o.min_p > 0;
    case SamplerStage::Xtc: return o.xtc_probability > 0 && o.xtc_threshold <= 0.5f;
    case SamplerStage::Temperature: break;
  }
  return o.temperature != 1 || o.dynamic_temperature_range > 0;
}

std::vector<Adjustment> Sampler::adjustments(SamplerStage stage) const {
  return stage == SamplerStage::Dry ? dry_penalties(history_, options_, tokenizer_)
                                    : counts_.penalties(options_);
}

void Sampler::prepare_next() {
  counts_.update(history_, options_.repeat_last_n);
  early_.resize(1);
  for (const SamplerStage stage : leading_) early_.push_back(adjustments(stage));
}

int Sampler::candidates_needed(bool and_later) const {
  if (cut_ == 0 || options_.mirostat != 0 || (and_later && !leading_.empty())) return 0;
  // Each token that falls lets one more rise into the cut. One that is raised could be anywhere.
  size_t count = cut_;
  for (const std::vector<Adjustment>& list : early_) {
    count += list.size();
    if (count > most_candidates) return 0;
    if (std::any_of(list.begin(), list.end(), [](const auto& a) { return a.can_raise(); }))
      return 0;
  }
  // Few different sizes, as a GPU may capture a graph for each.
  return static_cast<int>(count == 1 ? 1 : std::bit_ceil(std::max<size_t>(count, 64)));
}

Draw Sampler::next_draw() const {
  if (candidates_needed() == 0) return {};
  Draw draw{.adjustments = early_, .top_k = cut_, .key = random_bits(key_, chosen_)};
  std::span<const SamplerStage> rest = trailing_;
  const auto takes = [&](SamplerStage stage) {
    if (rest.empty() || rest[0] != stage) return false;
    rest = rest.subspan(1);
    return true;
  };
  takes(SamplerStage::TopK);
  if (takes(SamplerStage::TopP)) draw.top_p = options_.top_p;
  if (takes(SamplerStage::MinP)) draw.min_p = options_.min_p;
  if (takes(SamplerStage::Temperature)) draw.temperature = options_.temperature;
  const bool is_usual = rest.empty() && options_.min_keep <= 1 && draw.temperature > 0 &&
                        options_.dynamic_temperature_range <= 0;
  return is_usual ? draw : Draw{};
}

std::span<const float> Sampler::adjusted_row(std::span<const float> row,
                                             std::span<const uint64_t> allowed,
                                             std::vector<float>& copy) const {
  if (allowed.empty() && early_[0].empty() && leading_.empty()) return row;
  copy.assign(row.begin(), row.end());
  if (!allowed.empty()) rule_out_the_rest(allowed, copy);
  for (const std::vector<Adjustment>& list : early_) {
    for (const Adjustment& change : list) {
      if (change.token < std::ssize(row)) copy[change.token] = change.apply(copy[change.token]);
    }
  }
  return copy;
}

std::span<const SamplerStage> Sampler::fill(std::span<const float> row,
                                            Shortlist& shortlist) const {
  const std::span<const SamplerStage> stages = trailing_;
  const auto starts_with = [&](SamplerStage stage) {
    return !stages.empty() && stages[0] == stage;
  };
  if (cut_ > 0) {
    shortlist.fill_top(row, cut_);
  } else if (starts_with(SamplerStage::TopP)) {
    shortlist.fill_top_p(row, options_.top_p, options_.min_keep);
    return stages.subspan(1);
  } else if (starts_with(SamplerStage::MinP)) {
    shortlist.fill_min_p(row, options_.min_p, options_.min_keep);
    return stages.subspan(1);
  } else {
    shortlist.fill(row);
  }
  return stages;
}

void Sampler::apply(SamplerStage stage, uint64_t key, Shortlist& shortlist) const {
  const SamplingOptions& o = options_;
  switch (stage) {
    case SamplerStage::Penalties:
    case SamplerStage::Dry: return shortlist.adjust(adjustments(stage));
    case SamplerStage::TopNSigma: return shortlist.top_n_sigma(o.top_n_sigma);
    case SamplerStage::TopK: return shortlist.top_k(o.top_k);
    case SamplerStage::TypicalP: return shortlist.typical_p(o.typical_p, o.min_keep);
    case SamplerStage::TopP: return shortlist.top_p(o.top_p, o.min_keep);
    case SamplerStage::MinP: return shortlist.min_p(o.min_p, o.min_keep);
    case SamplerStage::Xtc: {
      // No token has this index, so the coin is independent of the draw.
      const double coin = uniform_noise(random_bits(key, uint64_t{1} << 32));
      if (coin < o.xtc_probability) shortlist.exclude_top_choices(o.xtc_threshold, o.min_keep);
      return;
    }
    case SamplerStage::Temperature: break;
  }
  if (o.dynamic_temperature_range <= 0) return shortlist.temperature(o.temperature);
  const float lowest = std::max(o.temperature - o.dynamic_temperature_range, 0.0f);
  const float highest = o.temperature + o.dynamic_temperature_range;
  const double share = std::pow(shortlist.relative_entropy(), o.dynamic_temperature_exponent);
  shortlist.temperature(static_cast<float>(lowest + (highest - lowest) * std::min(share, 1.0)));
}

Token Sampler::draw(std::span<const SamplerStage> stages, uint64_t key, int row_size,
                    Shortlist& shortlist) {
  for (const SamplerStage stage : stages) apply(stage, key, shortlist);
  if (options_.mirostat == 0) return shortlist.draw(key).token;
  if (options_.mirostat == 1) {
    shortlist.limit_by_zipf(surprise_limit_, row_size);
  } else {
    shortlist.limit_surprise(surprise_limit_);
  }
  const Candidate& choice = shortlist.draw(key);
  surprise_limit_ -=
      options_.mirostat_eta * (shortlist.surprise_bits(choice) - options_.mirostat_tau);
  return choice.token;
}

Token Sampler::choose(const Logits& logits, std::span<const uint64_t> allowed,
                      SamplerScratch& scratch) {
  const uint64_t key = random_bits(key_, chosen_++);
  Shortlist& shortlist = scratch.shortlist;
  Token token = 0;
  if (logits.drawn >= 0) {
    token = logits.drawn;
  } else if (logits.row.empty()) {
    shortlist.fill(logits.candidates);
    for (const std::vector<Adjustment>& list : early_) shortlist.adjust(list);
    shortlist.top_k(cut_);
    token = draw(trailing_, key, 0, shortlist);
  } else if (const auto row = adjusted_row(logits.row, allowed, scratch.row); keeps_every_token_) {
    shortlist.fill_top(row, 1);
    token =
        draw_from_row(row, shortlist.items()[0], trailing_.empty() ? 1 : options_.temperature, key);
  } else {
    token = draw(fill(row, shortlist), key, static_cast<int>(row.size()), shortlist);
  }
  if (needs_history_) {
    history_.push_back(token);
    prepare_next();
  }
  return token;
}

}  // namespace myna
