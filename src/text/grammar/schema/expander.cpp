#include "text/grammar/schema/expander.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "text/grammar/schema/numbers.h"

namespace myna::grammar {
namespace {

constexpr int max_formula_depth = 600;
constexpr int max_probing_depth = 100;
constexpr size_t max_shapes = 4096;
/// A value can fail a schema in many overlapping ways, of which a few serve.
constexpr size_t max_escapes = 64;

void append_shapes(Shapes& shapes, Shapes more) {
  shapes.insert(shapes.end(), std::make_move_iterator(more.begin()),
                std::make_move_iterator(more.end()));
}

size_t required_properties(const Shape& shape) {
  return std::count_if(shape.properties.begin(), shape.properties.end(),
                       [](const auto& entry) { return entry.second.is_required; });
}

}  // namespace

ShapeExpander::ShapeExpander(Expressions& pool, const SchemaDocument& document,
                             const Formulas& formulas, Spelling spelling, bool open_objects)
    : pool_(pool),
      document_(document),
      formulas_(formulas),
      open_objects_(open_objects),
      any_character_(spell(pool, CharacterSet::all(), spelling)),
      any_string_(pool.repeat(any_character_)) {}

Shapes ShapeExpander::expand(const Conjunction& value, Types types, Context context) {
  Shapes shapes = {{.types = types}};
  for (const FormulaId id : value) shapes = apply(id, std::move(shapes), context);
  prune(shapes, context);
  return shapes;
}

bool ShapeExpander::is_impossible(const Conjunction& value, Context context) {
  if (std::find(value.begin(), value.end(), no_value) != value.end()) return true;
  if (context.depth > max_probing_depth) return false;
  // A value that is asked about while it is being worked out counts as possible.
  const auto [known, is_new] = impossible_.try_emplace(value, false);
  if (is_new) known->second = expand(value, all_types, {context.depth + 1, true}).empty();
  return known->second;
}

Shapes ShapeExpander::apply(FormulaId id, Shapes shapes, Context context) {
  using enum Formula::Kind;
  if (id == no_value) return {};
  if (id == any_value || shapes.empty()) return shapes;
  const bool negated = id < 0;
  const Formula& formula = formulas_[negated ? ~id : id];
  if (context.depth > max_formula_depth) {
    document_.reject(formula.place, "refers to itself, or through too many others");
  }
  pool_.check_deadline();
  context = context.deeper();

  if (formula.kind == (negated ? Any : All)) {
    for (const FormulaId part : formula.parts) {
      shapes = apply(negated ? ~part : part, std::move(shapes), context);
    }
    return shapes;
  }
  if (formula.kind == Any) return apply_any(formula, false, std::move(shapes), context);
  if (formula.kind == Names) return apply_names(formula, negated, std::move(shapes), context);
  if (!negated) {
    for (Shape& shape : shapes) shape.add(pool_, formula);
    std::erase_if(shapes, [](const Shape& shape) { return shape.types == 0; });
    return shapes;
  }
  Shapes result;
  const size_t quota = std::max<size_t>(max_escapes / shapes.size(), 1);
  for (Shape& shape : shapes) {
    append_shapes(result, formula.kind == All
                              ? escape_all(formula, ~id, std::move(shape), quota, context)
                              : shape.contradicting(pool_, formula));
  }
  return result;
}

Shapes ShapeExpander::apply_any(const Formula& formula, bool negated, Shapes shapes,
                                Context context) {
  Shapes result;
  for (const FormulaId part : formula.parts) {
    Shapes branch = apply(negated ? ~part : part, shapes, context);
    prune(branch, context);
    append_shapes(result, std::move(branch));
    if (result.size() > std::max(max_shapes, formula.parts.size())) {
      for (Shape& shape : shapes) shape.unenforced.push_back({all_types, formula.place});
      return shapes;
    }
  }
  return result;
}

/// The values of the shape that fail some part of the conjunction `id`.
Shapes ShapeExpander::escape_all(const Formula& formula, FormulaId id, Shape shape, size_t quota,
                                 Context context) {
  Shapes meeting = apply(id, {shape}, {context.depth, true});
  prune(meeting, context);
  if (meeting.empty()) return {std::move(shape)};

  Shapes result = apply_any(formula, true, {shape}, context);
  if (context.is_probing) return result.size() > quota ? Shapes{std::move(shape)} : result;
  if (!open_objects_ && shape.lists_properties && shape.members.empty()) {
    // Such an object has no members but those listed, so to lack another costs it nothing.
    for (Shape& escape : result) {
      if (escape.types == shape.types && escape.properties.size() > shape.properties.size() &&
          required_properties(escape) == required_properties(shape)) {
        return {std::move(escape)};
      }
    }
  }
  if (result.size() > quota) {
    std::stable_sort(result.begin(), result.end(), [](const Shape& left, const Shape& right) {
      return required_properties(left) < required_properties(right);
    });
    result.resize(quota);
  }
  return result;
}

Shapes ShapeExpander::apply_names(const Formula& formula, bool negated, Shapes shapes,
                                  Context context) {
  if (negated) {
    for (Shape& shape : shapes) shape.types &= object_type;
    std::erase_if(shapes, [](const Shape& shape) { return shape.types == 0; });
  }
  const auto has_objects = [](const Shape& shape) { return (shape.types & object_type) != 0; };
  if (std::none_of(shapes.begin(), shapes.end(), has_objects)) return shapes;

  std::vector<Expr> choices;
  for (const Shape& name :
       expand({negated ? ~formula.value : formula.value}, string_type, context)) {
    choices.push_back(strings(name));
    for (const Shape::Unenforced& keyword : name.unenforced) {
      for (Shape& shape : shapes) shape.unenforced.push_back({object_type, keyword.place});
    }
  }
  const Expr names = pool_.choice(std::move(choices));
  for (Shape& shape : shapes) {
    if (negated) {
      shape.witnesses.push_back({names, any_value});
    } else {
      shape.members.push_back({pool_.without(any_string_, names), no_value});
    }
  }
  return shapes;
}

void ShapeExpander::prune(Shapes& shapes, Context context) {
  for (Shape& shape : shapes) {
    if ((shape.types & string_type) && !pool_.is_live(strings(shape))) shape.types &= ~string_type;
    if ((shape.types & number_types) && !shape.numbers.is_free() &&
        !pool_.is_live(numbers(shape))) {
      shape.types &= ~number_types;
    }
    if ((shape.types & array_type) && has_no_array(shape, context)) shape.types &= ~array_type;
    if ((shape.types & object_type) && has_no_object(shape, context)) shape.types &= ~object_type;
  }
  std::erase_if(shapes, [](const Shape& shape) { return shape.types == 0; });
}

bool ShapeExpander::has_no_array(const Shape& shape, Context context) {
  const uint32_t needed = std::min(shape.item_count.min, shape.first_uniform_item() + 1);
  for (uint32_t position = 0; position < needed; ++position) {
    pool_.check_deadline();
    if (is_impossible(shape.item_at(position), context)) return true;
  }
  return !shape.item_count.is_possible();
}

bool ShapeExpander::has_no_object(const Shape& shape, Context context) {
  for (const auto& [name, property] : shape.properties) {
    if (property.is_required && is_impossible(shape.member_value(pool_, name), context))
      return true;
  }
  return !shape.member_count.is_possible() || required_properties(shape) > shape.member_count.max;
}

Expr ShapeExpander::narrow_texts(Expr texts, const TextSet& set) {
  return pool_.without(set.within ? pool_.both(texts, *set.within) : texts, set.outside);
}

Expr ShapeExpander::strings(const Shape& shape) {
  const Expr sized = pool_.repeat(any_character_, shape.length);
  if (shape.strings.is_free()) return sized;
  const Expr texts = narrow_texts(shape.strings.within.value_or(any_string_), shape.strings);
  // To find that patterns clash takes far longer with a count of characters beside them.
  if (!pool_.is_live(texts)) return no_text;
  return shape.length.is_free() ? texts : pool_.both(texts, sized);
}

Expr ShapeExpander::numbers(const Shape& shape) {
  const bool fractions = (shape.types & fraction_type) != 0;
  TextSet set = shape.numbers;
  if ((shape.types & integer_type) == 0) {
    set.outside = pool_.choice({set.outside, multiples_of(pool_, Decimal("1"))});
  }
  if (set.is_free() && fractions) return free_numbers(pool_);
  const Expr widest = decimals(pool_, {fractions, true});
  if (shape.number_spellings) {
    const Expr written = *shape.number_spellings;
    return narrow_texts(fractions ? written : pool_.both(written, widest), set);
  }
  const Expr usual = narrow_texts(decimals(pool_, {fractions, false}), set);
  return pool_.is_live(usual) ? usual : narrow_texts(widest, set);
}

}  // namespace myna::grammar
