// Each stage is held to its definition, by the law of many seeded draws.
#include "engine/sampling/sampler.h"

#include <numeric>
#include <set>

#include "engine/sampling/logits.h"
#include "statistics.h"
#include "toys.h"

namespace myna::toys {
namespace {

using Law = std::map<Token, double>;
using Row = std::vector<float>;

/// The probabilities .4, .25, .15, .1, .06 and .04, on scattered tokens of several blocks.
const Law scattered = {{70, .4}, {3, .25}, {199, .15}, {71, .1}, {130, .06}, {0, .04}};

Row row_of(const Law& law) {
  Row row(200, -INFINITY);
  for (const auto& [token, probability] : law) row[token] = std::log(probability) + 2.0;
  return row;
}

Law renormalised(Law law) {
  double total = 0;
  for (const auto& [token, weight] : law) total += weight;
  for (auto& [token, weight] : law) weight /= total;
  return law;
}

Law only(const std::set<Token>& kept) {
  Law law = scattered;
  std::erase_if(law, [&](const auto& entry) { return !kept.contains(entry.first); });
  return renormalised(law);
}

Law heated(Law law, double temperature) {
  for (auto& [token, weight] : law) weight = std::pow(weight, 1 / temperature);
  return renormalised(law);
}

SamplingOptions plain(const std::function<void(SamplingOptions&)>& change = nullptr) {
  SamplingOptions options{.seed = 0, .temperature = 1, .top_k = 0, .top_p = 1, .min_p = 0};
  if (change) change(options);
  return options;
}

Token choose_once(const SamplingOptions& options, const Row& row, const Tokens& history = {},
                  std::span<const uint64_t> allowed = {}) {
  SamplerScratch scratch;
  return Sampler(options, history, nullptr).choose({row}, allowed, scratch);
}

double misfit_of(SamplingOptions options, const Law& law, const Row& row = row_of(scattered),
                 const Tokens& history = {}, std::span<const uint64_t> allowed = {}) {
  std::map<Token, int> counts;
  for (int seed = 0; seed < 4000; ++seed) {
    options.seed = seed;
    ++counts[choose_once(options, row, history, allowed)];
  }
  return misfit(counts, law);
}

#define EXPECT_LAW(setting, ...) \
  EXPECT_LT(misfit_of(plain([&](SamplingOptions& o) { setting; }), __VA_ARGS__), most_misfit)

TEST(Sampler, DrawsFromTheSoftmax) {
  EXPECT_LAW(o.temperature = 1, scattered);
  EXPECT_LAW(o.temperature = 0.5f, heated(scattered, 0.5));
  EXPECT_LAW(o.temperature = 3; o.top_k = 100, heated(scattered, 3));
  EXPECT_GT(misfit_of(plain(), heated(scattered, 1.2)), most_misfit) << "the test has no power";
}

TEST(Sampler, DrawsFromAWholeFlatRow) {
  Law law;
  for (Token token = 0; token < 200; ++token) law[token] = 1 + token % 3;
  EXPECT_LAW(o.temperature = 1, renormalised(law), row_of(law));
}

TEST(Sampler, DrawsOfOneSeedAreIndependent) {
  const Row row = row_of(scattered);
  std::map<Tokens, double> law;
  for (const auto& [first, p] : scattered) {
    for (const auto& [second, q] : scattered) law[{first, second}] = p * q;
  }
  for (const int top_k : {0, 40}) {
    Sampler sampler(plain([&](auto& o) { o.top_k = top_k; }), {}, nullptr);
    SamplerScratch scratch;
    std::map<Tokens, int> counts;
    for (int i = 0; i < 4000; ++i) {
      ++counts[{sampler.choose({row}, {}, scratch), sampler.choose({row}, {}, scratch)}];
    }
    EXPECT_LT(misfit(counts, law), most_misfit);
  }
}

TEST(Sampler, TakesTheLowestOfTheBestTokensAtTemperatureZero) {
  EXPECT_EQ(choose_once({.temperature = 0}, {1, 5, 2, 5}), 1);
  EXPECT_EQ(choose_once(plain([](auto& o) { o.temperature = 1e-38f; }), {1, 5, 2}), 1);
}

TEST(Sampler, TruncatesAsDefinedWhetherOrNotTopKGoesFirst) {
  for (const int top_k : {0, 40}) {
    EXPECT_LAW(o.top_k = top_k; o.top_p = 0.7f, only({70, 3, 199}));
    EXPECT_LAW(o.top_k = top_k; o.top_p = 0, only({70}));
    EXPECT_LAW(o.top_k = top_k; o.top_p = 0.1f; o.min_keep = 2, only({70, 3}));
    EXPECT_LAW(o.top_k = top_k; o.min_p = 0.2f, only({70, 3, 199, 71}));
    EXPECT_LAW(o.top_k = top_k; o.min_p = 1; o.min_keep = 3, only({70, 3, 199}));
  }
  EXPECT_LAW(o.top_k = 2, only({70, 3}));
  // The entropy is 1.53 nats, and the surprises nearest to it are 1.39 and 1.90.
  EXPECT_LAW(o.typical_p = 0.3f, only({3, 199}));
  // The logits have a deviation of 0.79, and lie 0.47, 0.98 and 1.39 below the best.
  EXPECT_LAW(o.top_n_sigma = 1.5f, only({70, 3, 199}));
  EXPECT_LAW(o.xtc_probability = 1; o.xtc_threshold = 0.12f, only({199, 71, 130, 0}));
}

TEST(Sampler, TopPReachesTokensFarBelowTheBest) {
  // The tail holds a third of the mass, though each of its tokens is 2000 times less likely.
  Row row(1001, std::log(0.0005f));
  row[1000] = 0;
  std::set<Token> seen;
  for (int seed = 0; seed < 500; ++seed) {
    seen.insert(choose_once(plain([&](auto& o) { o.seed = seed, o.top_p = 0.8f; }), row));
  }
  EXPECT_GT(seen.size(), 30u);
  EXPECT_LE(*std::next(seen.rbegin()), 400);
}

TEST(Sampler, AppliesStagesInTheOrderGiven) {
  EXPECT_LAW(o.top_p = 0.7f; o.temperature = 0.5f, heated(only({70, 3, 199}), 0.5));
  const std::vector order = {SamplerStage::Temperature, SamplerStage::TopP};
  EXPECT_LAW(o.top_p = 0.7f; o.temperature = 0.5f; o.stages = order, heated(only({70, 3}), 0.5));
}

TEST(Sampler, MovesTheTemperatureWithTheEntropy) {
  double entropy = 0;
  for (const auto& [token, p] : scattered) entropy -= p * std::log(p);
  const double temperature = 0.2 + 1.6 * std::pow(entropy / std::log(6), 8);
  EXPECT_LAW(o.dynamic_temperature_range = 0.8f;
             o.dynamic_temperature_exponent = 8, heated(scattered, temperature));
}

TEST(Sampler, PenalisesTheTokensInItsWindow) {
  Row logits = row_of(scattered);
  logits[70] = logits[70] / 2 - 0.5f - 2 * 0.25f;
  logits[0] = logits[0] * 2 - 0.5f - 0.25f;
  Law law;
  for (const auto& [token, unused] : scattered) law[token] = std::exp(logits[token]);
  EXPECT_LAW(o.repeat_last_n = 3; o.repeat_penalty = 2; o.presence_penalty = 0.5f;
             o.frequency_penalty = 0.25f, renormalised(law), row_of(scattered), {3, 70, 0, 70});
}

TEST(Sampler, DryPenalisesWhatWouldLengthenARepeat) {
  const auto tokenizer = byte_tokenizer();
  const SamplingOptions options{.dry_multiplier = 2, .dry_base = 3};
  const auto penalties = [&](const std::string& text) {
    std::map<Token, float> shifts;
    for (const auto& one : dry_penalties(tokenizer->encode({text}, {}), options, tokenizer.get())) {
      shifts[one.token] = one.shift;
    }
    return shifts;
  };
  using Shifts = std::map<Token, float>;
  EXPECT_EQ(penalties("abcdX-cdY-dZ-abcd"), (Shifts{{'X', -18}, {'Y', -2}}));
  EXPECT_EQ(penalties("a:bcX-a:bc"), (Shifts{{'X', -2}})) << "a breaker ends the run";
  EXPECT_EQ(penalties("abcdef"), Shifts());
}

TEST(Sampler, MirostatHoldsTheSurpriseAtItsTarget) {
  Law zipf;
  for (Token token = 0; token < 200; ++token) zipf[token] = std::pow(token + 1, -1.1);
  const Row row = row_of(renormalised(zipf));
  for (const int version : {1, 2}) {
    const auto distinct = [&](float target) {
      Sampler sampler({.seed = 1, .temperature = 1, .mirostat = version, .mirostat_tau = target},
                      {}, nullptr);
      SamplerScratch scratch;
      std::map<Token, double> counts;
      for (int i = 0; i < 3000; ++i) ++counts[sampler.choose({row}, {}, scratch)];
      double bits = 0;
      for (const auto& [token, count] : counts) bits -= count / 3000 * std::log2(count / 3000);
      return bits;
    };
    EXPECT_NEAR(distinct(2), 2, 0.25) << version;
    EXPECT_NEAR(distinct(4), 4, 0.25) << version;
  }
}

TEST(Sampler, MasksAndBiasesBeforeItTruncates) {
  const uint64_t allowed[] = {1, 0, uint64_t{1} << 2};
  EXPECT_LAW(o.top_k = 2, only({0, 130}), row_of(scattered), {}, allowed);
  const std::vector<LogitBias> biases = {{70, -INFINITY}, {0, std::log(10.f)}};
  EXPECT_LAW(o.top_k = 2; o.logit_bias = biases, renormalised({{0, .4}, {3, .25}}));
  const uint64_t impossible[] = {2};
  EXPECT_ERROR(choose_once({}, row_of(scattered), {}, impossible), "no token can come next");
}

TEST(Sampler, ChoosesTheSameFromADevicesCandidates) {
  const SamplingOptions options{.seed = 3, .repeat_penalty = 1.5f, .logit_bias = {{5, -1}}};
  Sampler from_rows(options, {}, nullptr), from_candidates(options, {}, nullptr);
  SamplerScratch scratch;
  Row row(1000);
  std::vector<Candidate> top;
  for (int step = 0; step < 200; ++step) {
    for (size_t i = 0; i < row.size(); ++i) row[i] = 4 * uniform_noise(random_bits(step % 3, i));
    ASSERT_GT(from_candidates.candidates_needed(), 0);
    select_top_logits(row, from_candidates.candidates_needed(), top);
    ASSERT_EQ(from_candidates.choose({{}, top}, {}, scratch), from_rows.choose({row}, {}, scratch));
  }
}

TEST(Sampler, RefusesLogitsThatAreNotFinite) {
  for (const float bad : {NAN, INFINITY}) {
    Row row(300, 1);
    row[170] = bad;
    for (const SamplingOptions& options : {SamplingOptions(), plain(), {.top_k = 0}}) {
      EXPECT_ERROR(choose_once(options, row), "not finite");
    }
  }
}

TEST(Logits, ScoresAreTheLogSoftmax) {
  Row row(1003);
  double total = 0;
  for (size_t i = 0; i < row.size(); ++i) {
    row[i] = 30 * uniform_noise(random_bits(1, i));
    total += std::exp(double{row[i]});
  }
  Tokens order(row.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](Token a, Token b) { return row[a] > row[b]; });
  const ScoredToken scored = score_token(row, 17, 50);
  EXPECT_NEAR(scored.logprob, row[17] - std::log(total), 1e-5);
  ASSERT_EQ(scored.top.size(), 50u);
  for (int rank = 0; rank < 50; ++rank) EXPECT_EQ(scored.top[rank].token, order[rank]);
}

TEST(SamplingOptions, NamesTheSettingThatIsOutOfRange) {
  EXPECT_ERROR(check_sampling_options({.top_p = 2}, 10), "top_p");
  EXPECT_ERROR(check_sampling_options({.temperature = NAN}, 10), "temperature");
  EXPECT_ERROR(check_sampling_options({.logit_bias = {{10, 1}}}, 10), "logit_bias");
  EXPECT_ERROR(sampler_stage_named("tfs"), "unknown sampler");
  EXPECT_EQ(sampler_stage_named("top-k"), SamplerStage::TopK);
}

}  // namespace
}  // namespace myna::toys
