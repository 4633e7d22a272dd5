#include "text/tokenizer/word_model.h"

#include <algorithm>

#include "text/tokenizer/pair_map.h"
#include "text/tokenizer/scored_list.h"
#include "text/utf8.h"

namespace myna::tokenizing {
namespace {

/// Finds the spelling whose scores have the greatest sum.
class UnigramModel final : public WordModel {
 public:
  explicit UnigramModel(const Definition& definition)
      : vocabulary_(definition.vocabulary), fallback_(definition) {
    double lowest = 0;
    for (Token token = 0; token < vocabulary_.size(); ++token) {
      if (!vocabulary_.is_ordinary(token) || token == definition.model.unknown) continue;
      // An added token without a score is no part of the model.
      if (vocabulary_.kind(token) != TokenKind::Normal && vocabulary_.score(token) == 0) continue;
      trie_.insert(vocabulary_.name(token), token);
      lowest = std::min(lowest, vocabulary_.score(token));
    }
    unknown_score_ = lowest - 10;
  }

  void encode(const Words& words, std::vector<Token>& tokens) const override {
    std::vector<Path> paths;
    std::vector<size_t> ends;
    for (const Range range : words.ranges) {
      const std::string_view word = words[range];
      find_paths(word, paths);
      ends.clear();
      for (size_t end = word.size(); end > 0; end -= paths[end].length) ends.push_back(end);
      bool after_unknown = false;
      for (auto end = ends.rbegin(); end != ends.rend(); ++end) {
        const Path& path = paths[*end];
        if (path.token != unknown) tokens.push_back(path.token);
        after_unknown =
            path.token == unknown &&
            fallback_.append(word.substr(*end - path.length, path.length), after_unknown, tokens);
      }
    }
  }

 private:
  static constexpr Token unknown = -1;

  /// The best spelling of a start of the word, and its last token.
  struct Path {
    double score = 0;
    uint32_t length = 0;  ///< Zero until one is found.
    Token token = unknown;
  };

  void find_paths(std::string_view word, std::vector<Path>& paths) const {
    paths.assign(word.size() + 1, {});
    for (size_t begin = 0; begin < word.size();) {
      const auto offer = [&](size_t length, Token token, double score) {
        Path& path = paths[begin + length];
        score += paths[begin].score;
        if (path.length == 0 || score > path.score) {
          path = {score, static_cast<uint32_t>(length), token};
        }
      };
      const size_t character = utf8::decode(word, begin).length;
      bool known = false;
      trie_.for_each_prefix(word.substr(begin), [&](size_t length, Token token) {
        offer(length, token, vocabulary_.score(token));
        known = known || length == character;
      });
      if (!known) offer(character, unknown, unknown_score_);
      begin += character;
    }
  }

  const Vocabulary& vocabulary_;
  Fallback fallback_;
  PrefixTrie trie_;
  double unknown_score_;
};

/// Takes the longest token again and again. A word with any gap is unknown as a whole.
class WordPieceModel final : public WordModel {
 public:
  explicit WordPieceModel(const Definition& definition)
      : max_characters_(definition.model.max_word_characters), fallback_(definition) {
    const Vocabulary& vocabulary = definition.vocabulary;
    const std::string& prefix = definition.model.continuation_prefix;
    for (Token token = 0; token < vocabulary.size(); ++token) {
      if (!vocabulary.is_ordinary(token)) continue;
      const std::string_view name = vocabulary.name(token);
      starts_.insert(name, token);
      if (name.starts_with(prefix)) continuations_.insert(name.substr(prefix.size()), token);
    }
  }

  void encode(const Words& words, std::vector<Token>& tokens) const override {
    for (const Range range : words.ranges) {
      const size_t before = tokens.size();
      if (spell(words[range], tokens)) continue;
      tokens.resize(before);
      fallback_.append(words[range], false, tokens);
    }
  }

 private:
  bool spell(std::string_view word, std::vector<Token>& tokens) const {
    const auto starts_character = [](char byte) { return (byte & 0xC0) != 0x80; };
    if (std::count_if(word.begin(), word.end(), starts_character) > max_characters_) return false;
    for (const PrefixTrie* trie = &starts_; !word.empty(); trie = &continuations_) {
      std::pair<size_t, Token> longest = {0, 0};
      trie->for_each_prefix(word, [&](size_t length, Token token) { longest = {length, token}; });
      if (longest.first == 0) return false;
      tokens.push_back(longest.second);
      word.remove_prefix(longest.first);
    }
    return true;
  }

  int64_t max_characters_;
  Fallback fallback_;
  PrefixTrie starts_, continuations_;
};

class WordLevelModel final : public WordModel {
 public:
  explicit WordLevelModel(const Definition& definition)
      : vocabulary_(definition.vocabulary), fallback_(definition) {}

  void encode(const Words& words, std::vector<Token>& tokens) const override {
    for (const Range range : words.ranges) {
      if (const auto token = vocabulary_.find_ordinary(words[range])) {
        tokens.push_back(*token);
      } else {
        fallback_.append(words[range], false, tokens);
      }
    }
  }

 private:
  const Vocabulary& vocabulary_;
  Fallback fallback_;
};

}  // namespace

Fallback::Fallback(const Definition& definition) : options_(definition.model) {
  for (int byte = 0; options_.byte_fallback && byte < 256; ++byte) {
    byte_tokens_[byte] = definition.vocabulary.find_byte(byte);
  }
}

bool Fallback::append(std::string_view text, bool after_unknown, std::vector<Token>& tokens) const {
  const size_t before = tokens.size();
  for (const unsigned char byte : text) {
    if (byte_tokens_[byte]) tokens.push_back(*byte_tokens_[byte]);
  }
  if (tokens.size() == before + text.size()) return false;
  tokens.resize(before);
  if (options_.unknown && !(after_unknown && options_.fuse_unknown)) {
    tokens.push_back(*options_.unknown);
  }
  return true;
}

std::unique_ptr<WordModel> make_word_model(const Definition& definition) {
  switch (definition.model.kind) {
    case ModelOptions::Kind::Unigram: return std::make_unique<UnigramModel>(definition);
    case ModelOptions::Kind::WordPiece: return std::make_unique<WordPieceModel>(definition);
    case ModelOptions::Kind::WordLevel: return std::make_unique<WordLevelModel>(definition);
    case ModelOptions::Kind::ScoredList: return make_scored_list_model(definition);
    default: return make_bpe_model(definition);
  }
}

}  // namespace myna::tokenizing
