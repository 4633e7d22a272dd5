#include "engine/reply_writer.h"

#include "toys.h"

namespace myna::toys {
namespace {

using ::testing::ElementsAre;

TEST(StopStrings, HoldsBackOnlyWhatMayBeginOne) {
  StopStrings stops({"two three"});
  EXPECT_EQ(stops.push("one tw"), "one ");
  EXPECT_EQ(stops.push("in two"), "twin ");
  EXPECT_EQ(stops.push(" three four"), "");
  EXPECT_EQ(stops.found(), "two three");
}

TEST(StopStrings, GivesBackWhatItHeldWhenTheTextEnds) {
  StopStrings stops({"abc", ""});
  EXPECT_EQ(stops.push("xab"), "x");
  EXPECT_EQ(stops.finish(), "ab");
  EXPECT_FALSE(stops.found());
}

TEST(StopStrings, AgreesWithAPlainSearchHoweverTheTextIsCut) {
  const auto letters = [](int count, int seed) {
    std::string text;
    for (const Token token : random_tokens(count, seed)) text += static_cast<char>('a' + token % 2);
    return text;
  };
  for (int seed = 0; seed < 500; ++seed) {
    const std::string text = letters(40, seed), stop = letters(2 + seed % 6, seed + 1000);
    StopStrings stops({stop});
    std::string sent;
    const size_t piece = 1 + seed % 5;
    for (size_t at = 0; at < text.size() && !stops.found(); at += piece) {
      sent += stops.push(text.substr(at, piece));
    }
    ASSERT_EQ(sent + stops.finish(), text.substr(0, text.find(stop)));
  }
}

std::vector<std::string> written(const Request& request, const Tokens& tokens) {
  const auto tokenizer = byte_tokenizer();
  ReplyWriter writer(request, tokenizer.get(), false);
  std::vector<std::string> texts;
  for (const Token& token : tokens) texts.push_back(writer.push(token, &token == &tokens.back()));
  return texts;
}

TEST(ReplyWriter, SendsACharacterWhole) {
  EXPECT_THAT(written({}, {0xe2, 0x82, 0xac, 0xe2}), ElementsAre("", "", "€", "\uFFFD"));
}

TEST(ReplyWriter, ShowsSpecialTokensOnlyWhenAsked) {
  const Tokens tokens = {start_token, marker_token, end_token};
  EXPECT_THAT(written({}, tokens), ElementsAre("", "", ""));
  EXPECT_THAT(written({.shown_tokens = {marker_token}}, tokens), ElementsAre("", "<marker>", ""));
  EXPECT_THAT(written({.show_special_tokens = true}, tokens),
              ElementsAre("<start>", "<marker>", ""));
}

}  // namespace
}  // namespace myna::toys
