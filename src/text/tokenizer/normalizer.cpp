#include "text/tokenizer/normalizer.h"

#include <utf8proc.h>

#include <algorithm>

#include "base/error.h"
#include "text/tokenizer/character_map.h"
#include "text/tokenizer/characters.h"
#include "text/tokenizer/pattern.h"
#include "text/utf8.h"

namespace myna::tokenizing {
namespace {

/// `change(code, replacement)` says whether a character is replaced, and by what.
template <class Change>
Normalizer::Step for_each_character(Change change) {
  return [change](Rewriter& rewriter) {
    std::string replacement;
    size_t unchanged = 0;
    while (unchanged < rewriter.rest().size()) {
      const utf8::Character character = utf8::decode(rewriter.rest(), unchanged);
      if (character.valid && change(character.code, replacement)) {
        rewriter.keep(std::exchange(unchanged, 0));
        rewriter.replace(character.length, replacement);
        replacement.clear();
      } else {
        unchanged += character.length;
      }
    }
  };
}

bool lower_case(char32_t code, std::string& replacement) {
  const char32_t lower = utf8proc_tolower(static_cast<utf8proc_int32_t>(code));
  if (lower == code) return false;
  utf8::append(replacement, lower);
  if (code == 0x130) utf8::append(replacement, 0x307);  // The dot of İ stays.
  return true;
}

bool drop_mark(char32_t code, std::string&) { return is_mark(code); }

bool drop_accent(char32_t code, std::string&) {
  return is_mark(code) && utf8proc_category(code) == UTF8PROC_CATEGORY_MN;
}

bool clean_for_bert(char32_t code, std::string& replacement) {
  if (code >= ' ' && code < 0x7F) return false;
  const auto category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  const bool invisible = category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF ||
                         category == UTF8PROC_CATEGORY_CO || code == utf8::replacement;
  if (invisible && code != '\t' && code != '\n' && code != '\r') return true;
  if (is_white_space(code)) replacement = " ";
  return !replacement.empty();
}

bool clean_for_translation(char32_t code, std::string& replacement) {
  constexpr std::u32string_view spaces =
      U"\t\n\f\r\u1680\u200B\u200C\u200D\u200E\u200F\u2028\u2029\u2581\uFEFF\uFFFD";
  if (spaces.find(code) != std::u32string_view::npos) replacement = " ";
  return !replacement.empty() || (code > 0 && code < ' ') || code == 0x7F || code == 0x8F ||
         code == 0x9F;
}

bool set_ideograph_apart(char32_t code, std::string& replacement) {
  constexpr std::pair<char32_t, char32_t> blocks[] = {
      {0x3400, 0x4DBF},   {0x4E00, 0x9FFF},   {0xF900, 0xFAFF},  {0x20000, 0x2A6DF},
      {0x2A700, 0x2B81F}, {0x2B920, 0x2CEAF}, {0x2F800, 0x2FA1F}};
  for (const auto& [first, last] : blocks) {
    if (code < first) break;
    if (code > last) continue;
    replacement = " ";
    utf8::append(replacement, code);
    replacement += ' ';
  }
  return !replacement.empty();
}

/// utf8proc's own routine orders marks in quadratic time, so only its parts are used.
std::string to_normal_form(std::string_view text, utf8proc_option_t options) {
  std::vector<utf8proc_int32_t> codes;
  for (size_t offset = 0; offset < text.size();) {
    const utf8::Character character = utf8::decode(text, offset);
    utf8proc_int32_t parts[32];  // The longest decomposition has 18.
    const auto count = utf8proc_decompose_char(character.code, parts, 32, options, nullptr);
    codes.insert(codes.end(), parts, parts + count);
    offset += character.length;
  }
  const auto order = [](int32_t code) { return utf8proc_get_property(code)->combining_class; };
  for (auto first = codes.begin(); first != codes.end();) {
    const auto last = std::find_if(first, codes.end(), [&](int32_t code) { return !order(code); });
    if (last - first > 1) {
      std::stable_sort(first, last, [&](int32_t a, int32_t b) { return order(a) < order(b); });
    }
    first = last == codes.end() ? last : last + 1;
  }
  codes.resize(utf8proc_normalize_utf32(codes.data(), std::ssize(codes), options));
  std::string result;
  for (const char32_t code : codes) utf8::append(result, code);
  return result;
}

Normalizer::Step normal_form(std::string_view name) {
  const auto options = static_cast<utf8proc_option_t>(
      UTF8PROC_STABLE | (name.ends_with('C') ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) |
      (name.starts_with("NFK") ? UTF8PROC_COMPAT : 0));
  // ASCII is normal, and combines only with what follows it.
  return [options](Rewriter& rewriter) {
    while (!rewriter.done()) {
      const std::string_view text = rewriter.rest();
      size_t ascii = 0;
      while (ascii < text.size() && !(text[ascii] & 0x80)) ++ascii;
      size_t end = ascii;
      while (end < text.size() && (text[end] & 0x80)) {
        const utf8::Character character = utf8::decode(text, end);
        if (!character.valid) break;
        end += character.length;
      }
      if (end == ascii) {
        rewriter.keep(std::min(ascii + 1, text.size()));
        continue;
      }
      const size_t begin = ascii > 0 ? ascii - 1 : 0;
      const std::string normal = to_normal_form(text.substr(begin, end - begin), options);
      size_t same = 0;
      while (same < normal.size() && begin + same < end && normal[same] == text[begin + same]) {
        ++same;
      }
      rewriter.keep(begin + same);
      rewriter.replace(end - begin - same, std::string_view(normal).substr(same));
    }
  };
}

Normalizer::Step replace_matches(const JsonNode& step) {
  return [pattern = Pattern(pattern_expression(step["pattern"])),
          content = step["content"].text()](Rewriter& rewriter) {
    Pattern::Searcher searcher(pattern);
    size_t position = 0;
    for (const Range match : searcher.find_all(rewriter.rest())) {
      rewriter.keep(match.begin - position);
      rewriter.replace(match.end - match.begin, content);
      position = match.end;
    }
  };
}

Normalizer::Step strip_white_space(const JsonNode& step) {
  return [left = step["strip_left"].flag_or(true),
          right = step["strip_right"].flag_or(true)](Rewriter& rewriter) {
    if (left) rewriter.replace(skip_white_space(rewriter.rest(), 0), "");
    if (!right) return;
    rewriter.keep(trimmed_length(rewriter.rest()));
    rewriter.replace(rewriter.rest().size(), "");
  };
}

void rewrite_as_byte_letters(Rewriter& rewriter) {
  while (!rewriter.done()) {
    std::string letter;
    append_byte_letters(letter, rewriter.rest().substr(0, 1));
    rewriter.replace(1, letter);
  }
}

}  // namespace

Normalizer::Normalizer(std::span<const JsonNode> steps) {
  for (const JsonNode& step : steps) add(step);
}

void Normalizer::add(const JsonNode& step) {
  const std::string type = step["type"].text();
  if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
    steps_.push_back(normal_form(type));
  } else if (type == "Lowercase") {
    steps_.push_back(for_each_character(lower_case));
  } else if (type == "StripAccents") {
    steps_.push_back(for_each_character(drop_mark));
  } else if (type == "Nmt") {
    steps_.push_back(for_each_character(clean_for_translation));
  } else if (type == "Replace") {
    steps_.push_back(replace_matches(step));
  } else if (type == "Strip") {
    steps_.push_back(strip_white_space(step));
  } else if (type == "ByteLevel") {
    steps_.emplace_back(rewrite_as_byte_letters);
  } else if (type == "BertNormalizer") {
    add_bert(step);
  } else if (type == "Prepend") {
    steps_.emplace_back([prefix = step["prepend"].text()](Rewriter& rewriter) {
      if (!rewriter.done()) rewriter.replace(0, prefix);
    });
  } else if (type == "Precompiled") {
    const std::string bytes = decode_base64(step["precompiled_charsmap"].text_or(""));
    if (bytes.empty()) return;
    const auto apply = step["longest_match"].flag_or(false) ? &CharacterMap::apply_longest
                                                            : &CharacterMap::apply_by_grapheme;
    steps_.emplace_back(std::bind_front(apply, CharacterMap(bytes)));
  } else {
    fail(ErrorKind::Unsupported, "{}: the normalizer '{}' is not supported", step.place(), type);
  }
}

void Normalizer::add_bert(const JsonNode& step) {
  const bool lowercase = step["lowercase"].flag_or(true);
  if (step["clean_text"].flag_or(true)) steps_.push_back(for_each_character(clean_for_bert));
  if (step["handle_chinese_chars"].flag_or(true)) {
    steps_.push_back(for_each_character(set_ideograph_apart));
  }
  if (step["strip_accents"].flag_or(lowercase)) {
    steps_.push_back(normal_form("NFD"));
    steps_.push_back(for_each_character(drop_accent));
  }
  if (lowercase) steps_.push_back(for_each_character(lower_case));
}

MarkedText Normalizer::apply(MarkedText text) const {
  for (const Step& step : steps_) {
    Rewriter rewriter(std::move(text));
    step(rewriter);
    text = rewriter.finish();
  }
  return text;
}

}  // namespace myna::tokenizing
