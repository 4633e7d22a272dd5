// The prefix cache through the whole engine, in memory and in a folder.
#include <fstream>

#include "engine/sampling/noise.h"
#include "support/files.h"
#include "toys.h"

namespace myna::toys {
namespace {

class EveryCache : public ::testing::TestWithParam<Kind> {};
INSTANTIATE_TEST_SUITE_P(, EveryCache, ::testing::ValuesIn(all_kinds),
                         ::testing::PrintToStringParamName());

Tokens message(const Tokens& text) { return joined(joined({start_token}, text), {end_token}); }

/// An agent's conversation. Like Qwen's template, it shows the reasoning, which is the first part
/// of a reply, only in the turns since the user last spoke.
class ToolChat {
 public:
  ToolChat(int seed, int user_interval) : seed_(seed * 1000), user_interval_(user_interval) {}

  Tokens next_prompt() {
    if (turn_ % user_interval_ == 0) shown_ = settled_;
    const Tokens input = message(random_tokens(10 + turn_ * 37 % 90, seed_ + turn_));
    shown_ = joined(shown_, input);
    settled_ = joined(settled_, input);
    ++turn_;
    return joined(shown_, {start_token, 'A', ':'});
  }

  void add_reply(Tokens reply) {
    // A call's arguments come back spaced in another way.
    if (turn_ % 3 == 0) reply[reply.size() - 1 - turn_ % 20] = ' ';
    shown_ = joined(shown_, message(joined({'A', ':'}, reply)));
    settled_ = joined(settled_, message(joined({'A', ':'}, {reply.end() - 20, reply.end()})));
  }

 private:
  int seed_;
  int user_interval_;
  int turn_ = 0;
  Tokens settled_ = message(random_tokens(300, 0));
  Tokens shown_;
};

TEST_P(EveryCache, TwoToolChatsOfThirtyTurnsComputeLittleTwice) {
  const LoadedModel model = decoder({GetParam()});
  WatchedDevice device;
  Engine engine(model, device);
  ToolChat chats[] = {{1, 4}, {2, 29}};
  std::vector<Tokens> seen;
  for (int turn = 0; turn < 60; ++turn) {
    ToolChat& chat = chats[turn % 2];
    const Request request = scored_request(chat.next_prompt(), 30 + turn * 41 % 130);
    const Tokens& prompt = request.prompt;
    std::ptrdiff_t longest = 0;
    for (const Tokens& old : seen) {
      const auto end = std::mismatch(prompt.begin(), prompt.end(), old.begin(), old.end()).first;
      longest = std::max(longest, end - prompt.begin());
    }
    const Reply reply = ask(engine, request);
    EXPECT_GE(reply.finish.timings.cached_tokens, longest - 64) << "turn " << turn;
    EXPECT_LE(reply.finish.timings.cached_tokens, longest) << "turn " << turn;
    if (turn % 19 == 2) {
      EXPECT_EQ(reply.scores, ask_alone(model, request).scores) << "turn " << turn;
    }
    seen.push_back(joined(prompt, reply.tokens));
    chat.add_reply(reply.tokens);
  }
}

TEST_P(EveryCache, TheFirstPromptToPartInsideAMessageComputesLittleTwice) {
  const LoadedModel model = decoder({GetParam()});
  const Tokens first = message(random_tokens(1100, 1));
  WatchedDevice device;
  for (const int shared : {70, 511, 513, 1000}) {
    Engine engine(model, device);
    ask(engine, scored_request(first, 1));
    const Request request = scored_request(joined({&first[0], &first[shared]}, {'!', '?'}), 3);
    const Reply reply = ask(engine, request);
    const int lost = GetParam() == Kind::Attention || GetParam() == Kind::Windowed ? 0 : 63;
    EXPECT_GE(reply.finish.timings.cached_tokens, shared - lost) << shared;
    EXPECT_EQ(reply.scores, ask_alone(model, request).scores) << shared;
  }
}

TEST_P(EveryCache, BranchingChatsThroughASmallCacheEqualColdRuns) {
  const LoadedModel model = decoder({GetParam()});
  WatchedDevice device;
  Engine engine(model, device, {.context_length = 700, .max_sequences = 3, .max_snapshots = 6});
  Engine cold(model, device, {.prefix_cache_bytes = 0});
  std::vector<Tokens> history = {random_tokens(100, 0)};
  for (int round = 0; round < 50; ++round) {
    std::vector<std::pair<Request, Generation>> asked;
    for (int i = 0; i < 4; ++i) {
      const uint64_t bits = random_bits(round, i);
      Tokens prompt = history[history.size() - 1 - bits % std::min<size_t>(history.size(), 6)];
      if (prompt.size() > 400 || (bits >> 8) % 3 == 0) prompt.resize((bits >> 16) % prompt.size());
      const Request request = scored_request(joined(prompt, message(random_tokens(30, round))), 20);
      asked.emplace_back(request, engine.submit(request));
    }
    for (auto& [request, generation] : asked) {
      const Reply reply = collect(generation);
      ASSERT_EQ(reply.scores, ask(cold, request).scores) << "round " << round;
      history.push_back(joined(request.prompt, reply.tokens));
    }
  }
  EXPECT_GT(engine.counters().cached_tokens, 2000);
  EXPECT_EQ(cold.counters().cached_tokens, 0);
}

TEST(Reuse, RequestsThatArriveTogetherShareTheirPrompt) {
  WatchedDevice device;
  Engine engine(decoder(), device, {.batch_tokens = 128});
  std::vector<Generation> generations;
  for (int i = 0; i < 8; ++i) {
    generations.push_back(engine.submit(scored_request(random_tokens(2000, 1), 5, i)));
  }
  for (Generation& generation : generations) collect(generation);
  EXPECT_LT(engine.counters().prompt_tokens, 3000);
}

TEST(Reuse, TheCacheKeepsWithinItsBytes) {
  WatchedDevice device;
  Engine engine(decoder(), device, {.prefix_cache_bytes = 50'000});
  for (int i = 0; i < 5; ++i) ask(engine, scored_request(random_tokens(300, i), 1));
  EXPECT_THAT(engine.counters().state_bytes_cached,
              ::testing::AllOf(::testing::Gt(30'000u), ::testing::Le(50'000u)));
}

/// Each question goes to a new engine, as after a restart.
struct Restarts {
  explicit Restarts(Kind kind) : model(decoder({kind})) {}

  /// Gives the cached tokens, and checks that the reply is that of a cold run.
  int ask_cached(const Tokens& prompt) {
    const Request request = scored_request(prompt, 10);
    WatchedDevice device;
    Engine engine(model, device, options);
    const Reply reply = ask(engine, request);
    EngineOptions plain = options;
    plain.cache_folder.clear();
    EXPECT_EQ(reply.scores, ask_alone(model, request, plain).scores);
    return reply.finish.timings.cached_tokens;
  }

  std::vector<std::filesystem::path> files() const {
    const std::filesystem::directory_iterator entries(options.cache_folder);
    return {begin(entries), end(entries)};
  }
  uintmax_t bytes() const {
    uintmax_t total = 0;
    for (const auto& file : files()) total += file_size(file);
    return total;
  }

  testing::TemporaryFolder folder;
  LoadedModel model;
  EngineOptions options{.max_sequences = 1, .cache_folder = folder.path() / "cache"};
  Tokens prompt = random_tokens(150, 1);
};

TEST_P(EveryCache, SurvivesARestart) {
  Restarts restarts(GetParam());
  EXPECT_EQ(restarts.ask_cached(restarts.prompt), 0);
  EXPECT_GE(restarts.ask_cached(restarts.prompt), 142);
  const Tokens longer = joined(restarts.prompt, random_tokens(200, 2));
  EXPECT_GE(restarts.ask_cached(longer), 142);
  EXPECT_GE(restarts.ask_cached(longer), 342);
  EXPECT_EQ(restarts.ask_cached(joined({'!'}, longer)), 0);
}

TEST_P(EveryCache, OneConversationCanBeSavedByNameAndRestored) {
  const LoadedModel model = decoder({GetParam()});
  const testing::TemporaryFolder folder;
  const Request other = scored_request(joined({'!'}, random_tokens(200, 2)), 5);
  const Request request = scored_request(random_tokens(300, 1), 20);
  WatchedDevice device;
  Engine first(model, device), second(model, device);
  first.save_prefix(joined(other.prompt, ask(first, other).tokens), folder.path());
  const Reply reply = ask(first, request);
  const SavedPrefix saved = first.save_prefix(joined(request.prompt, reply.tokens), folder.path());
  EXPECT_EQ(saved.tokens.size(), 319u);

  EXPECT_EQ(second.restore_prefix(folder.path()).tokens, saved.tokens);
  const Reply again = ask(second, request);
  EXPECT_GE(again.finish.timings.cached_tokens, 292);
  EXPECT_EQ(again.scores, reply.scores);
  EXPECT_EQ(ask(second, other).finish.timings.cached_tokens, 0) << "it was replaced";
  Engine stranger(decoder({GetParam(), 2}), device);
  EXPECT_ERROR(stranger.restore_prefix(folder.path()), "no whole state of this model");
}

TEST(SavedCache, AnyDamagedOrMissingFileLeavesTheReplyRight) {
  Restarts restarts(Kind::Hybrid);
  restarts.ask_cached(restarts.prompt);
  const std::function<void(const std::filesystem::path&)> harms[] = {
      [](const auto& file) { std::filesystem::resize_file(file, file_size(file) / 2); },
      [](const auto& file) { std::filesystem::resize_file(file, 3); },
      [](const auto& file) { std::filesystem::rename(file, file.string() + ".incomplete"); },
      [](const auto& file) {
        std::fstream stream(file, std::ios::in | std::ios::out | std::ios::binary);
        const int byte = stream.seekg(100).get();
        stream.seekp(100).put(static_cast<char>(byte ^ 64));
      }};
  for (const auto& harm : harms) {
    int cold_starts = 0;
    for (const auto& file : restarts.files()) {
      if (!exists(file) || file_size(file) <= 100) continue;
      harm(file);
      cold_starts += restarts.ask_cached(restarts.prompt) == 0;
    }
    EXPECT_GE(cold_starts, 5) << "three pages, a slot and the tokens";
    EXPECT_GT(restarts.ask_cached(restarts.prompt), 0) << "the cache is repaired";
  }
}

TEST(SavedCache, IsNotUsedByAnotherModelOrCacheType) {
  Restarts restarts(Kind::Attention);
  restarts.ask_cached(restarts.prompt);
  restarts.options.key_type = TensorType::BF16;
  EXPECT_EQ(restarts.ask_cached(restarts.prompt), 0);
  restarts.options.key_type = TensorType::F16;
  restarts.model = decoder({.seed = 2});
  EXPECT_EQ(restarts.ask_cached(restarts.prompt), 0);
  restarts.model = decoder();
  EXPECT_EQ(restarts.ask_cached(restarts.prompt), 149);
}

TEST(SavedCache, KeepsTheLatestWithinItsSizeAndLeavesOtherFilesAlone) {
  Restarts restarts(Kind::Attention);
  restarts.options.cache_folder_bytes = 100'000;
  const std::filesystem::path notes = restarts.folder.write("cache/notes.txt", "mine");
  const auto prompt = [&](int i) { return joined({'0' + i}, restarts.prompt); };
  for (int i = 0; i < 6; ++i) {
    restarts.ask_cached(prompt(i));
    EXPECT_LE(restarts.bytes(), 100'000u);
  }
  EXPECT_EQ(restarts.ask_cached(prompt(5)), 150);
  EXPECT_EQ(restarts.ask_cached(prompt(0)), 0);
  restarts.ask_cached(random_tokens(2000, 9));
  EXPECT_GE(restarts.ask_cached(random_tokens(2000, 9)), 384) << "as much as fits";
  EXPECT_LE(restarts.bytes(), 100'000u);
  EXPECT_TRUE(exists(notes));
}

TEST(SavedCache, AFolderThatCannotBeWrittenStopsNoRequest) {
  Restarts restarts(Kind::Hybrid);
  WatchedDevice device;
  Engine engine(restarts.model, device, restarts.options);
  std::filesystem::remove_all(restarts.options.cache_folder);
  restarts.folder.write("cache", "a file");
  ask(engine, scored_request(restarts.prompt, 5));
  EXPECT_EQ(ask(engine, scored_request(restarts.prompt, 5)).finish.timings.cached_tokens, 142);
  EXPECT_ERROR(Engine(restarts.model, device, restarts.options), "cannot create the cache folder");
}

TEST(SavedCache, IsClearedWithTheCacheInMemory) {
  Restarts restarts(Kind::Attention);
  restarts.ask_cached(restarts.prompt);
  WatchedDevice device;
  Engine engine(restarts.model, device, restarts.options);
  const Request request = scored_request(restarts.prompt, 1);
  EXPECT_EQ(ask(engine, request).finish.timings.cached_tokens, 149);
  engine.clear_cache();
  EXPECT_EQ(ask(engine, request).finish.timings.cached_tokens, 0);
}

}  // namespace
}  // namespace myna::toys
