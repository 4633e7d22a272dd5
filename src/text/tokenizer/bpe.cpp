// Byte-pair encoding: start from characters, and join the best-ranked neighbours until none join.
#include <algorithm>
#include <bit>
#include <bitset>
#include <functional>

#include "text/tokenizer/pair_map.h"
#include "text/tokenizer/word_model.h"
#include "text/utf8.h"

namespace myna::tokenizing {
namespace {

class BpeModel final : public WordModel {
 public:
  explicit BpeModel(const Definition& definition)
      : vocabulary_(definition.vocabulary),
        merges_(definition.merges),
        options_(definition.model),
        fallback_(definition) {
    ranks_.reserve(merges_.size());
    for (int32_t rank = 0; rank < std::ssize(merges_); ++rank) {
      const Merge& merge = merges_[rank];
      if (!vocabulary_.is_special(merge.merged)) ranks_.insert(merge.left, merge.right) = rank;
    }
    for (Token token = 0; token < vocabulary_.size(); ++token) {
      const std::string_view name = vocabulary_.name(token);
      for (size_t index = 1; index < name.size(); ++index) {
        adjacent_bytes_.set(byte_pair(name, index));
      }
    }
    for (char32_t code = 0; code < small_characters_.size(); ++code) {
      std::string name;
      utf8::append(name, code);
      small_characters_[code] = vocabulary_.find_ordinary(name);
    }
  }

  void encode(const Words& words, std::vector<Token>& tokens) const override {
    Scratch scratch;
    for (const Range range : words.ranges) {
      const auto whole =
          options_.ignore_merges ? vocabulary_.find_ordinary(words[range]) : std::nullopt;
      if (whole) {
        tokens.push_back(*whole);
      } else {
        encode_word(words[range], scratch, tokens);
      }
    }
  }

 private:
  static constexpr uint32_t no_rank = UINT32_MAX;

  /// A symbol's neighbours, and what it would make with the next.
  struct Links {
    uint32_t previous, next;
    uint32_t rank = no_rank;
    Token merged = 0;
  };

  struct Scratch {
    std::vector<Token> symbols;
    std::vector<Links> links;
    /// A rank above a position, so that the least is the best and then the leftmost.
    std::vector<uint64_t> heap;
    std::string name;
  };

  /// Higher scores give lower ranks.
  static uint32_t rank_of_score(double score) {
    const auto bits = std::bit_cast<uint32_t>(static_cast<float>(score) + 0.0f);
    return bits >> 31 ? bits : ~bits & INT32_MAX;
  }

  static size_t byte_pair(std::string_view text, size_t second) {
    return static_cast<unsigned char>(text[second - 1]) << 8 |
           static_cast<unsigned char>(text[second]);
  }

  void encode_word(std::string_view word, Scratch& scratch, std::vector<Token>& tokens) const {
    bool after_unknown = false, after_known = false;
    for (size_t offset = 0; offset < word.size();) {
      const utf8::Character character = utf8::decode(word, offset);
      if (const auto token = find_character(word, offset, character, scratch.name)) {
        // No token spans two bytes that no name has side by side. Cutting there keeps the heap
        // small for the vocabularies that treat a whole text as one word.
        if (after_known && !adjacent_bytes_[byte_pair(word, offset)]) merge_all(scratch, tokens);
        scratch.symbols.push_back(*token);
        after_known = true;
        after_unknown = false;
      } else {
        after_known = false;
        after_unknown = fallback_.append(scratch.name, after_unknown, scratch.symbols);
      }
      offset += character.length;
    }
    merge_all(scratch, tokens);
  }

  /// Where there is no such token, `name` is left holding what was sought.
  std::optional<Token> find_character(std::string_view word, size_t offset,
                                      utf8::Character character, std::string& name) const {
    const bool prefixed = offset > 0 && !options_.continuation_prefix.empty();
    const bool suffixed =
        offset + character.length == word.size() && !options_.end_of_word_suffix.empty();
    if (!prefixed && !suffixed && character.code < small_characters_.size() &&
        small_characters_[character.code]) {
      return small_characters_[character.code];
    }
    name = prefixed ? std::string_view(options_.continuation_prefix) : "";
    name += word.substr(offset, character.length);
    if (suffixed) name += options_.end_of_word_suffix;
    return vocabulary_.find_ordinary(name);
  }

  void offer_pair(uint32_t position, Scratch& scratch) const {
    Links& links = scratch.links[position];
    links.rank = no_rank;
    if (links.next == scratch.symbols.size()) return;
    const Token left = scratch.symbols[position], right = scratch.symbols[links.next];
    if (options_.merge_by_score) {
      scratch.name.assign(vocabulary_.name(left)).append(vocabulary_.name(right));
      const auto merged = vocabulary_.find_ordinary(scratch.name);
      if (!merged) return;
      links.rank = std::min(rank_of_score(vocabulary_.score(*merged)), no_rank - 1);
      links.merged = *merged;
    } else {
      const int32_t rank = ranks_.find(left, right);
      if (rank == PairMap::absent) return;
      links.rank = rank;
      links.merged = merges_[rank].merged;
    }
    scratch.heap.push_back(uint64_t{links.rank} << 32 | position);
    std::push_heap(scratch.heap.begin(), scratch.heap.end(), std::greater());
  }

  /// Moves the symbols, merged, to `tokens`.
  void merge_all(Scratch& scratch, std::vector<Token>& tokens) const {
    auto& [symbols, links, heap, name] = scratch;
    const auto count = static_cast<uint32_t>(symbols.size());
    links.resize(count);
    for (uint32_t position = 0; position < count; ++position) {
      links[position] = {position - 1, position + 1};
      offer_pair(position, scratch);
    }
    while (!heap.empty()) {
      const auto rank = static_cast<uint32_t>(heap[0] >> 32);
      const auto position = static_cast<uint32_t>(heap[0]);
      std::pop_heap(heap.begin(), heap.end(), std::greater());
      heap.pop_back();
      if (links[position].rank != rank) continue;  // A neighbour has merged since it was offered.
      const uint32_t next = links[position].next;
      symbols[position] = links[position].merged;
      links[next].rank = no_rank;
      links[position].next = links[next].next;
      if (links[next].next < count) links[links[next].next].previous = position;
      if (position > 0) offer_pair(links[position].previous, scratch);
      offer_pair(position, scratch);
    }
    for (uint32_t position = 0; position < count; position = links[position].next) {
      tokens.push_back(symbols[position]);
    }
    symbols.clear();
  }

  const Vocabulary& vocabulary_;
  const std::vector<Merge>& merges_;
  const ModelOptions& options_;
  Fallback fallback_;
  PairMap ranks_;
  std::bitset<1 << 16> adjacent_bytes_;
  /// Covers the letters of byte-level vocabularies.
  std::array<std::optional<Token>, 0x180> small_characters_;
};

}  // namespace

std::unique_ptr<WordModel> make_bpe_model(const Definition& definition) {
  return std::make_unique<BpeModel>(definition);
}

}  // namespace myna::tokenizing
