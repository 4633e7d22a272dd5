#include "text/tokenizer/vocabulary.h"

#include <bit>
#include <utility>

#include "base/error.h"
#include "text/utf8.h"

namespace myna::tokenizing {

void Vocabulary::set(int64_t id, std::string_view name, TokenKind kind, double score) {
  require(id >= 0 && id < max_vocabulary_size, "token id {} is outside 0 to {}", id,
          max_vocabulary_size - 1);
  require(name.size() < (1 << 24) && names_.size() + name.size() <= UINT32_MAX,
          "the name of token {} is too long", id);
  if (id >= size()) entries_.resize(id + 1);
  entries_[id] = {score, static_cast<uint32_t>(names_.size()), static_cast<uint32_t>(name.size()),
                  kind};
  names_ += name;
  if (name.empty()) return;
  if (2 * (used_slots_ + 1) > slots_.size()) reserve(2 * used_slots_);
  Token& slot = slots_[slot_of(name)];
  used_slots_ += slot < 0;
  slot = static_cast<Token>(id);
}

void Vocabulary::reserve(size_t tokens) {
  if (2 * tokens <= slots_.size()) return;
  entries_.reserve(tokens);
  const auto old = std::exchange(slots_, std::vector<Token>(std::bit_ceil(2 * tokens), -1));
  for (const Token token : old) {
    if (token >= 0) slots_[slot_of(name(token))] = token;
  }
}

size_t Vocabulary::slot_of(std::string_view wanted) const {
  const size_t mask = slots_.size() - 1;
  size_t slot = std::hash<std::string_view>()(wanted) & mask;
  while (slots_[slot] >= 0 && name(slots_[slot]) != wanted) slot = (slot + 1) & mask;
  return slot;
}

bool Vocabulary::is_ordinary(Token token) const {
  const std::string_view text = name(token);
  if (text.empty() || kind(token) == TokenKind::Unused || kind(token) == TokenKind::Byte) {
    return false;
  }
  return !is_special(token) || utf8::decode(text, 0).length == text.size();
}

std::optional<Token> Vocabulary::find(std::string_view name) const {
  const Token token = slots_[slot_of(name)];
  return token < 0 ? std::nullopt : std::optional(token);
}

std::optional<Token> Vocabulary::find_ordinary(std::string_view name) const {
  const auto token = find(name);
  return token && is_ordinary(*token) ? token : std::nullopt;
}

std::optional<Token> Vocabulary::find_byte(unsigned char byte) const {
  return find(fmt::format("<0x{:02X}>", byte));
}

}  // namespace myna::tokenizing
