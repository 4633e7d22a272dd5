#include "text/reply/pattern.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "base/error.h"

namespace myna::reply {
namespace {

using Outcome = Match::Outcome;

/// Bounds the text that is held back, and so read again, while a match is undecided.
constexpr size_t longest_piece = 1024;

constexpr auto slot_names = std::to_array<std::pair<std::string_view, Piece::Kind>>({
    {"$name", Piece::Kind::Name},
    {"$id", Piece::Kind::Id},
    {"$number", Piece::Kind::Number},
    {"$type", Piece::Kind::Type},
    {"$key", Piece::Kind::Key},
    {"$arguments", Piece::Kind::Arguments},
    {"$value", Piece::Kind::Value},
    {"$string", Piece::Kind::String},
    {"$text", Piece::Kind::Text},
});

struct PieceMatch {
  Outcome outcome;
  size_t length = 0;
};

PieceMatch match_run(std::string_view text, bool (*belongs)(char), size_t least) {
  text = text.substr(0, longest_piece);
  const size_t length = std::find_if_not(text.begin(), text.end(), belongs) - text.begin();
  if (length == longest_piece) return {Outcome::No};
  if (length == text.size()) return {Outcome::Maybe};
  return {length >= least ? Outcome::Yes : Outcome::No, length};
}

/// The longest name that ends a word.
PieceMatch match_name(std::string_view text, std::span<const Tool> tools, const Tool*& found) {
  size_t length = 0;
  for (const Tool& tool : tools) {
    if (tool.name.starts_with(text)) return {Outcome::Maybe};
    const size_t size = tool.name.size();
    if (size > length && text.starts_with(tool.name) && !is_word_byte(text[size])) {
      found = &tool;
      length = size;
    }
  }
  return {length > 0 ? Outcome::Yes : Outcome::No, length};
}

/// Some text on one line, up to the literal that follows.
PieceMatch match_key(std::string_view text, std::string_view follower) {
  for (size_t length = 0; length < longest_piece; ++length) {
    const Outcome end = match_literal(follower, text.substr(length));
    if (end == Outcome::Yes && length == 0) break;
    if (end != Outcome::No) return {end, length};
    if (text[length] == '\n') break;
  }
  return {Outcome::No};
}

}  // namespace

bool is_word_byte(char byte) {
  return std::isalnum(static_cast<unsigned char>(byte)) || byte == '_' || byte == '-';
}

std::string_view trim_start(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(space_bytes), text.size()));
}

std::string_view trim_end(std::string_view text) {
  return text.substr(0, text.find_last_not_of(space_bytes) + 1);
}

Pattern parse_pattern(std::string_view source, std::string_view origin) {
  Pattern pattern;
  while (!source.empty()) {
    if (source[0] == '$' && !source.starts_with("$$") && !source.starts_with("$~")) {
      const auto* slot = std::find_if(slot_names.begin(), slot_names.end(), [&](const auto& entry) {
        return source.starts_with(entry.first);
      });
      require(slot != slot_names.end(), "{}: unknown slot at '{:.20}'", origin, source);
      pattern.push_back({slot->second});
      source.remove_prefix(slot->first.size());
      continue;
    }
    const bool is_gap = source[0] == '~';
    if (source[0] == '$') source.remove_prefix(1);
    const auto kind = is_gap || is_space(source[0]) ? Piece::Kind::Space : Piece::Kind::Literal;
    if (pattern.empty() || pattern.back().kind != kind) pattern.push_back({kind});
    if (!is_gap) pattern.back().text += source[0];
    source.remove_prefix(1);
  }
  return pattern;
}

Pattern operator+(Pattern first, const Pattern& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::string spell(const Pattern& pattern) {
  std::string text;
  for (const Piece& piece : pattern) text += piece.text;
  return text;
}

std::string_view first_literal(const Pattern& pattern) {
  for (const Piece& piece : pattern) {
    if (piece.kind == Piece::Kind::Literal) return piece.text;
  }
  return {};
}

Outcome match_literal(std::string_view literal, std::string_view text) {
  if (text.starts_with(literal)) return Outcome::Yes;
  return literal.starts_with(text) ? Outcome::Maybe : Outcome::No;
}

Match match(const Pattern& pattern, std::string_view text, std::span<const Tool> tools) {
  size_t count = pattern.size();
  while (count > 0 && pattern[count - 1].kind == Piece::Kind::Space) --count;
  Match result;
  for (size_t i = 0, position = 0; i < count; ++i) {
    const Piece& piece = pattern[i];
    const std::string_view rest = text.substr(position);
    PieceMatch step{};
    if (piece.kind == Piece::Kind::Literal) {
      step = {match_literal(piece.text, rest), piece.text.size()};
    } else if (piece.kind == Piece::Kind::Space) {
      step = match_run(rest, is_space, 0);
    } else if (piece.kind == Piece::Kind::Name) {
      step = match_name(rest, tools, result.tool);
    } else if (piece.kind == Piece::Kind::Key) {
      step = match_key(rest, pattern.at(i + 1).text);
      result.key = trim(rest.substr(0, step.length));
    } else {
      step = match_run(rest, is_word_byte, 1);
    }
    result.outcome = step.outcome;
    if (step.outcome != Outcome::Yes) break;
    position += step.length;
    if (piece.kind != Piece::Kind::Space) result.length = position;
    if (piece.kind == Piece::Kind::Literal) ++result.literals;
  }
  return result;
}

}  // namespace myna::reply
