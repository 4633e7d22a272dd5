// Real GGUF vocabularies, against the ids that their original tokenizers give.
#include <random>
#include <sstream>

#include "base/file.h"
#include "base/system.h"
#include "fixtures.h"

namespace myna::testing {
namespace {

void expect_published_ids(const std::filesystem::path& file) {
  const auto tokenizer = load_tokenizer(open_checkpoint(file));
  const std::string inputs = read_file(file.string() + ".inp"), divider = "\n__ggml_vocab_test__\n";
  std::istringstream outputs(read_file(file.string() + ".out"));
  int cases = 0;
  for (size_t begin = 0, end; (end = inputs.find(divider, begin)) != std::string::npos; ++cases) {
    std::string line;
    std::getline(outputs, line);
    std::istringstream ids(line);
    const TokenList expected(std::istream_iterator<Token>{ids}, {});
    const std::string text = inputs.substr(begin, end - begin);
    EXPECT_EQ(tokenizer->encode({text}, {false, false}), expected) << file << ": " << text;
    begin = end + divider.size();
  }
  EXPECT_GT(cases, 40);
}

std::shared_ptr<const Tokenizer> load_published(const std::string& name) {
  return load_tokenizer(open_checkpoint(shared_path("data/vocab/ggml-vocab-" + name + ".gguf")));
}

std::string joined_pieces(const Tokenizer& tokenizer, const TokenList& tokens) {
  std::string text;
  for (size_t index = 0; index < tokens.size(); ++index) {
    text +=
        index == 0 ? tokenizer.first_piece(tokens[0]) : std::string(tokenizer.piece(tokens[index]));
  }
  return text;
}

TEST(PublishedVocabularies, GiveTheReferenceIds) {
  SKIP_WITHOUT_SHARED("data/vocab");
  for (const std::string name : {"bert-bge", "deepseek-coder", "falcon", "gpt-2", "llama-spm"}) {
    expect_published_ids(shared_path("data/vocab/ggml-vocab-" + name + ".gguf"));
  }
}

TEST(PublishedVocabularies, ThoseOfThePeerGiveTheReferenceIds) {
  const auto peer = environment_variable("MYNA_LLAMA_CPP");
  if (!peer) GTEST_SKIP() << "MYNA_LLAMA_CPP is not set";
  for (const std::string name : {"deepseek-llm", "mpt", "phi-3", "refact", "starcoder"}) {
    expect_published_ids(*peer + "/models/ggml-vocab-" + name + ".gguf");
  }
}

TEST(PublishedVocabularies, AnyBytesComeBack) {
  SKIP_WITHOUT_SHARED("data/vocab");
  std::mt19937 random(1);
  for (const char* name : {"gpt-2", "llama-spm"}) {
    const auto tokenizer = load_published(name);
    for (int round = 0; round < 300; ++round) {
      std::string text;
      while (random() % 20) {
        text +=
            random() % 3 ? std::string(1, random()) : std::string("é 語\n😀").substr(random() % 11);
      }
      EXPECT_EQ(joined_pieces(*tokenizer, encode_text(*tokenizer, text)), text);
    }
  }
}

TEST(PublishedVocabularies, LongRunsComeBack) {
  SKIP_WITHOUT_SHARED("data/vocab");
  for (const char* name : {"gpt-2", "llama-spm"}) {
    const auto tokenizer = load_published(name);
    for (const char letter : {'a', '\n', ' ', '7', '='}) {
      const std::string text = std::string(131'072, letter) + "x";
      EXPECT_TRUE(joined_pieces(*tokenizer, encode_text(*tokenizer, text)) == text) << letter;
    }
  }
}

TEST(PublishedVocabularies, AddWhatTheModelExpects) {
  SKIP_WITHOUT_SHARED("data/vocab");
  EXPECT_EQ(load_published("gpt-2")->encode({"Hello"}, {}), TokenList({15496}));
  EXPECT_EQ(load_published("bert-bge")->encode({"Hello"}, {}), TokenList({101, 7592, 102}));
  const auto spaced = load_published("llama-spm");
  EXPECT_EQ(spaced->encode({"Hello"}, {}), TokenList({1, 15043}));
  EXPECT_EQ(spaced->encode({"<s> Hello"}, {}), TokenList({1, 29871, 15043}));
  EXPECT_EQ(spaced->special_tokens().end_of_generation, TokenList({2}));
}

}  // namespace
}  // namespace myna::testing
