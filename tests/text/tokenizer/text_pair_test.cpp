#include "text/text_pair.h"

#include "fixtures.h"

namespace myna::testing {
namespace {

TextPair pair_between(std::string_view opening, std::string_view closing) {
  const auto tokenizer = load_json_tokenizer(fmt::format(
      R"({{"post_processor": {{"type": "BertProcessing", "cls": ["{0}", 2], "sep": ["{1}", 3]}},
           "added_tokens": [{{"id": 3, "content": "{1}", "special": true}}],
           "model": {{"merges": [], "vocab": {{"a": 0, "b": 1, "{0}": 2, "{1}": 3}}}}}})",
      opening, closing));
  return encode_pair(*tokenizer, "a", "bb");
}

TEST(TextPair, BertHasOneSeparatorAndTwoSegments) {
  const TextPair pair = pair_between("[CLS]", "[SEP]");
  EXPECT_EQ(pair.tokens, TokenList({2, 0, 3, 1, 1, 3}));
  EXPECT_EQ(pair.second_segment_start, 3);
}

TEST(TextPair, RobertaHasTwoSeparatorsAndOneSegment) {
  const TextPair pair = pair_between("<s>", "</s>");
  EXPECT_EQ(pair.tokens, TokenList({2, 0, 3, 3, 1, 1, 3}));
  EXPECT_EQ(pair.second_segment_start, pair.tokens.size());
}

}  // namespace
}  // namespace myna::testing
