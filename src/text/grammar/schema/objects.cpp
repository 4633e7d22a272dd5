// The members of an object: those that are listed, in their order, and then any others.
#include <algorithm>

#include "text/grammar/schema/writer.h"

namespace myna::grammar {
namespace {

constexpr size_t max_counting_work = 4'000'000;
constexpr size_t max_witness_placings = 32;

}  // namespace

Expr ValueWriter::write_members(const Shape& shape) {
  return place_witnesses(shape, {}, max_witness_placings);
}

/// Chooses for each witness the member that it holds of.
Expr ValueWriter::place_witnesses(Shape shape, const std::optional<LastMember>& last,
                                  size_t most_ways) {
  if (shape.witnesses.empty()) return write_object(shape, last);
  const Shape::MemberRule witness = shape.witnesses.back();
  shape.witnesses.pop_back();

  std::vector<Expr> names;
  for (const auto& [name, property] : shape.properties) {
    if (!pool_.is_live(pool_.both(witness.names, name))) continue;
    if (property.is_required && witness.value == any_value) {
      return place_witnesses(std::move(shape), last, most_ways);
    }
    Conjunction conjunction = shape.member_value(pool_, name);
    conjunction.push_back(witness.value);
    if (names.size() < most_ways && !expander_.is_impossible(conjunction)) names.push_back(name);
  }
  const bool may_be_unlisted =
      names.empty() || (names.size() < most_ways && (is_open(shape) || !shape.members.empty()));
  most_ways /= names.size() + (may_be_unlisted ? 1 : 0);

  std::vector<Expr> choices;
  for (const Expr name : names) {
    Shape placed = shape;
    placed.properties[name].is_required = true;
    placed.properties[name].value.push_back(witness.value);
    choices.push_back(place_witnesses(std::move(placed), last, most_ways));
  }
  if (may_be_unlisted) {
    LastMember merged = last.value_or(LastMember{witness.names});
    merged.names = pool_.both(merged.names, witness.names);
    merged.value.push_back(witness.value);
    choices.push_back(place_witnesses(std::move(shape), merged, most_ways));
  }
  return pool_.choice(std::move(choices));
}

Expr ValueWriter::write_object(const Shape& shape, const std::optional<LastMember>& last) {
  std::map<size_t, Expr> ordered_names;
  for (const auto& [name, property] : shape.properties) ordered_names[property.order] = name;
  std::vector<Listed> listed;
  std::vector<Expr> names, admitted;
  for (const auto& [order, name] : ordered_names) {
    names.push_back(name);
    const Listed next = {member(name, shape.member_value(pool_, name)),
                         shape.properties.at(name).is_required};
    if (next.member != no_text || next.is_required) listed.push_back(next);
  }

  for (const Shape::MemberRule& rule : shape.members) admitted.push_back(rule.names);
  const bool takes_any_name = is_open(shape) || shape.member_count.min > listed.size();
  const Expr other_names = takes_any_name ? expander_.any_string() : pool_.choice(admitted);
  const Expr listed_names = pool_.choice(std::move(names));
  Unlisted unlisted = {unlisted_members(shape, pool_.without(other_names, listed_names), {})};
  if (last) {
    unlisted.last = unlisted_members(shape, pool_.without(last->names, listed_names), last->value);
  }
  return arrange_members(listed, unlisted, enforceable_count(shape, listed, unlisted));
}

Expr ValueWriter::member(Expr name, Conjunction conjunction) {
  return pool_.sequence({quoted(name), colon_, value(std::move(conjunction))});
}

/// Splits the names by the rules that cover them.
Expr ValueWriter::unlisted_members(const Shape& shape, Expr names, Conjunction conjunction) {
  std::vector<std::pair<Expr, Conjunction>> groups;
  groups.emplace_back(names, std::move(conjunction));
  for (const Shape::MemberRule& rule : shape.members) {
    if (rule.value == any_value) continue;
    for (size_t index = 0, count = groups.size(); index < count; ++index) {
      auto [covered, values] = groups[index];
      groups[index].first = pool_.without(covered, rule.names);
      values.push_back(rule.value);
      if (rule.value != no_value) groups.emplace_back(pool_.both(covered, rule.names), values);
    }
    std::erase_if(groups, [&](const auto& group) { return !pool_.is_live(group.first); });
  }
  std::vector<Expr> choices;
  choices.reserve(groups.size());
  for (auto& [group, values] : groups) choices.push_back(member(group, std::move(values)));
  return pool_.choice(std::move(choices));
}

/// Leaves out the limits that hold anyway, and reports those that cannot be held.
Counts ValueWriter::enforceable_count(const Shape& shape, const std::vector<Listed>& listed,
                                      const Unlisted& unlisted) {
  const size_t last = unlisted.last ? 1 : 0;
  const size_t required = std::count_if(listed.begin(), listed.end(),
                                        [](const Listed& next) { return next.is_required; });
  const bool is_closed = unlisted.member == no_text;
  Counts counts = shape.member_count;
  if (counts.min <= required + last) counts.min = 0;
  if (is_closed && counts.max >= listed.size() + last) counts.max = unbounded;

  const size_t highest =
      std::min<size_t>(counts.max == unbounded ? counts.min : counts.max, listed.size());
  const bool is_too_large = listed.size() * listed.size() * highest > max_counting_work;
  // Two unlisted members may have one name, and then count as one.
  if (counts.min > 0 && (is_too_large || (!is_closed && counts.min > required + 1))) {
    unenforced_.push_back(shape.min_members_place);
  }
  if (is_too_large && counts.max != unbounded) unenforced_.push_back(shape.max_members_place);
  return is_too_large ? Counts{} : counts;
}

Expr ValueWriter::end_members(size_t preceding, const Unlisted& unlisted, Counts counts) {
  const auto known = static_cast<uint32_t>(preceding + (unlisted.last ? 1 : 0));
  if (known > counts.max) return no_text;
  if (!unlisted.last) return last_entries(preceding, unlisted.member, counts.after(known), "}");
  const Expr others = pool_.repeat(pool_.sequence(unlisted.member, comma_), counts.after(known));
  return pool_.sequence({entry(preceding, others), *unlisted.last, closing(1, "}")});
}

/// Works backward. `rests[n]` holds the ways to go on after n members, and the last of them serves
/// for all higher counts unless there is a maximum.
Expr ValueWriter::arrange_members(const std::vector<Listed>& listed, const Unlisted& unlisted,
                                  Counts counts) {
  const bool saturates = counts.max == unbounded;
  const size_t top = std::min<size_t>(saturates ? std::max(counts.min, 1u) : counts.max,
                                      std::max<size_t>(listed.size(), 1));
  std::vector<std::vector<Expr>> rests;
  for (size_t count = 0; count <= top; ++count)
    rests.push_back({end_members(count, unlisted, counts)});

  for (auto next = listed.rbegin(); next != listed.rend(); ++next) {
    for (size_t count = 0; count < top; ++count) {
      if (next->is_required) rests[count].clear();
      rests[count].push_back(
          pool_.sequence(entry(count, next->member), pool_.choice(rests[count + 1])));
    }
    const Expr another = saturates ? entry(top, next->member) : no_text;
    rests[top][0] =
        pool_.sequence(next->is_required ? another : pool_.optional(another), rests[top][0]);
  }
  return pool_.choice(std::move(rests[0]));
}

}  // namespace myna::grammar
