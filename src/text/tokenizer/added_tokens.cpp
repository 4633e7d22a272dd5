#include "text/tokenizer/added_tokens.h"

#include <map>

#include "text/tokenizer/characters.h"
#include "text/utf8.h"

namespace myna::tokenizing {
namespace {

bool touches_word(std::string_view text, Range range) {
  return (range.begin > 0 && is_word_character(utf8::decode_before(text, range.begin).code)) ||
         (range.end < text.size() && is_word_character(utf8::decode(text, range.end).code));
}

}  // namespace

AddedTokenFinder::AddedTokenFinder(const Definition& definition, const Normalizer* normalizer) {
  std::map<Token, AddedToken> latest;
  for (const AddedToken& token : definition.added_tokens) latest[token.id] = token;
  for (const auto& [id, token] : latest) {
    if (token.normalized != (normalizer != nullptr)) continue;
    std::string name(definition.vocabulary.name(id));
    if (normalizer && !token.verbatim) name = normalizer->apply({name}).text;
    if (name.empty()) continue;
    trie_.insert(name, static_cast<int32_t>(entries_.size()));
    first_bytes_.set(static_cast<unsigned char>(name[0]));
    entries_.push_back({token, definition.vocabulary.is_special(id)});
  }
}

std::vector<AddedTokenFinder::Part> AddedTokenFinder::split(const MarkedText& marked,
                                                            bool parse_special) const {
  const std::string_view text = marked.text;
  std::vector<Part> parts;
  auto literal = marked.literal.begin();
  size_t taken = 0;
  for (size_t offset = 0; offset < text.size() && !entries_.empty(); ++offset) {
    if (!first_bytes_[static_cast<unsigned char>(text[offset])]) continue;
    while (literal != marked.literal.end() &&
           (literal->end <= offset || literal->begin == literal->end)) {
      ++literal;
    }
    const size_t next_literal = literal == marked.literal.end() ? text.size() : literal->begin;
    const AddedToken* found = nullptr;
    Range range = {offset, offset};
    trie_.for_each_prefix(text.substr(offset), [&](size_t length, int32_t index) {
      if (entries_[index].special && (!parse_special || offset + length > next_literal)) return;
      found = &entries_[index].token;
      range.end = offset + length;
    });
    if (!found) continue;
    if (!found->single_word || !touches_word(text, range)) {
      if (found->strip_left) {
        range.begin = taken + trimmed_length(text.substr(taken, offset - taken));
      }
      if (found->strip_right) range.end = skip_white_space(text, range.end);
      if (taken < range.begin) parts.push_back({{taken, range.begin}});
      parts.push_back({range, found->id});
      taken = range.end;
    }
    offset = range.end - 1;
  }
  if (taken < text.size()) parts.push_back({{taken, text.size()}});
  return parts;
}

}  // namespace myna::tokenizing
