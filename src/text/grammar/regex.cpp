#include "text/grammar/regex.h"

#include <algorithm>

#include "text/grammar/regex_classes.h"

namespace myna::grammar {
namespace {

/// An assertion depends on what follows it, so a pattern that holds one stays a tree until its end
/// is known. All other parts are expressions at once.
struct RegexTree {
  enum class Kind { Plain, Sequence, Choice, Start, End, Ahead, NotAhead };

  Kind kind = Kind::Plain;
  Expr plain = empty_text;
  std::vector<RegexTree> parts;

  bool is_plain() const { return kind == Kind::Plain; }
};

/// The rest of a match, if no text has come before and if some has.
struct Continuation {
  Expr at_start, later;
};

class RegexCompiler {
 public:
  RegexCompiler(Expressions& pool, std::string_view pattern, const RegexOptions& options)
      : pool_(pool),
        scanner_(pattern, options.origin),
        options_(options),
        any_character_(spell(pool, CharacterSet::all(), options.spelling)),
        any_text_(pool.repeat(any_character_)) {}

  Expr compile() {
    const RegexTree tree = read_choice({}, 0);
    if (!scanner_.at_end()) scanner_.reject("this ')' closes nothing");
    const Expr end = options_.searches ? any_text_ : empty_text;
    const Continuation match = lower(tree, {end, end});
    if (!options_.searches) return match.at_start;
    const Expr skipped = pool_.repeat(any_character_, {1});
    return pool_.choice({match.at_start, pool_.sequence(skipped, match.later)});
  }

 private:
  using Kind = RegexTree::Kind;

  RegexTree combine(Kind kind, std::vector<RegexTree> parts) {
    std::vector<Expr> plain;
    for (const RegexTree& part : parts) {
      if (!part.is_plain()) return {kind, no_text, std::move(parts)};
      plain.push_back(part.plain);
    }
    return {Kind::Plain, kind == Kind::Choice ? pool_.choice(plain) : pool_.sequence(plain)};
  }

  RegexTree read_choice(RegexFlags flags, int depth) {
    if (depth > options_.max_nesting)
      scanner_.reject("groups nest too deeply (--max-grammar-nesting)");
    std::vector<RegexTree> choices;
    do {
      std::vector<RegexTree> parts;
      while (!scanner_.at_end() && !scanner_.sees_one_of("|)")) {
        pool_.check_deadline();
        parts.push_back(read_repeated(read_atom(flags, depth)));
      }
      choices.push_back(combine(Kind::Sequence, std::move(parts)));
    } while (scanner_.skip("|"));
    return combine(Kind::Choice, std::move(choices));
  }

  RegexTree read_atom(RegexFlags& flags, int depth) {
    if (scanner_.skip("^") || scanner_.skip("\\A")) return {Kind::Start};
    if (scanner_.skip("$") || scanner_.skip("\\Z") || scanner_.skip("\\z")) return {Kind::End};
    if (scanner_.skip("(")) return read_group(flags, depth + 1);
    if (scanner_.sees("\\b")) scanner_.reject("\\b is not supported", ErrorKind::Unsupported);
    if (scanner_.sees_one_of("*+?")) scanner_.reject("there is nothing to repeat");
    return {Kind::Plain, spell(pool_, read_regex_class(scanner_, flags), options_.spelling)};
  }

  RegexTree read_group(RegexFlags& outer_flags, int depth) {
    RegexFlags flags = outer_flags;
    Kind kind = Kind::Sequence;
    if (scanner_.sees("?<=") || scanner_.sees("?<!")) {
      scanner_.reject("look-behind is not supported", ErrorKind::Unsupported);
    } else if (scanner_.skip("?=")) {
      kind = Kind::Ahead;
    } else if (scanner_.skip("?!")) {
      kind = Kind::NotAhead;
    } else if (scanner_.skip("?<") || scanner_.skip("?P<")) {
      scanner_.take_until(">");
    } else if (scanner_.skip("?")) {
      for (const char letter : scanner_.take_while("is")) {
        (letter == 'i' ? flags.ignores_case : flags.dot_matches_all) = true;
      }
      if (scanner_.skip(")")) {
        outer_flags = flags;
        return {};
      }
      if (!scanner_.skip(":")) {
        scanner_.reject("this kind of group is not supported", ErrorKind::Unsupported);
      }
    }
    RegexTree group = {kind};
    group.parts.push_back(read_choice(flags, depth));
    scanner_.expect(")");
    return kind == Kind::Sequence ? std::move(group.parts[0]) : std::move(group);
  }

  std::optional<Counts> read_counts() {
    if (scanner_.skip("*")) return Counts{};
    if (scanner_.skip("+")) return Counts{1};
    if (scanner_.skip("?")) return Counts{0, 1};
    const size_t start = scanner_.offset();
    if (!scanner_.skip("{")) return {};
    const auto min = scanner_.take_number();
    const auto max = scanner_.skip(",") ? scanner_.take_number() : min;
    if ((min || max) && scanner_.skip("}")) return Counts{min.value_or(0), max.value_or(unbounded)};
    scanner_.move_to(start);  // A brace that begins no count is a character.
    return {};
  }

  RegexTree read_repeated(RegexTree part) {
    const std::optional<Counts> counts = read_counts();
    if (!counts) return part;
    if (!counts->is_possible()) scanner_.reject("these counts are out of order");
    if (scanner_.sees("+")) {
      scanner_.reject("possessive repetition is not supported", ErrorKind::Unsupported);
    }
    scanner_.skip("?");  // Laziness changes which match is found, not whether there is one.
    if (part.is_plain()) return {Kind::Plain, pool_.repeat(part.plain, *counts)};
    if (counts->max != 1) {
      scanner_.reject("an anchor or look-ahead cannot be repeated", ErrorKind::Unsupported);
    }
    if (counts->min == 1) return part;
    RegexTree choice = {Kind::Choice, no_text, {RegexTree()}};
    choice.parts.push_back(std::move(part));
    return choice;
  }

  Continuation lower_plain(Expr plain, Continuation next) {
    const Expr later = pool_.sequence(plain, next.later);
    if (next.at_start == next.later || !pool_.is_nullable(plain)) return {later, later};
    const Expr after_text = pool_.sequence(pool_.without(plain, empty_text), next.later);
    return {pool_.choice({next.at_start, after_text}), later};
  }

  Continuation lower(const RegexTree& tree, Continuation next) {
    switch (tree.kind) {
      case Kind::Plain: return lower_plain(tree.plain, next);
      case Kind::Start: return {next.at_start, no_text};
      case Kind::End:
        return {pool_.both(next.at_start, empty_text), pool_.both(next.later, empty_text)};
      case Kind::Sequence:
        std::for_each(tree.parts.rbegin(), tree.parts.rend(),
                      [&](const RegexTree& part) { next = lower(part, next); });
        return next;
      case Kind::Choice: {
        std::vector<Expr> at_start, later;
        for (const RegexTree& part : tree.parts) {
          const Continuation lowered = lower(part, next);
          at_start.push_back(lowered.at_start);
          later.push_back(lowered.later);
        }
        return {pool_.choice(std::move(at_start)), pool_.choice(std::move(later))};
      }
      default: {
        const Continuation seen = lower(tree.parts[0], {any_text_, any_text_});
        const auto join = tree.kind == Kind::Ahead ? &Expressions::both : &Expressions::without;
        return {(pool_.*join)(next.at_start, seen.at_start), (pool_.*join)(next.later, seen.later)};
      }
    }
  }

  Expressions& pool_;
  Scanner scanner_;
  const RegexOptions& options_;
  Expr any_character_, any_text_;
};

}  // namespace

Expr compile_regex(Expressions& pool, std::string_view pattern, const RegexOptions& options) {
  return RegexCompiler(pool, pattern, options).compile();
}

}  // namespace myna::grammar
