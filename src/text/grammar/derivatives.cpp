// What may follow a symbol, and whether anything may.
#include <algorithm>
#include <unordered_set>

#include "base/error.h"
#include "text/grammar/expressions.h"

namespace myna::grammar {
namespace {

constexpr int max_derivative_depth = 1500;
constexpr size_t max_search_steps = 4'000'000;

}  // namespace

Expr Expressions::derive(Expr from, Symbol symbol, int depth) {
  if (!first_symbols(from)[std::min(symbol, unnamed_token)]) return no_text;
  if (nodes_[from].kind == Kind::Bytes) return empty_text;
  if (symbol < unnamed_token) symbol = leaders_[symbol];
  if (const Expr known = derivatives_.find(from, symbol); known >= 0) return known;
  require(depth < max_derivative_depth, "the grammar nests its open choices too deeply");
  const Expr result = derive_afresh(from, symbol, depth + 1);
  return derivatives_.insert(from, symbol) = result;
}

Expr Expressions::derive_afresh(Expr from, Symbol symbol, int depth) {
  // A copy, as deriving adds nodes.
  const auto [first, second, third] = nodes_[from].parts;
  switch (nodes_[from].kind) {
    case Kind::Token: return (symbol == first) != (second != 0) ? empty_text : no_text;
    case Kind::Multiple:
      if (symbol == '.' || symbol == '-') return from;
      return multiple_of(first, (uint64_t{10} * second + (symbol - '0')) % first);
    case Kind::Sequence:
    case Kind::Rule: return derive_sequence(from, symbol, depth);
    case Kind::Choice: {
      std::vector<Expr> results;
      for (int32_t index = first; index < first + second; ++index) {
        const Expr result = derive(members_[index], symbol, depth);
        if (result != no_text) results.push_back(result);
      }
      return choice(std::move(results));
    }
    case Kind::Repeat: {
      const Counts counts = {is_nullable(first) ? 0 : static_cast<uint32_t>(second),
                             static_cast<uint32_t>(third)};
      return sequence(derive(first, symbol, depth), repeat(first, counts.after(1)));
    }
    case Kind::Both: return both(derive(first, symbol, depth), derive(second, symbol, depth));
    case Kind::Without: return without(derive(first, symbol, depth), derive(second, symbol, depth));
    default: return no_text;
  }
}

/// A loop, since a run of optional parts can be long.
Expr Expressions::derive_sequence(Expr from, Symbol symbol, int depth) {
  std::vector<Expr> results;
  while (first_symbols(from)[std::min(symbol, unnamed_token)]) {
    const Node node = nodes_[from];
    if (node.kind == Kind::Rule) {
      from = node.parts[0];
      continue;
    }
    const bool has_tail = node.kind == Kind::Sequence;
    const Expr head = has_tail ? node.parts[0] : from, tail = has_tail ? node.parts[1] : empty_text;
    const Expr result = sequence(derive(head, symbol, depth), tail);
    if (!is_nullable(head) && results.empty()) return result;
    if (result != no_text) results.push_back(result);
    from = is_nullable(head) ? tail : no_text;
  }
  return choice(std::move(results));
}

bool Expressions::matches(Expr language, std::string_view text) {
  for (const unsigned char byte : text) language = derive(language, byte);
  return is_nullable(language);
}

bool Expressions::is_live(Expr language) {
  if (nodes_[language].life != Life::Unknown) return nodes_[language].life == Life::Live;
  std::vector<Expr> path = {language};
  while (!path.empty()) {
    const Expr next = path.back();
    const Node node = nodes_[next];
    if (node.kind == Kind::Both || node.kind == Kind::Without) {
      nodes_[next].life = search_for_match(next) ? Life::Live : Life::Dead;
    } else if (nodes_[next].life = life_from_children(node); nodes_[next].life == Life::Unknown) {
      const auto parts = children(node);
      const auto open = std::find_if(parts.begin(), parts.end(),
                                     [&](Expr part) { return nodes_[part].life == Life::Unknown; });
      if (open != parts.end()) {
        path.push_back(*open);
        continue;
      }
      nodes_[next].life = Life::Dead;
    }
    path.pop_back();
  }
  return nodes_[language].life == Life::Live;
}

/// Breadth first, so that a high limit on length costs nothing where a short text matches.
bool Expressions::search_for_match(Expr start) {
  struct Step {
    Expr state;
    size_t previous;
  };
  std::vector<Step> steps = {{start, 0}};
  std::unordered_set<Expr> seen = {start};
  for (size_t index = 0, work = 0; index < steps.size(); ++index) {
    require(work < max_search_steps,
            "grammar: cannot tell whether any text meets all of its constraints; loosen a length "
            "or a step");
    check_deadline();
    const SymbolSet first = first_symbols(steps[index].state);
    for (Symbol byte = 0; byte < 256; ++byte) {
      if (leaders_[byte] != byte || !first[byte]) continue;
      ++work;
      const Expr next = derive(steps[index].state, byte);
      if (nodes_[next].life == Life::Live) {
        for (; index > 0; index = steps[index].previous)
          nodes_[steps[index].state].life = Life::Live;
        return true;
      }
      if (nodes_[next].life != Life::Dead && seen.insert(next).second)
        steps.push_back({next, index});
    }
  }
  for (const Step& step : steps) nodes_[step.state].life = Life::Dead;
  return false;
}

std::vector<Expressions::Repetition> Expressions::leading_repetitions(Expr language) const {
  constexpr int most_visits = 32;
  std::vector<Repetition> found;
  std::vector<std::pair<Expr, Expr>> pending = {{language, empty_text}};
  for (int visits = 0; visits < most_visits && !pending.empty(); ++visits) {
    const auto [next, rest] = pending.back();
    pending.pop_back();
    const Node& node = nodes_[next];
    if (node.life != Life::Live) continue;
    if (node.kind == Kind::Repeat) {
      found.push_back({node.parts[0], static_cast<uint32_t>(node.parts[2]), rest});
    } else if (node.kind == Kind::Sequence) {
      const bool is_next = rest == empty_text || (rest != no_text && !is_nullable(node.parts[1]));
      pending.emplace_back(node.parts[0], is_next ? node.parts[1] : no_text);
    } else if (node.kind == Kind::Choice || node.kind == Kind::Rule) {
      for (const Expr part : children(node).first(std::min<size_t>(children(node).size(), 8))) {
        pending.emplace_back(part, no_text);
      }
    }
  }
  return found;
}

}  // namespace myna::grammar
