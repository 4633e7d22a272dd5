// The items of an array. What a grammar must remember of those so far becomes a state of its own.
#include <algorithm>
#include <bit>

#include "text/grammar/schema/writer.h"

namespace myna::grammar {
namespace {

constexpr size_t max_array_states = 5000;
constexpr size_t max_contains_rules = 4;
constexpr size_t max_distinct_items = 64;
constexpr size_t max_listed_bytes = 20'000;

/// Gives each state a rule when it is first named, and has `write` define them in turn.
template <class State, class Write>
std::optional<Expr> write_states(Expressions& pool, const State& start, Write write) {
  std::map<State, Expr> rules;
  std::vector<State> unwritten;
  const auto rule_of = [&](const State& state) {
    const auto [entry, is_new] = rules.try_emplace(state);
    if (is_new) {
      entry->second = pool.new_rule();
      unwritten.push_back(state);
    }
    return entry->second;
  };
  const Expr first = rule_of(start);
  while (!unwritten.empty()) {
    if (rules.size() > max_array_states) return {};
    const State state = unwritten.back();
    unwritten.pop_back();
    pool.define(rules.at(state), write(state, rule_of));
  }
  return first;
}

/// The highest count that differs from the next in what it allows.
uint32_t last_telling_count(Counts counts) {
  return counts.max == unbounded ? counts.min : counts.max;
}

/// Counts an item toward those rules whose bits are set, and says what it must then satisfy.
std::optional<Conjunction> count_item(const Shape& shape, uint32_t position, unsigned met,
                                      std::span<uint32_t> counts) {
  Conjunction item = shape.item_at(position);
  for (size_t index = 0; index < counts.size(); ++index) {
    const Shape::ItemRule& rule = shape.contained[index];
    const bool applies = rule.positions.contains(position);
    if (met >> index & 1) {
      if (!applies || counts[index] == last_telling_count(rule.counts)) return {};
      ++counts[index];
      item.push_back(rule.value);
    } else if (applies && rule.counts.max != unbounded) {
      item.push_back(~rule.value);
    }
  }
  return item;
}

}  // namespace

Expr ValueWriter::write_items(const Shape& shape) {
  if (shape.unique && shape.item_count.max > 1) {
    if (const auto items = write_distinct_items(shape)) return *items;
    unenforced_.push_back(*shape.unique);
  }
  if (!shape.contained.empty()) {
    if (const auto items = write_counted_items(shape)) return *items;
    for (const Shape::ItemRule& rule : shape.contained) unenforced_.push_back(rule.place);
  }
  return write_plain_items(shape);
}

Expr ValueWriter::write_plain_items(const Shape& shape) {
  const Counts counts = shape.item_count;
  uint32_t position = std::min(shape.first_uniform_item(), counts.max);
  const Expr uniform = position < counts.max ? value(shape.item_at(position)) : no_text;
  Expr rest = last_entries(position, uniform, counts.after(position), "]");
  while (position-- > 0) {
    rest = pool_.choice({pool_.sequence(entry(position, value(shape.item_at(position))), rest),
                         position >= counts.min ? closing(position, "]") : no_text});
  }
  return rest;
}

/// A state is the position, then how many items have met each rule of `contains`.
std::optional<Expr> ValueWriter::write_counted_items(const Shape& shape) {
  using State = std::vector<uint32_t>;
  const size_t rules = shape.contained.size();
  if (rules > max_contains_rules) return {};
  const uint32_t last_position =
      std::max({shape.first_uniform_item(), last_telling_count(shape.item_count), 1u});
  return write_states(pool_, State(rules + 1), [&](const State& state, const auto& rule_of) {
    const uint32_t position = state[0];
    bool may_end = position >= shape.item_count.min;
    for (size_t index = 0; index < rules; ++index) {
      may_end = may_end && shape.contained[index].counts.contains(state[index + 1]);
    }
    std::vector<Expr> choices = {may_end ? closing(position, "]") : no_text};
    for (unsigned met = 0; met < 1u << rules && position < shape.item_count.max; ++met) {
      State next = state;
      next[0] = std::min(position + 1, last_position);
      if (const auto item = count_item(shape, position, met, std::span(next).subspan(1))) {
        choices.push_back(pool_.sequence(entry(position, value(*item)), rule_of(next)));
      }
    }
    return pool_.choice(std::move(choices));
  });
}

/// A state has a bit for each value that is used.
std::optional<Expr> ValueWriter::write_distinct_items(const Shape& shape) {
  if (shape.first_uniform_item() > 0 || !shape.contained.empty()) return {};
  const auto values = list_scalars(shape.item_at(0));
  if (!values) return {};
  return write_states(pool_, uint64_t{0}, [&](uint64_t used, const auto& rule_of) {
    const auto count = static_cast<uint32_t>(std::popcount(used));
    std::vector<Expr> choices;
    for (size_t index = 0; index < values->size() && count < shape.item_count.max; ++index) {
      const uint64_t next = used | uint64_t{1} << index;
      if (next != used) choices.push_back(pool_.sequence((*values)[index], rule_of(next)));
    }
    return pool_.choice({entry(count, pool_.choice(std::move(choices))),
                         count >= shape.item_count.min ? closing(count, "]") : no_text});
  });
}

/// The text of each value, if they are few and none has two texts.
std::optional<std::vector<Expr>> ValueWriter::list_scalars(const Conjunction& value) {
  std::vector<Expr> choices;
  for (const Shape& shape : expander_.expand(value)) {
    if (shape.types & (array_type | object_type)) return {};
    if ((shape.types & fraction_type) && !shape.number_spellings) return {};
    note_unenforced(shape);
    choices.push_back(write_scalars(shape));
  }
  std::vector<Expr> texts;
  std::vector<std::pair<Expr, std::string>> pending = {{pool_.choice(std::move(choices)), ""}};
  for (size_t visits = 0; !pending.empty(); ++visits) {
    const auto [rest, text] = pending.back();
    pending.pop_back();
    if (pool_.is_nullable(rest)) texts.push_back(pool_.literal(text));
    if (texts.size() > max_distinct_items || visits + pending.size() > max_listed_bytes) return {};
    for (Symbol byte = 0; byte < 256; ++byte) {
      const Expr next = pool_.derive(rest, byte);
      if (pool_.is_live(next)) pending.emplace_back(next, text + static_cast<char>(byte));
    }
  }
  return texts;
}

}  // namespace myna::grammar
