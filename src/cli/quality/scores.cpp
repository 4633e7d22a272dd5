#include "cli/quality/scores.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace myna::quality {
namespace {

/// llama-perplexity leaves out rarer tokens, whose probabilities its files do not hold.
constexpr float least_log_probability = -16;

struct Percentile {
  const char* name;
  double share;
};
constexpr std::array<Percentile, 6> percentiles{
    {{"median", 0.5}, {"p90", 0.9}, {"p95", 0.95}, {"p99", 0.99}, {"p99.9", 0.999}, {"max", 1}}};

double percentile_of(const std::vector<double>& sorted, double share) {
  const double place = share * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(place);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)], place - below);
}

std::vector<double> in_order(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values;
}

double exponential(const RunningMean& logs) { return std::exp(logs.mean()); }
double exponential_error(const RunningMean& logs) { return exponential(logs) * logs.error(); }

}  // namespace

void Scores::add(Token actual, std::span<const float> predicted, std::span<const float> base) {
  surprise_.add(-predicted[actual]);
  if (base.empty()) return;
  double divergence = 0;
  size_t top = 0, base_top = 0;
  for (size_t i = 0; i < base.size(); ++i) {
    if (base[i] > least_log_probability) divergence += std::exp(base[i]) * (base[i] - predicted[i]);
    if (base[i] > base[base_top]) base_top = i;
    if (predicted[i] > predicted[top]) top = i;
  }
  base_surprise_.add(-base[actual]);
  added_surprise_.add(base[actual] - predicted[actual]);
  divergence_.add(divergence);
  divergences_.push_back(divergence);
  agreement_.add(top == base_top);
  squared_change_.add(std::pow(std::exp(predicted[actual]) - std::exp(base[actual]), 2));
}

std::string Scores::brief() const {
  const std::string text = fmt::format("perplexity {:.4f}", exponential(surprise_));
  return divergences_.empty() ? text
                              : fmt::format("{}, KL divergence {:.6f}", text, divergence_.mean());
}

std::string Scores::report() const {
  // Scripts written for llama-perplexity look for this line.
  std::string text = fmt::format("Final estimate: PPL = {:.4f} +/- {:.5f}\n",
                                 exponential(surprise_), exponential_error(surprise_));
  if (divergences_.empty()) return text;
  text += fmt::format("Base perplexity:  {:.4f} +/- {:.5f}\n", exponential(base_surprise_),
                      exponential_error(base_surprise_));
  text += fmt::format("Ratio to base:    {:.5f} +/- {:.5f}\n", exponential(added_surprise_),
                      exponential_error(added_surprise_));
  text +=
      fmt::format("KL divergence:    {:.6f} +/- {:.6f}\n", divergence_.mean(), divergence_.error());
  const std::vector<double> sorted = in_order(divergences_);
  for (const auto& [name, share] : percentiles)
    text += fmt::format("  {:<16}{:.6f}\n", name, percentile_of(sorted, share));
  text += fmt::format("Top-1 agreement:  {:.2f} +/- {:.2f} %\n", 100 * agreement_.mean(),
                      100 * agreement_.error());
  return text + fmt::format("RMS change in the text's probability: {:.3f} %\n",
                            100 * std::sqrt(squared_change_.mean()));
}

Record Scores::record() const {
  Record record{{"tokens", surprise_.count()},
                {"perplexity", exponential(surprise_)},
                {"perplexity_error", exponential_error(surprise_)}};
  if (divergences_.empty()) return record;
  const auto add = [&](const std::string& name, double value, double error) {
    record.emplace_back(name, value);
    record.emplace_back(name + "_error", error);
  };
  add("base_perplexity", exponential(base_surprise_), exponential_error(base_surprise_));
  add("perplexity_ratio", exponential(added_surprise_), exponential_error(added_surprise_));
  add("kl_divergence", divergence_.mean(), divergence_.error());
  const std::vector<double> sorted = in_order(divergences_);
  for (const auto& [name, share] : percentiles)
    record.emplace_back(fmt::format("kl_divergence_{}", name), percentile_of(sorted, share));
  add("top1_agreement", agreement_.mean(), agreement_.error());
  record.emplace_back("rms_probability_change", std::sqrt(squared_change_.mean()));
  return record;
}

}  // namespace myna::quality
