#include "text/grammar/regex_classes.h"

#include <cctype>

namespace myna::grammar {
namespace {

CharacterSet line_breaks() { return CharacterSet({{'\n', '\n'}, {'\r', '\r'}, {0x2028, 0x2029}}); }

CharacterSet regex_spaces() {
  return line_breaks() | CharacterSet({{'\t', '\r'},
                                       {' ', ' '},
                                       {0xA0, 0xA0},
                                       {0x1680, 0x1680},
                                       {0x2000, 0x200A},
                                       {0x202F, 0x202F},
                                       {0x205F, 0x205F},
                                       {0x3000, 0x3000},
                                       {0xFEFF, 0xFEFF}});
}

CharacterSet read_category(Scanner& scanner) {
  scanner.expect("{");
  const std::string_view name = scanner.take_until("}");
  auto set = CharacterSet::of_category(name);
  if (!set) {
    scanner.reject(fmt::format("the property '{}' is not supported", name), ErrorKind::Unsupported);
  }
  return std::move(*set);
}

/// After \u.
char32_t read_unicode_escape(Scanner& scanner) {
  if (scanner.skip("{")) return scanner.character_from_hex(scanner.take_until("}"));
  const char32_t high = scanner.take_hex(4);
  const size_t end = scanner.offset();
  if (high >> 10 == 0xD800 >> 10 && scanner.skip("\\u") && !scanner.sees("{")) {
    const char32_t low = scanner.take_hex(4);
    if (low >> 10 == 0xDC00 >> 10) return 0x10000 + ((high & 0x3FF) << 10) + (low & 0x3FF);
  }
  scanner.move_to(end);
  return high;
}

CharacterSet read_class_member(Scanner& scanner) {
  if (!scanner.skip("\\")) return CharacterSet::of(scanner.take_character());
  const CharacterSet digits({{'0', '9'}});
  const CharacterSet word({{'0', '9'}, {'A', 'Z'}, {'_', '_'}, {'a', 'z'}});
  const char32_t letter = scanner.take_character();
  switch (letter) {
    case 'd': return CharacterSet(digits);
    case 'D': return ~digits;
    case 'w': return CharacterSet(word);
    case 'W': return ~word;
    case 's': return regex_spaces();
    case 'S': return ~regex_spaces();
    case 'p': return read_category(scanner);
    case 'P': return ~read_category(scanner);
    case 'b': return CharacterSet::of('\b');
    case 'f': return CharacterSet::of('\f');
    case 'n': return CharacterSet::of('\n');
    case 'r': return CharacterSet::of('\r');
    case 't': return CharacterSet::of('\t');
    case 'v': return CharacterSet::of('\v');
    case 'c': return CharacterSet::of(scanner.take_character() % 32);
    case 'x': return CharacterSet::of(scanner.take_hex(2));
    case 'u': return CharacterSet::of(read_unicode_escape(scanner));
    case 'U': return CharacterSet::of(scanner.take_hex(8));
    default: break;
  }
  if (letter == '0' && !scanner.sees_one_of("0123456789")) return CharacterSet::of(0);
  if (letter < 0x80 && std::isalnum(static_cast<int>(letter))) {
    scanner.reject(fmt::format("\\{} is not supported", static_cast<char>(letter)),
                   ErrorKind::Unsupported);
  }
  return CharacterSet::of(letter);
}

bool is_one_character(const CharacterSet& set) { return set.count_within(0, last_character) == 1; }

/// After the opening bracket and its caret.
CharacterSet read_bracketed(Scanner& scanner) {
  std::vector<CharacterSet::Range> ranges;
  while (!scanner.skip("]")) {
    if (scanner.at_end()) scanner.reject("expected ']'");
    if (scanner.sees("[:"))
      scanner.reject("POSIX classes are not supported", ErrorKind::Unsupported);
    CharacterSet member = read_class_member(scanner);
    if (is_one_character(member) && !scanner.sees("-]") && scanner.skip("-")) {
      const CharacterSet end = read_class_member(scanner);
      const char32_t first = member.ranges()[0].first;
      if (!is_one_character(end)) {
        member = member | CharacterSet::of('-') | end;
      } else if (first <= end.ranges()[0].first) {
        member = CharacterSet({{first, end.ranges()[0].first}});
      } else {
        scanner.reject("this range is out of order");
      }
    }
    ranges.insert(ranges.end(), member.ranges().begin(), member.ranges().end());
    // Keeps the list short in a class that names large sets again and again.
    if (ranges.size() > 1'000'000) ranges = CharacterSet(std::move(ranges)).ranges();
  }
  return CharacterSet(std::move(ranges));
}

}  // namespace

CharacterSet read_regex_class(Scanner& scanner, RegexFlags flags) {
  if (scanner.skip(".")) return flags.dot_matches_all ? CharacterSet::all() : ~line_breaks();
  const bool negated = scanner.skip("[^");
  CharacterSet set =
      negated || scanner.skip("[") ? read_bracketed(scanner) : read_class_member(scanner);
  if (flags.ignores_case) set = set.with_other_cases();
  return negated ? ~set : set;
}

}  // namespace myna::grammar
