// Drafts change only the number of steps, whoever makes them.
#include "engine/constraints.h"
#include "toys.h"

namespace myna::toys {
namespace {

std::shared_ptr<const LoadedModel> shared_model(const Recipe& recipe) {
  return std::make_shared<const LoadedModel>(decoder(recipe));
}

EngineOptions drafting(SpeculationOptions options, int length) {
  options.min_draft_tokens = options.max_draft_tokens = length;
  return {.speculation = options};
}

double kept_share(const Reply& reply) {
  const Timings& timings = reply.finish.timings;
  return static_cast<double>(timings.accepted_draft_tokens) / timings.drafted_tokens;
}

/// Allows tokens by a rule that depends on the token before.
struct Alternation {
  std::vector<uint64_t> mask = std::vector<uint64_t>(4, ~uint64_t{0});

  std::span<const uint64_t> allowed_tokens() { return mask; }
  void accept(Token token) { mask.assign(4, ~(uint64_t{0x1111111111111111} << token % 4)); }
};

std::vector<Request> varied_requests() {
  std::vector<Request> requests;
  for (int i = 0; i < 4; ++i) {
    const Tokens passage = random_tokens(20 + 100 * i, i);
    requests.push_back(scored_request(joined(passage, passage), 90, i));
    // Few tokens, so that the text repeats and a lookup finds something.
    for (Token token = 'a'; token < 'e'; ++token)
      requests[i].sampling.logit_bias.push_back({token, 12});
  }
  requests[0].sampling.temperature = 0;
  requests[1].sampling.repeat_penalty = 1.3f;
  requests[2].constraint = constraint_from(Alternation());
  requests[3].sampling.mirostat = 2;
  return requests;
}

class EveryTarget : public ::testing::TestWithParam<Kind> {};
INSTANTIATE_TEST_SUITE_P(, EveryTarget, ::testing::ValuesIn(all_kinds),
                         ::testing::PrintToStringParamName());

TEST_P(EveryTarget, RepliesAreTheSameBitsWithEveryDrafter) {
  const Recipe recipe{.kind = GetParam(), .body_share = 0.3f};
  Recipe similar = recipe;
  similar.disturbance = 0.1f;
  const LoadedModel model = decoder(recipe);
  std::vector<Reply> plain;
  for (const Request& request : varied_requests()) plain.push_back(ask_alone(model, request));

  for (const SpeculationOptions& drafter : std::vector<SpeculationOptions>{
           {.ngram_lookup = true},
           {.own_head = true},
           {.draft_model = shared_model(similar)},
           {.ngram_lookup = true, .own_head = true, .greedy_drafts = true}}) {
    for (EngineOptions options :
         {drafting(drafter, 1), drafting(drafter, 5), {.speculation = drafter}}) {
      WatchedDevice device;
      options.context_length = 800;
      options.max_sequences = 3;
      Engine engine(model, device, options);
      // The second round starts from the prefix cache.
      for (int round = 0; round < 2; ++round) {
        std::vector<Generation> generations;
        for (const Request& one : varied_requests()) generations.push_back(engine.submit(one));
        for (size_t i = 0; i < plain.size(); ++i) {
          ASSERT_EQ(collect(generations[i]).scores, plain[i].scores) << "request " << i;
        }
      }
      if (options.speculation.min_draft_tokens == 0) continue;
      const EngineCounters counters = engine.counters();
      EXPECT_GT(counters.accepted_draft_tokens, 20);
      EXPECT_LT(counters.accepted_draft_tokens, counters.drafted_tokens);
    }
  }
}

// A fault in a drafter leaves the reply right and only wastes time, so it must be looked for here.
TEST_P(EveryTarget, ADrafterThatEqualsItsTargetIsAlwaysRight) {
  const Recipe recipe{.kind = GetParam(), .body_share = 0};
  Request request = scored_request(random_tokens(400, 1), 200);
  request.sampling.presence_penalty = 1;
  for (const SpeculationOptions& drafter :
       {SpeculationOptions{.own_head = true}, {.draft_model = shared_model(recipe)}}) {
    WatchedDevice device;
    Engine engine(decoder(recipe), device, drafting(drafter, 4));
    for (int round = 0; round < 2; ++round) {
      const Reply reply = ask(engine, request);
      EXPECT_EQ(kept_share(reply), 1);
      EXPECT_GE(reply.finish.timings.accepted_draft_tokens, 150);
    }
  }
}

TEST(Speculation, DraftersRecoverFromRejections) {
  const Request request = scored_request(random_tokens(50, 1), 400);
  for (const Kind kind : {Kind::Attention, Kind::Hybrid}) {
    const Recipe recipe{.kind = kind, .body_share = 0};
    for (const SpeculationOptions& drafter :
         {SpeculationOptions{.own_head = true}, {.draft_model = shared_model(recipe)}}) {
      // Drafters know nothing of the constraint, which rejects about a quarter of their guesses.
      Request held = request;
      held.constraint = constraint_from(Alternation());
      const double kept = kept_share(ask_alone(decoder(recipe), held, drafting(drafter, 1)));
      EXPECT_THAT(kept, ::testing::AllOf(::testing::Gt(0.6), ::testing::Lt(0.9))) << kind;
    }
  }
}

TEST(Speculation, SampledDraftsAreKeptMoreOftenThanGreedyOnes) {
  Request request = scored_request(random_tokens(20, 1), 600);
  request.sampling.temperature = 1;
  const auto kept = [&](bool greedy) {
    const SpeculationOptions options{.draft_model = shared_model({.disturbance = 0.1f}),
                                     .greedy_drafts = greedy};
    return kept_share(ask_alone(decoder(), request, drafting(options, 1)));
  };
  EXPECT_GT(kept(false), kept(true) + 0.1);
}

TEST(Speculation, DraftsStopAtTheEndsOfARequest) {
  const Recipe recipe{.kind = Kind::Hybrid, .body_share = 0};
  EngineOptions options = drafting({.own_head = true}, 8);
  options.context_length = 100;
  Request request = scored_request(random_tokens(60, 1), 300);
  for (const std::optional<int> shift : {std::optional<int>(), {10}}) {
    request.shift_context_after = shift;
    EXPECT_EQ(ask_alone(decoder(recipe), request, options).scores,
              ask_alone(decoder(recipe), request, {.context_length = 100}).scores);
  }
  request.ignore_eos = false;
  request.sampling.logit_bias = {{end_token, 4}};
  const Reply reply = ask_alone(decoder(recipe), request, options);
  EXPECT_EQ(reply.finish.reason, FinishReason::EndToken);
  EXPECT_EQ(reply.tokens, ask_alone(decoder(recipe), request, {.context_length = 100}).tokens);
}

TEST(Speculation, AnUnsureModelDraftsNothing) {
  const SpeculationOptions options{.draft_model = shared_model({}), .min_draft_probability = 1};
  const Reply reply = ask_alone(decoder(), scored_request({'a'}, 30), drafting(options, 3));
  EXPECT_EQ(reply.finish.timings.drafted_tokens, 0);
}

TEST(Speculation, WorksFromADevicesCandidates) {
  Request request = scored_request(random_tokens(20, 1), 100);
  request.logprobs.reset();
  WatchedDevice device;
  device.gives_candidates = true;
  Engine engine(decoder(), device, drafting({.draft_model = shared_model({})}, 3));
  const Reply reply = ask(engine, request);
  EXPECT_EQ(reply.tokens, ask_alone(decoder(), request).tokens);
  EXPECT_EQ(kept_share(reply), 1);
}

TEST(Speculation, RefusesADrafterThatCannotWork) {
  WatchedDevice device;
  EXPECT_ERROR(Engine(decoder(), device, drafting({.own_head = true}, 1)),
               "multi-token-prediction head");
  LoadedModel other = decoder();
  other.tokenizer = nullptr;
  other.model.vocabulary_size = 1000;
  const auto foreign = std::make_shared<const LoadedModel>(other);
  EXPECT_ERROR(Engine(decoder(), device, drafting({.draft_model = foreign}, 1)),
               "the draft model has 1000 tokens and the main model 260");
}

}  // namespace
}  // namespace myna::toys
