#include "text/grammar/schema/shape.h"

#include <algorithm>

namespace myna::grammar {
namespace {

constexpr size_t unlisted_order = size_t{1} << 31;

void narrow(Counts& counts, Counts other) {
  counts = {std::max(counts.min, other.min), std::min(counts.max, other.max)};
}

void narrow(Expressions& pool, std::optional<Expr>& texts, Expr other) {
  texts = texts ? pool.both(*texts, other) : other;
}

Shape::Property& property_named(Shape& shape, Expr name) {
  const size_t order = unlisted_order + shape.properties.size();
  return shape.properties.try_emplace(name, Shape::Property{order}).first->second;
}

std::vector<Counts> other_counts(Counts counts) {
  std::vector<Counts> others;
  if (counts.min > 0) others.push_back({0, counts.min - 1});
  if (counts.max != unbounded) others.push_back({counts.max + 1});
  return others;
}

}  // namespace

void Shape::add(Expressions& pool, const Formula& condition) {
  using enum Formula::Kind;
  if (condition.kind == Type) types &= condition.types;
  if ((types & condition.types) == 0) return;
  const ItemRule item_rule = {condition.positions, condition.value, condition.counts,
                              condition.place};
  switch (condition.kind) {
    case Strings: narrow(pool, strings.within, condition.texts); break;
    case Length: narrow(length, condition.counts); break;
    case Numbers:
      narrow(pool, numbers.within, condition.texts);
      if (condition.spellings) narrow(pool, number_spellings, *condition.spellings);
      break;
    case Items: items.push_back(item_rule); break;
    case Contains:
      if (!condition.counts.is_free()) contained.push_back(item_rule);
      break;
    case ItemCount: narrow(item_count, condition.counts); break;
    case Unique: unique = condition.place; break;
    case Listing: lists_properties = true; break;
    case Formula::Kind::Property: {
      Shape::Property& property = property_named(*this, condition.texts);
      if (property.order >= unlisted_order) property.order = listed_properties++;
      property.value.push_back(condition.value);
      break;
    }
    case Required: property_named(*this, condition.texts).is_required = true; break;
    case Members: members.push_back({condition.texts, condition.value}); break;
    case MemberCount:
      if (condition.counts.min > member_count.min) min_members_place = condition.place;
      if (condition.counts.max < member_count.max) max_members_place = condition.place;
      narrow(member_count, condition.counts);
      break;
    case Unenforceable: unenforced.push_back({condition.types, condition.place}); break;
    default: break;
  }
}

Shapes Shape::contradicting(Expressions& pool, const Formula& condition) const {
  using enum Formula::Kind;
  const Types kept = types & (condition.kind == Type ? ~condition.types : condition.types);
  const bool has_value = condition.kind == Items || condition.kind == Formula::Kind::Property ||
                         condition.kind == Members;
  if (kept == 0 || condition.kind == Listing || (has_value && condition.value == any_value)) {
    return {};
  }
  Shapes result = {*this};
  Shape& shape = result[0];
  shape.types = kept;
  switch (condition.kind) {
    case Strings: shape.strings.outside = pool.choice({strings.outside, condition.texts}); break;
    case Numbers: shape.numbers.outside = pool.choice({numbers.outside, condition.texts}); break;
    case Items:
      if (condition.positions.max == unbounded) {
        shape.contained.push_back({condition.positions, ~condition.value, {1}, condition.place});
      } else {
        shape.items.push_back({condition.positions, ~condition.value});
      }
      narrow(shape.item_count, {condition.positions.min + 1});
      break;
    case Formula::Kind::Property:
      property_named(shape, condition.texts).is_required = true;
      property_named(shape, condition.texts).value.push_back(~condition.value);
      break;
    case Required: property_named(shape, condition.texts).value.push_back(no_value); break;
    case Members: shape.witnesses.push_back({condition.texts, ~condition.value}); break;
    case Unique:
    case Unenforceable: shape.unenforced.push_back({condition.types, condition.place}); break;
    case Length:
    case Contains:
    case ItemCount:
    case MemberCount: {
      const std::vector<Counts> others = other_counts(condition.counts);
      result.resize(others.size(), Shape(shape));
      Formula opposite = condition;
      for (size_t index = 0; index < others.size(); ++index) {
        opposite.counts = others[index];
        result[index].add(pool, opposite);
      }
      break;
    }
    default: break;
  }
  return result;
}

Conjunction Shape::item_at(uint32_t position) const {
  Conjunction value;
  for (const ItemRule& rule : items) {
    if (rule.positions.contains(position)) value.push_back(rule.value);
  }
  return value;
}

uint32_t Shape::first_uniform_item() const {
  uint32_t first = 0;
  for (const auto* rules : {&items, &contained}) {
    for (const ItemRule& rule : *rules) {
      first = std::max(first, rule.positions.min + (rule.positions.max == unbounded ? 0 : 1));
    }
  }
  return first;
}

Conjunction Shape::member_value(Expressions& pool, Expr name) const {
  Conjunction value = properties.at(name).value;
  for (const MemberRule& rule : members) {
    if (pool.is_live(pool.both(rule.names, name))) value.push_back(rule.value);
  }
  return value;
}

}  // namespace myna::grammar
