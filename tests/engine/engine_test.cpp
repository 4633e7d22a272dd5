// Replies through the whole engine: their bits, their ends, and the other kinds of request.
#include <cmath>

#include "engine/constraints.h"
#include "engine/runner.h"
#include "toys.h"

namespace myna::toys {
namespace {

class EveryModel : public ::testing::TestWithParam<Kind> {};
INSTANTIATE_TEST_SUITE_P(, EveryModel, ::testing::ValuesIn(all_kinds),
                         ::testing::PrintToStringParamName());

TEST_P(EveryModel, GivesTheSameBitsInAnyCompanyChunkingAndThreads) {
  const LoadedModel model = decoder({GetParam()});
  Request probe = scored_request(random_tokens(200, 1), 40);
  probe.prompt_logprobs = 1;
  const Reply alone = ask_alone(model, probe);
  ASSERT_EQ(alone.scores.size(), 40u);
  ASSERT_EQ(alone.prompt_scores.size(), 199u);
  for (const auto& [batch, others, threads] :
       {std::tuple(1, 0, 1), {7, 3, 1}, {64, 15, 2}, {100, 40, 1}, {512, 8, 3}}) {
    WatchedDevice device(threads);
    Engine engine(model, device, {.max_sequences = others + 1, .batch_tokens = batch});
    std::vector<Generation> generations;
    for (int i = 0; i <= others; ++i) {
      const Request other = scored_request(random_tokens(1 + 37 * i % 150, i), 60);
      generations.push_back(engine.submit(i == others / 2 ? probe : other));
    }
    const Reply reply = collect(generations[others / 2]);
    EXPECT_EQ(reply.scores, alone.scores) << "batch " << batch;
    EXPECT_EQ(reply.prompt_scores, alone.prompt_scores) << "batch " << batch;
  }
}

TEST_P(EveryModel, ShiftsAFullContextAndGoesOnAsFromWhatWasKept) {
  const LoadedModel model = decoder({GetParam()});
  Request request = scored_request(random_tokens(150, 1), 400);
  request.sampling.temperature = 0;
  const Reply cut = ask_alone(model, request, {.context_length = 200});
  EXPECT_EQ(cut.finish.reason, FinishReason::ContextFull);
  EXPECT_EQ(cut.tokens.size(), 50u);

  request.shift_context_after = 20;
  const Reply shifted = ask_alone(model, request, {.context_length = 200});
  ASSERT_EQ(shifted.tokens.size(), 400u);
  EXPECT_EQ(shifted.finish.timings.context_shifts, 4);
  request.prompt = joined(request.prompt, cut.tokens);
  request.prompt.erase(request.prompt.begin() + 20, request.prompt.begin() + 110);
  request.max_tokens = 30;
  EXPECT_EQ(ask_alone(model, request).scores,
            std::vector(shifted.scores.begin() + 50, shifted.scores.begin() + 80));
}

TEST(Engine, QuantizedCachesStayCloseAndRepeat) {
  const LoadedModel model = decoder();
  Request request = scored_request(random_tokens(150, 1), 0);
  request.prompt_logprobs = 0;
  const auto scores = [&](TensorType type, int batch) {
    return ask_alone(model, request, {.batch_tokens = batch, .key_type = type, .value_type = type})
        .prompt_scores;
  };
  const std::vector<ScoredToken> exact = scores(TensorType::F32, 512);
  for (const auto& [type, allowed] : {std::pair(TensorType::Q8_0, 0.05), {TensorType::Q4_0, 0.5}}) {
    const std::vector<ScoredToken> rounded = scores(type, 512);
    double error = 0;
    for (size_t i = 0; i < exact.size(); ++i)
      error += std::abs(rounded[i].logprob - exact[i].logprob);
    EXPECT_GT(error, 0);
    EXPECT_LT(error / exact.size(), allowed);
    EXPECT_EQ(scores(type, 9), rounded);
  }
}

TEST(Engine, SamplesTheSameFromADevicesCandidates) {
  Request request = scored_request(random_tokens(20, 1), 100);
  request.logprobs.reset();
  WatchedDevice device;
  device.gives_candidates = true;
  Engine engine(decoder(), device);
  EXPECT_EQ(ask(engine, request).tokens, ask_alone(decoder(), request).tokens);
}

/// Allows one token at a time.
struct Dictation {
  Tokens tokens;
  size_t done = 0;
  std::vector<uint64_t> mask;

  std::span<const uint64_t> allowed_tokens() {
    mask.assign(5, 0);
    mask[tokens.at(done) / 64] = uint64_t{1} << tokens.at(done) % 64;
    return mask;
  }
  void accept(Token) { ++done; }
};

Reply dictated(const std::string& text, Request request) {
  request.prompt = {start_token};
  const Tokens tokens = joined(byte_tokenizer()->encode({text}, {}), {end_token});
  request.constraint = constraint_from(Dictation{tokens});
  return ask_alone(decoder(), request);
}

TEST(Engine, EndsAReplyAtAStopStringAnEndTokenOrTheLimit) {
  Reply reply = dictated("one two three four", {.stop_strings = {"two three"}});
  EXPECT_EQ(reply.text, "one ");
  EXPECT_EQ(reply.finish.reason, FinishReason::StopString);
  EXPECT_EQ(reply.finish.stop_string, "two three");

  reply = dictated("one two", {.stop_strings = {"two three"}});
  EXPECT_EQ(reply.text, "one two");
  EXPECT_EQ(reply.finish.reason, FinishReason::EndToken);

  reply = dictated("one two", {.max_tokens = 6, .stop_strings = {"two three"}});
  EXPECT_EQ(reply.text, "one tw");
  EXPECT_EQ(reply.finish.reason, FinishReason::TokenLimit);
}

TEST(Engine, RefusesWhatCouldNeverRun) {
  WatchedDevice device;
  Engine engine(decoder(), device, {.context_length = 100});
  EXPECT_THROW(engine.submit({random_tokens(100, 1)}), PromptTooLong);
  EXPECT_ERROR(engine.submit({random_tokens(101, 1)}), "101 tokens exceed a context of 100 (-c)");
  EXPECT_ERROR(engine.submit({}), "no tokens");
  EXPECT_ERROR(engine.submit({{vocabulary}}), "holds the token 260");
  EXPECT_ERROR(engine.submit({.prompt = {1}, .embeds = true}), "--embeddings");
  EXPECT_EQ(ask(engine, {random_tokens(99, 1)}).tokens.size(), 1u);
  EXPECT_EQ(ask(engine, {.prompt = random_tokens(100, 1), .max_tokens = 0}).tokens.size(), 0u);
}

TEST(Engine, EmbedsEachTextAsItWouldAlone) {
  for (const bool is_bidirectional : {false, true}) {
    for (const Pooling pooling : {Pooling::None, Pooling::Mean, Pooling::First, Pooling::Last}) {
      const LoadedModel model = embedder(pooling, is_bidirectional);
      WatchedDevice device;
      Runner runner(model.model, device, {.batch_tokens = 64});
      Engine engine(model, device, {.batch_tokens = 64});
      std::vector<Generation> generations;
      const auto text = [](int i) { return random_tokens(1 + i * 53 % 300, i % 3); };
      for (int i = 0; i < 20; ++i) generations.push_back(engine.submit({text(i), true}));
      for (int i = 0; i < 20; ++i) {
        EXPECT_EQ(collect(generations[i]).finish.embedding, runner.embed(text(i)));
      }
      EXPECT_ERROR(engine.submit({text(1)}), "does not generate");
    }
  }
}

TEST(Engine, PoolsTheRowsOfTokensAsDefined) {
  const auto embed = [](Pooling pooling, bool normalises = false) {
    return ask_alone(embedder(pooling, false), {random_tokens(150, 1), true, normalises},
                     {.batch_tokens = 64})
        .finish.embedding;
  };
  const std::vector<float> rows = embed(Pooling::None);
  ASSERT_EQ(rows.size(), 150u * 32);
  EXPECT_EQ(embed(Pooling::First), std::vector(rows.begin(), rows.begin() + 32));
  EXPECT_EQ(embed(Pooling::Last), std::vector(rows.end() - 32, rows.end()));
  std::vector<float> mean(32);
  for (size_t i = 0; i < rows.size(); ++i) mean[i % 32] += rows[i] / 150;
  EXPECT_THAT(embed(Pooling::Mean), ::testing::Pointwise(::testing::FloatNear(1e-4f), mean));
  double squares = 0;
  for (const float value : embed(Pooling::Mean, true)) squares += value * value;
  EXPECT_NEAR(squares, 1, 1e-6);
}

TEST(Engine, GivesOnlyTheRowsOrLogitsThatAreWanted) {
  const Tokens text = random_tokens(150, 1);
  WatchedDevice device;
  Engine engine(embedder(Pooling::None, false), device, {.batch_tokens = 64});
  const std::vector<float> all = ask(engine, {text, true}).finish.embedding;
  for (const int cached : {0, 100}) {
    const FinishEvent finish =
        ask(engine, {.prompt = text, .embeds = true, .first_row = 100}).finish;
    EXPECT_EQ(finish.embedding, std::vector(all.begin() + 100 * 32, all.end()));
    EXPECT_EQ(finish.timings.cached_tokens, cached);
  }

  const std::vector<TokenScore> top = ask_alone(decoder(), scored_request(text, 1)).scores[0].top;
  const Request request{
      .prompt = text, .wanted_logits = {top[0].token, top[1].token}, .max_tokens = 0};
  const std::vector<float> logits = ask_alone(decoder(), request).finish.embedding;
  ASSERT_EQ(logits.size(), 2u);
  EXPECT_NEAR(logits[0] - logits[1], top[0].logprob - top[1].logprob, 1e-5);
}

TEST(Engine, GeneratesFromWhatAnEncoderRead) {
  const LoadedModel model = encoder_decoder();
  WatchedDevice device;
  Engine engine(model, device, {.batch_tokens = 16});
  const auto request = [](int i) { return scored_request(random_tokens(5 + 70 * i, i), 70); };
  std::vector<Generation> generations;
  for (int i = 0; i < 5; ++i) generations.push_back(engine.submit(request(i)));
  std::vector<ScoredToken> previous;
  for (int i = 0; i < 5; ++i) {
    const Reply reply = collect(generations[i]);
    EXPECT_EQ(reply.scores, ask_alone(model, request(i)).scores);
    EXPECT_EQ(reply.finish.timings.prompt_tokens, 5 + 70 * i);
    EXPECT_NE(std::exchange(previous, reply.scores), reply.scores);
  }
  EXPECT_THROW(engine.submit({random_tokens(513, 1)}), PromptTooLong);
}

}  // namespace
}  // namespace myna::toys
