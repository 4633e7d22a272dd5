#include "text/tokenizer/pre_tokenizer.h"

#include "base/error.h"
#include "text/tokenizer/characters.h"
#include "text/utf8.h"

namespace myna::tokenizing {
namespace {

using Behavior = PreTokenizer::Behavior;

constexpr const char* byte_level_words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
constexpr const char* punctuation_class = R"([\p{P}!-/:-@\[-`{-~])";

Behavior read_behavior(const JsonNode& behavior) {
  const std::string name = behavior.text_or("Isolated");
  if (name == "Isolated") return Behavior::Isolated;
  if (name == "Removed") return Behavior::Removed;
  if (name == "MergedWithPrevious") return Behavior::MergedWithPrevious;
  if (name == "MergedWithNext") return Behavior::MergedWithNext;
  if (name == "Contiguous") return Behavior::Contiguous;
  fail("{}: '{}' is no way to split", behavior.place(), name);
}

/// Cuts one word, given its matches and the gaps between them in turn.
class WordCutter {
 public:
  WordCutter(Behavior behavior, std::vector<Range>& words) : behavior_(behavior), words_(words) {}

  void add(Range part, bool is_match) {
    if (is_match && behavior_ == Behavior::Removed) return;
    if (has_word_ && joins_last(is_match)) {
      words_.back().end = part.end;
    } else {
      has_word_ = part.begin < part.end;
      if (has_word_) words_.push_back(part);
    }
    after_match_ = is_match;
  }

 private:
  bool joins_last(bool is_match) const {
    switch (behavior_) {
      case Behavior::MergedWithPrevious: return is_match && !after_match_;
      case Behavior::MergedWithNext: return !is_match && after_match_;
      case Behavior::Contiguous: return is_match == after_match_;
      default: return false;
    }
  }

  Behavior behavior_;
  std::vector<Range>& words_;
  bool has_word_ = false;
  bool after_match_ = false;
};

void split_words(Words& words, const Pattern& pattern, Behavior behavior, bool invert) {
  Pattern::Searcher searcher(pattern);
  std::vector<Range> result;
  for (const Range word : words.ranges) {
    WordCutter cutter(behavior, result);
    size_t position = word.begin;
    const auto add_gap = [&](size_t end) {
      if (position == end) return;
      // No pattern matches invalid bytes, so an inverted one would drop them.
      const Range gap = {position, end};
      cutter.add(gap, invert && utf8::valid_length(words[gap]) == end - position);
    };
    for (const Range match : searcher.find_all(words[word])) {
      add_gap(word.begin + match.begin);
      position = word.begin + match.end;
      cutter.add({word.begin + match.begin, position}, !invert);
    }
    add_gap(word.end);
  }
  words.ranges = std::move(result);
}

/// `write(text, word, starts_input)` appends the new form of each word.
template <class Write>
void rewrite_words(Words& words, Write write) {
  words.starts_input = words.starts_input && !words.ranges.empty() && words.ranges[0].begin == 0;
  std::string text;
  for (Range& range : words.ranges) {
    const size_t begin = text.size();
    write(text, words[range], words.starts_input && begin == 0);
    range = {begin, text.size()};
  }
  words.text = std::move(text);
}

}  // namespace

std::string prepend_scheme(const JsonNode& metaspace) {
  if (!metaspace["add_prefix_space"].flag_or(true)) return "never";
  return metaspace["prepend_scheme"].text_or("always");
}

PreTokenizer::PreTokenizer(std::span<const JsonNode> steps) {
  for (const JsonNode& step : steps) add(step);
}

void PreTokenizer::add(const JsonNode& step) {
  const std::string type = step["type"].text();
  ends_with_byte_letters_ = type == "ByteLevel";
  if (type == "ByteLevel") {
    add_byte_level(step);
  } else if (type == "Metaspace") {
    add_metaspace(step);
  } else if (type == "Split") {
    add_split(pattern_expression(step["pattern"]), read_behavior(step["behavior"]),
              step["invert"].flag_or(false));
  } else if (type == "Digits") {
    add_split(step["individual_digits"].flag_or(false) ? R"(\p{N})" : R"(\p{N}+)",
              Behavior::Isolated);
  } else if (type == "Punctuation") {
    const Behavior behavior = read_behavior(step["behavior"]);
    const bool runs = behavior == Behavior::Contiguous;
    add_split(std::string(punctuation_class) + (runs ? "+" : ""),
              runs ? Behavior::Isolated : behavior);
  } else if (type == "Whitespace") {
    add_split(R"([\w\u200C\u200D]+|[^\w\u200C\u200D\s]+)", Behavior::Removed, true);
  } else if (type == "WhitespaceSplit" || type == "BertPreTokenizer") {
    add_split(R"(\s+)", Behavior::Removed);
    if (type == "BertPreTokenizer") add_split(punctuation_class, Behavior::Isolated);
  } else if (type == "CharDelimiterSplit") {
    add_split(escape_pattern(step["delimiter"].text()), Behavior::Removed);
  } else if (type == "FixedLength") {
    add_split(fmt::format("(?s).{{1,{}}}", step["length"].integer_or(5)), Behavior::Isolated);
  } else {
    fail(ErrorKind::Unsupported, "{}: the pre-tokenizer '{}' is not supported", step.place(), type);
  }
}

void PreTokenizer::add_split(const std::string& expression, Behavior behavior, bool invert) {
  steps_.emplace_back([pattern = Pattern(expression), behavior, invert](Words& words) {
    split_words(words, pattern, behavior, invert);
  });
  // Keeping only the matches is how some files isolate them, with a pattern that leaves no gaps.
  if (behavior == Behavior::Isolated || (behavior == Behavior::Removed && invert)) {
    std::string& spelling = isolating_patterns_.emplace_back(expression);
    replace_all(spelling, "\r", "\\r");
    replace_all(spelling, "\n", "\\n");
  }
}

void PreTokenizer::add_byte_level(const JsonNode& step) {
  if (step["add_prefix_space"].flag_or(true)) {
    steps_.emplace_back([](Words& words) {
      rewrite_words(words, [](std::string& text, std::string_view word, bool) {
        text.append(word.starts_with(' ') ? "" : " ").append(word);
      });
    });
  }
  if (step["use_regex"].flag_or(true)) add_split(byte_level_words, Behavior::Isolated);
  steps_.emplace_back([](Words& words) {
    rewrite_words(words, [](std::string& text, std::string_view word, bool) {
      append_byte_letters(text, word);
    });
  });
}

void PreTokenizer::add_metaspace(const JsonNode& step) {
  const std::string marker = step["replacement"].text(), scheme = prepend_scheme(step);
  require(!marker.empty(), "{} is empty", step["replacement"].place());
  steps_.emplace_back([marker, always = scheme == "always", first = scheme == "first"](Words& all) {
    rewrite_words(all, [&](std::string& text, std::string_view word, bool starts_input) {
      const bool has_marker = word.starts_with(' ') || word.starts_with(marker);
      if (!has_marker && (always || (first && starts_input))) text += marker;
      for (const char byte : word) byte == ' ' ? text += marker : text += byte;
    });
  });
  if (step["split"].flag_or(true)) add_split(escape_pattern(marker), Behavior::MergedWithNext);
}

Words PreTokenizer::apply(std::string_view text, bool starts_input) const {
  Words words = {std::string(text), {}, starts_input};
  if (!text.empty()) words.ranges.push_back({0, text.size()});
  for (const auto& step : steps_) step(words);
  return words;
}

std::optional<std::vector<std::string>> PreTokenizer::byte_level_patterns() const {
  if (!ends_with_byte_letters_ || steps_.size() != isolating_patterns_.size() + 1) return {};
  return isolating_patterns_;
}

}  // namespace myna::tokenizing
