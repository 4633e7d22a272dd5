// The law of whole speculated sequences, on models that are tables, so that it is known exactly.
#include <array>

#include "engine/speculation/guesses.h"
#include "engine/speculation/verify.h"
#include "statistics.h"
#include "toys.h"

namespace myna::toys {
namespace {

/// The probabilities of the next token, for each token.
using Table = std::array<std::array<float, 4>, 4>;
constexpr Table target_table = {
    {{.5, .3, .15, .05}, {.1, .2, .3, .4}, {.25, .25, .25, .25}, {.05, .6, .05, .3}}};
constexpr Table draft_table = {
    {{.2, .2, .4, .2}, {.1, .25, .25, .4}, {.7, .1, .1, .1}, {.3, .3, .3, .1}}};

std::vector<float> table_logits(const Table& table, Token last) {
  std::vector<float> logits;
  for (const float probability : table[last]) logits.push_back(std::log(probability));
  return logits;
}

/// The grammar forbids a token to follow itself.
uint64_t allowed_after(Token last, bool has_grammar) { return has_grammar ? 15 ^ (1 << last) : 15; }

std::map<Tokens, double> exact_law(bool has_grammar) {
  std::map<Tokens, double> law = {{{0}, 1}};
  for (int step = 0; step < 3; ++step) {
    for (const auto& [start, chance] : std::exchange(law, {})) {
      const auto& row = target_table[start.back()];
      const double total = has_grammar ? 1 - row[start.back()] : 1;
      for (Token next = 0; next < 4; ++next) {
        if (has_grammar && next == start.back()) continue;
        law[joined(start, {next})] = chance * row[next] / total;
      }
    }
  }
  return law;
}

enum class Flaw { None, TrustsAPlausibleDraft, DrawsAgainAfterARejection };

Tokens speculate(int seed, int length, bool has_grammar, Flaw flaw) {
  Sampler sampler({.seed = seed, .temperature = 1, .top_p = 1, .min_p = 0}, {}, nullptr);
  SamplerScratch scratch;
  Tokens tokens = {0};
  while (tokens.size() < 4) {
    Tokens draft;
    std::vector<float> row;
    const DraftOrder order{{tokens, &sampler}, nullptr, length, &draft};
    if (length > 0) {
      Guesser({}, 4, 4).extend({&order}, [&](auto, int) {
        row = table_logits(draft_table, draft.empty() ? tokens.back() : draft.back());
        return StepResults{{row}};
      });
    }
    verify_draft(draft, [&](int kept) {
      const Token last = tokens.back();
      const uint64_t allowed = allowed_after(last, has_grammar);
      row = table_logits(target_table, last);
      Token token = sampler.choose({row}, {&allowed, 1}, scratch);
      const bool rejects = kept < length && token != draft[kept] && (allowed >> draft[kept] & 1);
      if (rejects && flaw == Flaw::DrawsAgainAfterARejection) {
        token = sampler.choose({row}, {&allowed, 1}, scratch);
      } else if (rejects && flaw == Flaw::TrustsAPlausibleDraft) {
        if (target_table[last][draft[kept]] > 0.22f) token = draft[kept];
      }
      tokens.push_back(token);
      return tokens.size() < 4 ? std::optional(token) : std::nullopt;
    });
  }
  return tokens;
}

double sequence_misfit(int length, bool has_grammar, Flaw flaw = Flaw::None) {
  std::map<Tokens, int> counts;
  for (int seed = 0; seed < 6000; ++seed) ++counts[speculate(seed, length, has_grammar, flaw)];
  return misfit(counts, exact_law(has_grammar));
}

TEST(DraftLaw, TheFirstThreeTokensFollowTheTarget) {
  for (const bool has_grammar : {false, true}) {
    for (const int length : {0, 1, 3}) EXPECT_LT(sequence_misfit(length, has_grammar), most_misfit);
  }
}

TEST(DraftLaw, TheTestCatchesABrokenVerifier) {
  for (const bool has_grammar : {false, true}) {
    EXPECT_GT(sequence_misfit(2, has_grammar, Flaw::TrustsAPlausibleDraft), most_misfit);
    EXPECT_GT(sequence_misfit(2, has_grammar, Flaw::DrawsAgainAfterARejection), most_misfit);
  }
}

}  // namespace
}  // namespace myna::toys
