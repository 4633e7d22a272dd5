#include "text/reply/format.h"

#include <algorithm>

#include "base/embedded.h"
#include "base/error.h"
#include "base/file.h"
#include "text/tokenizer/json_node.h"

namespace myna {
EmbeddedFiles built_in_reply_formats();
}  // namespace myna

namespace myna::reply {
namespace {

using tokenizing::JsonNode;

constexpr int format_version = 1;
constexpr size_t max_format_bytes = size_t{1} << 20;

void allow_keys(const JsonNode& object, std::initializer_list<std::string_view> keys) {
  if (!object) return;
  require(object.is_object(), "{} must be an object", object.place());
  for (const auto& [key, value] : object.members()) {
    require(std::find(keys.begin(), keys.end(), key) != keys.end(), "{} is not a known key",
            value.place());
  }
}

size_t count_slots(const Pattern& pattern, Piece::Kind least, Piece::Kind most) {
  return std::count_if(pattern.begin(), pattern.end(), [&](const Piece& piece) {
    return piece.kind >= least && piece.kind <= most;
  });
}

Pattern read_marker(const JsonNode& node) {
  Pattern pattern = parse_pattern(node.text_or(""), node.place());
  require(count_slots(pattern, Piece::Kind::Name, Piece::Kind::Text) == 0, "{} cannot have a slot",
          node.place());
  return pattern;
}

ArgumentForm read_argument_form(const JsonNode& node) {
  using Kind = Piece::Kind;
  const Pattern pattern = parse_pattern(node.text(), node.place());
  const auto find = [&](Kind least) {
    return std::find_if(pattern.begin(), pattern.end(),
                        [&](const Piece& piece) { return piece.kind >= least; });
  };
  const auto key = find(Kind::Key), slot = find(Kind::Arguments);
  require(count_slots(pattern, Kind::Key, Kind::Text) == 2 && slot != pattern.end() &&
              slot->kind != Kind::Arguments && slot - key > 1 && key[1].kind == Kind::Literal &&
              count_slots(pattern, Kind::Name, Kind::Name) == 0,
          "{} must have $key, then a marker, and later $value, $string or $text", node.place());
  ArgumentForm form{
      .head = {pattern.begin(), slot}, .slot = slot->kind, .tail = {slot + 1, pattern.end()}};
  if (form.head.back().kind == Kind::Space) {
    form.before = form.head.back().text;
    form.head.pop_back();
  }
  if (!form.tail.empty() && form.tail.front().kind == Kind::Space) {
    form.after = form.tail.front().text;
    form.tail.erase(form.tail.begin());
  }
  require(form.slot == Kind::Value || (!form.tail.empty() && form.tail[0].kind == Kind::Literal),
          "{} must have a marker that ends its text", node.place());
  return form;
}

CallForm read_call_form(const JsonNode& node, const CallSyntax& syntax) {
  using Kind = Piece::Kind;
  const Pattern pattern = parse_pattern(node.text(), node.place());
  const auto slot = std::find_if(pattern.begin(), pattern.end(),
                                 [](const Piece& piece) { return piece.kind == Kind::Arguments; });
  CallForm form{.head = {pattern.begin(), slot}};
  require(slot != pattern.end() && count_slots(pattern, Kind::Type, Kind::Text) == 1 &&
              count_slots(form.head, Kind::Name, Kind::Name) > 0,
          "{} must have $name, and later $arguments", node.place());
  form.tail = {slot + 1, pattern.end()};
  form.first_head = syntax.open + form.head;
  form.later_head = syntax.separator + form.head;
  const auto start = std::find_if(form.first_head.begin(), form.first_head.end(),
                                  [](const Piece& piece) { return piece.kind != Kind::Space; });
  require(start->kind == Kind::Literal, "{}: calls must start with a marker", node.place());
  require(syntax.arguments.empty() || !first_literal(form.tail).empty(),
          "{} must have a marker that ends its arguments", node.place());
  return form;
}

CallSyntax read_call_syntax(const JsonNode& node) {
  allow_keys(node, {"open", "call", "separator", "close", "parallel", "argument",
                    "argument_separator", "quote", "sorted_keys", "python_literals"});
  CallSyntax syntax{.open = read_marker(node["open"]),
                    .separator = read_marker(node["separator"]),
                    .close = read_marker(node["close"]),
                    .is_parallel = node["parallel"].flag_or(true),
                    .argument_separator = read_marker(node["argument_separator"]),
                    .quote = node["quote"].text_or(""),
                    .sorts_keys = node["sorted_keys"].flag_or(false),
                    .has_python_literals = node["python_literals"].flag_or(false)};
  for (const JsonNode& form : node["argument"].items()) {
    syntax.arguments.push_back(read_argument_form(form));
  }
  const auto takes_any_type = [](const ArgumentForm& form) {
    return form.slot != Piece::Kind::String;
  };
  require(syntax.arguments.empty() ||
              std::any_of(syntax.arguments.begin(), syntax.arguments.end(), takes_any_type),
          "{} needs a form with $value or $text", node["argument"].place());
  for (const JsonNode& form : node["call"].items()) {
    syntax.forms.push_back(read_call_form(form, syntax));
  }
  require(!syntax.forms.empty(), "{} is missing", node["call"].place());
  return syntax;
}

}  // namespace

std::vector<std::string_view> literals_of(const Format& format) {
  std::vector<std::string_view> literals;
  const auto add = [&](const auto&... patterns) {
    for (const Pattern* pattern : {&patterns...}) {
      for (const Piece& piece : *pattern) {
        if (piece.kind == Piece::Kind::Literal) literals.push_back(piece.text);
      }
    }
  };
  add(format.reasoning_open, format.reasoning_close);
  for (const Pattern& pattern : format.ignored) add(pattern);
  for (const CallSyntax& syntax : format.calls) {
    add(syntax.open, syntax.separator, syntax.close, syntax.argument_separator);
    for (const CallForm& form : syntax.forms) add(form.head, form.tail);
    for (const ArgumentForm& form : syntax.arguments) add(form.head, form.tail);
    if (!syntax.quote.empty()) literals.push_back(syntax.quote);
  }
  return literals;
}

Format parse_format(std::string_view text, const std::filesystem::path& path) {
  const JsonNode file = JsonNode::parse(text, path.string());
  require(file["version"].integer() == format_version, "{} is not of version {}", path.string(),
          format_version);
  allow_keys(file, {"version", "about", "template_has", "reasoning", "text", "ignore", "calls"});
  allow_keys(file["reasoning"], {"open", "close", "then"});
  allow_keys(file["text"], {"open", "close", "before_calls"});
  Format format{.name = path.stem(),
                .reasoning_open = read_marker(file["reasoning"]["open"]),
                .reasoning_close = read_marker(file["reasoning"]["close"]),
                .after_reasoning = read_marker(file["reasoning"]["then"]),
                .text_open = read_marker(file["text"]["open"]),
                .text_close = read_marker(file["text"]["close"]),
                .text_precedes_calls = file["text"]["before_calls"].flag_or(false)};
  require(!file["reasoning"] || (!first_literal(format.reasoning_open).empty() &&
                                 !first_literal(format.reasoning_close).empty()),
          "{} needs both open and close", file["reasoning"].place());
  for (const JsonNode& sign : file["template_has"].items()) {
    format.template_has.push_back(sign.text());
  }
  format.ignored = {format.after_reasoning, format.text_open, format.text_close};
  for (const JsonNode& marker : file["ignore"].items()) {
    format.ignored.push_back(read_marker(marker));
  }
  std::erase_if(format.ignored,
                [](const Pattern& marker) { return first_literal(marker).empty(); });
  for (const JsonNode& syntax : file["calls"].items()) {
    format.calls.push_back(read_call_syntax(syntax));
  }
  return format;
}

std::vector<Format> read_formats(const std::filesystem::path& folder) {
  std::error_code absent;
  std::vector<std::filesystem::path> paths;
  for (const std::filesystem::path& path : std::filesystem::directory_iterator(folder, absent)) {
    const bool is_hidden = path.filename().string().starts_with('.');
    if (path.extension() == ".json" && !is_hidden) paths.push_back(path);
  }
  std::sort(paths.begin(), paths.end());
  std::vector<Format> formats;
  formats.reserve(paths.size());
  for (const std::filesystem::path& path : paths) {
    formats.push_back(parse_format(read_file(path, max_format_bytes), path));
  }
  return formats;
}

const std::vector<Format>& built_in_formats() {
  static const std::vector<Format> formats = [] {
    std::vector<Format> parsed;
    for (const EmbeddedFile& file : built_in_reply_formats()) {
      parsed.push_back(parse_format(file.content, file.name));
    }
    return parsed;
  }();
  return formats;
}

const Format& fallback_format() {
  const std::vector<Format>& formats = built_in_formats();
  return *std::find_if(formats.begin(), formats.end(),
                       [](const Format& format) { return format.name == "default"; });
}

}  // namespace myna::reply
