#include "engine/runner.h"
#include "engine/state/snapshot_places.h"
#include "toys.h"

namespace myna::toys {
namespace {

using ::testing::ElementsAre;
using ::testing::Key;

/// A runner with room for 1,024 tokens.
struct Bench {
  explicit Bench(Kind kind, EngineOptions options = {.context_length = 1024, .max_sequences = 2})
      : runner(decoder({kind}).model, device, options) {}

  /// The logits after the last of the tokens.
  std::vector<float> feed(SequenceState& state, std::span<const Token> tokens) {
    std::vector<float> logits;
    runner.evaluate(
        state, tokens, static_cast<int>(tokens.size()) - 1,
        [&](int, std::span<const float> row) { logits.assign(row.begin(), row.end()); });
    return logits;
  }
  SequenceState state_after(std::span<const Token> tokens) {
    SequenceState state = runner.new_sequence();
    feed(state, tokens);
    return state;
  }
  std::vector<float> logits_after(std::span<const Token> tokens) {
    SequenceState state = runner.new_sequence();
    return feed(state, tokens);
  }

  WatchedDevice device;
  Runner runner;
};

class EveryState : public ::testing::TestWithParam<Kind> {};
INSTANTIATE_TEST_SUITE_P(, EveryState, ::testing::ValuesIn(all_kinds),
                         ::testing::PrintToStringParamName());

TEST_P(EveryState, ForksGoOnWithoutDisturbingEachOther) {
  Bench bench(GetParam());
  const Tokens start = random_tokens(150, 1), one = random_tokens(70, 2), two = random_tokens(9, 3);
  {
    SequenceState first = bench.state_after(start);
    SequenceState second = first.fork(150).value();
    const std::vector<float> after_one = bench.feed(first, one);
    EXPECT_EQ(bench.feed(second, two), bench.logits_after(joined(start, two)));
    EXPECT_EQ(after_one, bench.logits_after(joined(start, one)));
  }
  EXPECT_EQ(bench.runner.store().used_bytes(), 0u);
}

TEST_P(EveryState, GoesOnRightlyAfterEachPartOfADraftIsKept) {
  Bench bench(GetParam());
  // The draft crosses into a new page, and the window leaves an old one.
  for (const int length : {125, 140}) {
    const Tokens tokens = random_tokens(length + 6, 1);
    const std::span<const Token> all = tokens;
    for (int kept = 1; kept <= 6; ++kept) {
      SequenceState state = bench.state_after(all.first(length));
      ASSERT_TRUE(state.reserve(6, true));
      const Piece piece{&state, all.last(6), 0};
      bench.runner.run({&piece, 1});
      state.commit(kept);
      const Tokens settled = joined({tokens.begin(), tokens.begin() + length + kept}, {'!'});
      EXPECT_EQ(bench.feed(state, std::span(settled).subspan(state.position())),
                bench.logits_after(settled));
    }
  }
}

TEST_P(EveryState, GoesBackAsFarAsItSays) {
  Bench bench(GetParam());
  const Tokens tokens = random_tokens(300, 1);
  SequenceState state = bench.state_after(tokens);
  const int earliest = state.earliest_position();
  const Kind kind = GetParam();
  EXPECT_EQ(earliest, kind == Kind::Attention  ? 0
                      : kind == Kind::Windowed ? 192 + window - 1
                                               : 300);
  EXPECT_ERROR(state.truncate(earliest - 1), "cannot go back");
  state.truncate(earliest);
  EXPECT_EQ(bench.feed(state, Tokens{'!'}),
            bench.logits_after(joined({tokens.begin(), tokens.begin() + earliest}, {'!'})));
}

TEST(SequenceState, AReservationThatFailsTakesNothing) {
  Bench bench(Kind::Hybrid, {.context_length = 128, .max_sequences = 1});
  SequenceState state = bench.state_after(random_tokens(100, 1));
  const size_t used = bench.runner.store().used_bytes();
  EXPECT_FALSE(state.reserve(500));
  EXPECT_EQ(bench.runner.store().used_bytes(), used);
}

TEST(PlanSize, FitsTheContextToAMemoryLimit) {
  const Model model = decoder({Kind::Hybrid}).model;
  const auto size_within = [&](size_t limit, int context = 0) {
    return fit_model(model, *open_device("cpu"), {.context_length = context, .memory_limit = limit})
        .size;
  };
  const PlanSize roomy = size_within(size_t{1} << 30);
  EXPECT_EQ(roomy.plan.max_positions, model.context_length);
  // Of the work, only the rows of logits shrink with the limit.
  const size_t fixed = weight_totals(model.program).bytes + size_within(30 << 20).working_bytes;
  const PlanSize tight = size_within(fixed + 500'000);
  EXPECT_THAT(tight.plan.max_positions, ::testing::AllOf(::testing::Gt(1000), ::testing::Lt(8192)));
  EXPECT_LE(weight_totals(model.program).bytes + tight.working_bytes + tight.state_bytes,
            fixed + 500'000);
  EXPECT_ERROR(size_within(fixed + 500'000, 8192), "for a context of 8192 tokens");
  EXPECT_ERROR(size_within(1 << 20), "the memory limit is 1 MiB");
}

TEST(PrefixCache, ResumesFromTheLongestCommonPrefix) {
  Bench bench(Kind::Attention);
  PrefixCache cache(8);
  const Tokens start = random_tokens(100, 1), longer = joined(start, random_tokens(50, 2));
  cache.keep(start, bench.state_after(start));
  cache.keep(longer, bench.state_after(longer));
  EXPECT_EQ(cache.entries().size(), 1u) << "the longer one serves for both";
  Tokens asked = longer;
  asked[130] = '!';
  EXPECT_EQ(cache.resume(asked).value().position(), 130);
  EXPECT_FALSE(cache.resume(asked, 130));
  EXPECT_FALSE(cache.resume(Tokens{'!'}));
}

TEST(PrefixCache, ResumesARecurrentStateOnlyWhereItWasKept) {
  Bench bench(Kind::Hybrid);
  PrefixCache cache(8);
  const Tokens start = random_tokens(100, 1), longer = joined(start, random_tokens(50, 2));
  cache.keep(start, bench.state_after(start));
  cache.keep(longer, bench.state_after(longer));
  const std::span<const Token> asked = std::span(longer).first(130);
  EXPECT_EQ(cache.resume(asked).value().position(), 100);
  EXPECT_EQ(cache.shared_length(asked), 130);
  EXPECT_FALSE(cache.resume(asked.first(99)));
}

TEST(PrefixCache, GivesUpTheEndOfTheLeastRecentlyUsedFirst) {
  Bench bench(Kind::Attention);
  PrefixCache cache(8);
  const Tokens first = random_tokens(150, 1), second = joined({'!'}, random_tokens(149, 2));
  cache.keep(first, bench.state_after(first));
  cache.keep(second, bench.state_after(second));
  cache.resume(first);
  ASSERT_TRUE(cache.shrink());
  EXPECT_EQ(cache.shared_length(first), 150);
  EXPECT_EQ(cache.shared_length(second), 128);
  while (cache.shrink()) continue;
  EXPECT_EQ(bench.runner.store().used_bytes(), 0u);
}

TEST(PrefixCache, SnapshotsOfALongReplyDoNotPushOutTheRest) {
  Bench bench(Kind::Recurrent);
  PrefixCache cache(8);
  const Tokens prompt = {'!', '?'}, reply = random_tokens(40, 2);
  cache.keep(prompt, bench.state_after(prompt));
  SequenceState state = bench.runner.new_sequence();
  for (const Token token : reply) {
    bench.feed(state, {&token, 1});
    cache.keep_fork(reply, state, state.position(), PrefixCache::Worth::Passing);
  }
  EXPECT_EQ(cache.entries().size(), 5u);
  EXPECT_TRUE(cache.resume(prompt));
}

TEST(PrefixCache, SnapshotsLieWherePromptsAreLikelyToPart) {
  Tokens prompt = random_tokens(5000, 1);
  prompt[500] = prompt[510] = prompt[4700] = end_token;
  EXPECT_THAT(likely_partings(prompt, 0, 2000, byte_tokenizer().get()),
              ElementsAre(Key(500), Key(2000), Key(4096), Key(4700), Key(4992)));
}

TEST(PrefixCache, GapsBetweenSnapshotsWidenOnlyWhereTooManyWouldBeNeeded) {
  const SnapshotPlaces lasting = {{100, PrefixCache::Worth::Lasting},
                                  {330, PrefixCache::Worth::Lasting}};
  SnapshotPlaces close = lasting, wide = lasting;
  fill_gaps(close, 10, 64, 5);
  EXPECT_THAT(close, ElementsAre(Key(74), Key(100), Key(164), Key(228), Key(292), Key(330)));
  fill_gaps(wide, 10, 64, 4);
  EXPECT_THAT(wide, ElementsAre(Key(100), Key(228), Key(330)));
}

}  // namespace
}  // namespace myna::toys
