// Builds expressions in a simplified form, and stores each one once.
#include "text/grammar/expressions.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/error.h"

namespace myna::grammar {

Expressions::Expressions() : slots_(256, -1) {
  intern_set({});
  intern({Kind::Nothing});
  intern({Kind::Empty});
}

Expr Expressions::bytes(const SymbolSet& set) {
  return set.none() ? no_text : intern({Kind::Bytes, {intern_set(set)}});
}

Expr Expressions::byte_range(unsigned char first, unsigned char last) {
  if (first > last) return no_text;
  return bytes(~SymbolSet() >> (256 - (last - first)) << first);
}

Expr Expressions::literal(std::string_view text) {
  Expr result = empty_text;
  for (auto byte = text.rbegin(); byte != text.rend(); ++byte) {
    result = sequence(bytes(SymbolSet().set(static_cast<unsigned char>(*byte))), result);
  }
  return result;
}

Expr Expressions::token(Symbol symbol, bool negated) {
  return intern({Kind::Token, {symbol, negated}});
}

Expr Expressions::sequence(Expr head, Expr tail) {
  if (head == no_text || tail == no_text) return no_text;
  if (head == empty_text) return tail;
  if (tail == empty_text) return head;
  if (nodes_[head].kind == Kind::Sequence) {
    // The innermost head comes to the top, so a step costs the same at any depth of nesting.
    const auto parts = nodes_[head].parts;
    return intern({Kind::Sequence, {parts[0], intern({Kind::Sequence, {parts[1], tail}})}});
  }
  return intern({Kind::Sequence, {head, tail}});
}

Expr Expressions::sequence(std::span<const Expr> parts) {
  Expr result = empty_text;
  for (auto part = parts.rbegin(); part != parts.rend(); ++part) result = sequence(*part, result);
  return result;
}

Expr Expressions::choice(std::vector<Expr> members) {
  for (size_t index = 0, count = members.size(); index < count; ++index) {
    const Node& member = nodes_[members[index]];
    if (member.kind != Kind::Choice) continue;
    const auto inner = children(member);
    members[index] = no_text;
    members.insert(members.end(), inner.begin(), inner.end());
  }
  std::erase_if(members, [&](Expr member) { return nodes_[member].life == Life::Dead; });
  std::sort(members.begin(), members.end());
  members.erase(std::unique(members.begin(), members.end()), members.end());
  if (members.size() <= 1) return members.empty() ? no_text : members[0];

  const size_t offset = members_.size(), known = size();
  require(offset < max_size_ + (1 << 26), "the grammar is too complex");
  members_.insert(members_.end(), members.begin(), members.end());
  const Expr result =
      intern({Kind::Choice, {static_cast<int32_t>(offset), static_cast<int32_t>(members.size())}});
  if (size() == known) members_.resize(offset);
  return result;
}

Expr Expressions::repeat(Expr part, Counts counts) {
  if (!counts.is_possible()) return no_text;
  if (counts.max == 0 || part == empty_text) return empty_text;
  if (part == no_text) return counts.min == 0 ? empty_text : no_text;
  if (counts.min == 1 && counts.max == 1) return part;
  return intern(
      {Kind::Repeat, {part, static_cast<int32_t>(counts.min), static_cast<int32_t>(counts.max)}});
}

Expr Expressions::multiple_of(uint32_t modulus, uint32_t remainder) {
  return intern({Kind::Multiple, {static_cast<int32_t>(modulus), static_cast<int32_t>(remainder)}});
}

Expr Expressions::both(Expr left, Expr right) {
  if (left > right) std::swap(left, right);
  if (left == no_text || left == right) return left;
  if (left == empty_text) return is_nullable(right) ? empty_text : no_text;
  return intern({Kind::Both, {left, right}});
}

Expr Expressions::without(Expr left, Expr right) {
  if (left == no_text || left == right) return no_text;
  if (right == no_text) return left;
  if (left == empty_text) return is_nullable(right) ? no_text : empty_text;
  return intern({Kind::Without, {left, right}});
}

Expr Expressions::new_rule() { return append({Kind::Rule, {no_text}}); }

std::span<const Expr> Expressions::children(const Node& node) const {
  switch (node.kind) {
    case Kind::Choice: return std::span(members_).subspan(node.parts[0], node.parts[1]);
    case Kind::Sequence:
    case Kind::Both:
    case Kind::Without: return std::span(node.parts).first(2);
    case Kind::Repeat:
    case Kind::Rule: return std::span(node.parts).first(1);
    default: return {};
  }
}

std::span<const int32_t> Expressions::identity(const Node& node) const {
  return node.kind == Kind::Choice ? children(node) : std::span<const int32_t>(node.parts);
}

size_t Expressions::slot_of(const Node& node) const {
  const auto wanted = identity(node);
  auto hash = static_cast<uint64_t>(node.kind);
  for (const int32_t part : wanted) {
    hash = (std::rotl(hash, 26) ^ static_cast<uint32_t>(part)) * 0x9E3779B97F4A7C15;
  }
  const size_t mask = slots_.size() - 1;
  for (size_t slot = hash >> 32 & mask;; slot = (slot + 1) & mask) {
    if (slots_[slot] < 0) return slot;
    const Node& other = nodes_[slots_[slot]];
    if (other.kind != node.kind) continue;
    const auto found = identity(other);
    if (std::equal(wanted.begin(), wanted.end(), found.begin(), found.end())) return slot;
  }
}

void Expressions::rebuild_slots() {
  slots_.assign(std::bit_ceil(3 * size() + 256), -1);
  for (Expr index = 0; index < std::ssize(nodes_); ++index) {
    if (nodes_[index].kind != Kind::Rule) slots_[slot_of(nodes_[index])] = index;
  }
}

Expr Expressions::intern(Node node) {
  if (2 * size() > slots_.size()) rebuild_slots();
  const size_t slot = slot_of(node);
  if (slots_[slot] >= 0) return slots_[slot];
  const auto parts = children(node);
  if (std::all_of(parts.begin(), parts.end(), [&](Expr part) { return nodes_[part].resolved; })) {
    describe(node);
    node.life = life_from_children(node);
  }
  if (node.kind == Kind::Bytes) split_classes(sets_[node.parts[0]]);
  if (node.kind == Kind::Multiple && node.parts[1] == 0) {
    for (const unsigned char byte : std::string_view("0123456789.-")) {
      split_classes(SymbolSet().set(byte));
    }
  }
  return slots_[slot] = append(node);
}

Expr Expressions::append(const Node& node) {
  require(size() < max_size_, "the grammar is too complex");
  check_deadline();
  nodes_.push_back(node);
  return static_cast<Expr>(size() - 1);
}

void Expressions::check_deadline() {
  if (deadline_ && ++work_ % 256 == 0) {
    require(Clock::now() < *deadline_, "the grammar takes too long to compile (--grammar-timeout)");
  }
}

int32_t Expressions::intern_set(const SymbolSet& set) {
  const auto [entry, is_new] = set_ids_.try_emplace(set, static_cast<int32_t>(sets_.size()));
  if (is_new) sets_.push_back(set);
  return entry->second;
}

void Expressions::split_classes(const SymbolSet& set) {
  std::array<std::array<int, 2>, 256> new_leaders;
  new_leaders.fill({-1, -1});
  for (int byte = 0; byte < 256; ++byte) {
    int& leader = new_leaders[leaders_[byte]][set[byte]];
    if (leader < 0) leader = byte;
    leaders_[byte] = static_cast<uint8_t>(leader);
  }
}

/// Needs the children that can come first to be described.
void Expressions::describe(Node& node) {
  const auto parts = children(node);
  const auto inherit = [&](Expr part) {
    const int32_t added = nodes_[part].first;
    if (added == 0 || added == node.first) return;
    node.first = node.first == 0 ? added : intern_set(sets_[node.first] | sets_[added]);
  };
  switch (node.kind) {
    case Kind::Nothing: break;
    case Kind::Empty: node.nullable = true; break;
    case Kind::Bytes: node.first = node.parts[0]; break;
    case Kind::Token: node.first = intern_set(SymbolSet().set(unnamed_token)); break;
    case Kind::Multiple:
      node.first = intern_set((SymbolSet(0x3FF) << '0').set('.').set('-'));
      node.nullable = node.parts[1] == 0;
      break;
    case Kind::Sequence:
      inherit(parts[0]);
      if (is_nullable(parts[0])) inherit(parts[1]);
      node.nullable = is_nullable(parts[0]) && is_nullable(parts[1]);
      break;
    case Kind::Choice: {
      SymbolSet first;
      for (const Expr part : parts) {
        first |= first_symbols(part);
        node.nullable = node.nullable || is_nullable(part);
      }
      node.first = intern_set(first);
      break;
    }
    case Kind::Repeat:
    case Kind::Rule:
      inherit(parts[0]);
      node.nullable = is_nullable(parts[0]) || (node.kind == Kind::Repeat && node.parts[1] == 0);
      break;
    case Kind::Both:
      node.first = intern_set(first_symbols(parts[0]) & first_symbols(parts[1]));
      node.nullable = is_nullable(parts[0]) && is_nullable(parts[1]);
      break;
    case Kind::Without:
      inherit(parts[0]);
      node.nullable = is_nullable(parts[0]) && !is_nullable(parts[1]);
      break;
  }
  node.resolved = true;
}

Expressions::Life Expressions::life_from_children(const Node& node) const {
  if (node.nullable || (node.kind == Kind::Repeat && node.parts[1] == 0)) return Life::Live;
  if (node.resolved && node.first == 0) return Life::Dead;
  if (node.kind == Kind::Both || node.kind == Kind::Without) return Life::Unknown;
  const auto parts = children(node);
  const auto is_known_live = [&](Expr part) { return nodes_[part].life == Life::Live; };
  const bool live = node.kind == Kind::Choice
                        ? std::any_of(parts.begin(), parts.end(), is_known_live)
                        : std::all_of(parts.begin(), parts.end(), is_known_live);
  return live ? Life::Live : Life::Unknown;
}

void Expressions::keep_only(std::span<Expr> roots) {
  std::vector<Expr> new_ids(size(), -1), pending(roots.begin(), roots.end());
  pending.insert(pending.end(), {no_text, empty_text});
  while (!pending.empty()) {
    const Expr next = pending.back();
    pending.pop_back();
    if (std::exchange(new_ids[next], 0) == 0) continue;
    for (const Expr child : children(nodes_[next])) pending.push_back(child);
  }
  // The order stays, and with it that of the members of a choice.
  Expr count = 0;
  for (Expr& id : new_ids) id = id < 0 ? id : count++;

  std::vector<Node> nodes;
  std::vector<Expr> members;
  nodes.reserve(count);
  for (size_t index = 0; index < size(); ++index) {
    if (new_ids[index] < 0) continue;
    Node& node = nodes.emplace_back(nodes_[index]);
    const auto parts = children(nodes_[index]);
    if (node.kind == Kind::Choice) {
      node.parts[0] = static_cast<int32_t>(members.size());
      for (const Expr part : parts) members.push_back(new_ids[part]);
    } else {
      for (size_t part = 0; part < parts.size(); ++part) node.parts[part] = new_ids[parts[part]];
    }
  }
  nodes_ = std::move(nodes);
  members_ = std::move(members);
  for (Expr& root : roots) root = new_ids[root];
  first_unresolved_ = count;
  derivatives_ = {};
  rebuild_slots();
}

}  // namespace myna::grammar
