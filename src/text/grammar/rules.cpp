// Works out what could not be known of an expression while its rules were undefined.
#include <algorithm>

#include "text/grammar/expressions.h"

namespace myna::grammar {

std::optional<Expr> Expressions::resolve_rules() {
  const auto end = static_cast<Expr>(size());
  find_live_rules();
  std::vector<bool> open(end - first_unresolved_);
  for (Expr index = first_unresolved_; index < end; ++index) {
    if (const auto rule = describe_from(index, open)) return rule;
  }
  first_unresolved_ = end;
  return {};
}

/// Life spreads from children to parents. What it never reaches can only recur without end.
void Expressions::find_live_rules() {
  std::vector<Expr> unresolved;
  std::vector<std::pair<Expr, Expr>> uses;  // A child and its parent.
  for (Expr index = first_unresolved_; index < std::ssize(nodes_); ++index) {
    if (nodes_[index].resolved) continue;
    unresolved.push_back(index);
    for (const Expr child : children(nodes_[index])) uses.emplace_back(child, index);
  }
  std::sort(uses.begin(), uses.end());
  for (const auto& [child, parent] : uses) {
    if (nodes_[child].resolved) is_live(child);
  }

  std::vector<Expr> pending = unresolved;
  while (!pending.empty()) {
    const Expr next = pending.back();
    pending.pop_back();
    Node& node = nodes_[next];
    if (node.life == Life::Live || life_from_children(node) != Life::Live) continue;
    node.life = Life::Live;
    auto use = std::lower_bound(uses.begin(), uses.end(), std::pair(next, no_text));
    for (; use != uses.end() && use->first == next; ++use) pending.push_back(use->second);
  }
  for (const Expr index : unresolved) {
    if (nodes_[index].life != Life::Live) nodes_[index].life = Life::Dead;
  }
}

/// Goes depth first through the children that can come first, so a cycle is left recursion.
std::optional<Expr> Expressions::describe_from(Expr start, std::vector<bool>& open) {
  struct Visit {
    Expr node;
    size_t next_child = 0;
  };
  if (nodes_[start].resolved) return {};
  std::vector<Visit> path = {{start}};
  while (!path.empty()) {
    Visit& visit = path.back();
    Node& node = nodes_[visit.node];
    open[visit.node - first_unresolved_] = true;
    const auto parts = children(node);
    const bool is_hidden =
        node.kind == Kind::Sequence && visit.next_child == 1 && !is_nullable(parts[0]);
    if (visit.next_child == parts.size() || is_hidden) {
      describe(node);
      path.pop_back();
      continue;
    }
    const Expr child = parts[visit.next_child++];
    if (nodes_[child].resolved) continue;
    if (open[child - first_unresolved_]) {
      while (nodes_[path.back().node].kind != Kind::Rule) path.pop_back();
      return path.back().node;
    }
    path.push_back({child});
  }
  return {};
}

}  // namespace myna::grammar
