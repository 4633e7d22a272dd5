#include "text/jinja/printing.h"

#include <cmath>
#include <numeric>

#include "text/jinja/operators.h"

namespace myna::jinja {
namespace {

/// Copies the text, with each character for which `escape` gives something replaced by that.
template <class Escape>
void print_escaped(TextBuilder& out, const MarkedText& text, const Escape& escape) {
  size_t copied = 0;
  for (size_t at = 0; at < text.text.size();) {
    const Character character = character_at(text.text, at);
    at = character.end;
    const std::string escaped = escape(character.code);
    if (escaped.empty()) continue;
    out.copy(text, copied, character.begin);
    out.substitute(text, character, escaped);
    copied = at;
  }
  out.copy(text, copied);
}

std::string common_escape(char32_t code, char quote) {
  if (code == '\\' || code == static_cast<char32_t>(quote)) return {'\\', static_cast<char>(code)};
  return code == '\n' ? "\\n" : code == '\r' ? "\\r" : code == '\t' ? "\\t" : "";
}

void print_python_string(TextBuilder& out, const MarkedText& text) {
  const auto holds = [&](char byte) { return text.text.find(byte) != std::string::npos; };
  const std::string_view quote = holds('\'') && !holds('"') ? "\"" : "'";
  out.append(quote);
  print_escaped(out, text, [&](uint32_t code) {
    std::string escape = common_escape(code, quote[0]);
    if (!escape.empty() || is_printable(code)) return escape;
    if (code < 0x100) return fmt::format("\\x{:02x}", code);
    return code < 0x10000 ? fmt::format("\\u{:04x}", code) : fmt::format("\\U{:08x}", code);
  });
  out.append(quote);
}

void print_json_string(TextBuilder& out, const MarkedText& text, bool ensure_ascii) {
  out.append("\"");
  print_escaped(out, text, [&](uint32_t code) -> std::string {
    std::string escape = common_escape(code, '"');
    if (!escape.empty() || (code >= ' ' && (code < 0x7F || !ensure_ascii))) return escape;
    if (code == '\b' || code == '\f') return code == '\b' ? "\\b" : "\\f";
    if (code < 0x10000) return fmt::format("\\u{:04x}", code);
    return fmt::format("\\u{:04x}\\u{:04x}", 0xD7C0 + (code >> 10), 0xDC00 + (code & 0x3FF));
  });
  out.append("\"");
}

std::string float_repr(const Value& value) {
  if (value.payload() != nullptr) return value.as<String>().content.text;
  if (std::isnan(value.number())) return "nan";
  // fmt gives the shortest digits, and turns to exponents at the same sizes as Python.
  const std::string text = fmt::format("{}", value.number());
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

void print_items(TextBuilder& out, const Value& value, std::string_view open,
                 std::string_view close) {
  const auto& container = value.as<Container>();
  out.append(open);
  for (size_t i = 0; i < container.items.size(); ++i) {
    if (i > 0) out.append(", ");
    if (!container.keys.empty()) {
      print_repr(out, container.keys[i]);
      out.append(": ");
    }
    print_repr(out, container.items[i]);
  }
  out.append(close);
}

void print_json_scalar(TextBuilder& out, const Value& value, const JsonStyle& style) {
  if (value.is(Kind::String)) return print_json_string(out, value.text(), style.ensure_ascii);
  if (value.is(Kind::None)) return out.append("null");
  if (value.is(Kind::Boolean)) return out.append(value.is_true() ? "true" : "false");
  if (!value.is_number()) value.fail_expecting("a value that JSON can hold");
  if (std::isnan(value.number())) return out.append("NaN");
  if (std::isinf(value.number())) return out.append(value.number() > 0 ? "Infinity" : "-Infinity");
  print_repr(out, value);
}

void print_json_level(TextBuilder& out, const Value& value, const JsonStyle& style, size_t level) {
  out.budget().step();
  const bool is_object = value.is(Kind::Dict);
  if (!is_object && !value.is_list()) return print_json_scalar(out, value, style);
  const auto start_line = [&](size_t depth) {
    if (!style.indent) return;
    out.append("\n");
    out.repeat(*style.indent, depth);
  };
  const auto& container = value.as<Container>();
  std::vector<size_t> order(container.items.size());
  std::iota(order.begin(), order.end(), 0);
  if (is_object && style.sort_keys) order = sorted_order(out.budget(), container.keys);
  out.append(is_object ? "{" : "[");
  for (const size_t position : order) {
    if (position != order.front()) out.copy(style.item_separator);
    start_line(level + 1);
    if (is_object) {
      const Value& key = container.keys[position];
      const std::string_view quote = key.is(Kind::String) ? "" : "\"";
      out.append(quote);
      print_json_scalar(out, key, style);
      out.append(quote);
      out.copy(style.key_separator);
    }
    print_json_level(out, container.items[position], style, level + 1);
  }
  if (!order.empty()) start_line(level);
  out.append(is_object ? "}" : "]");
}

}  // namespace

void print(TextBuilder& out, const Value& value) {
  if (value.is(Kind::String)) return out.copy(value.text());
  if (value.is_defined()) print_repr(out, value);
}

Value to_string(Budget& budget, const Value& value) {
  if (value.is(Kind::String)) return value;
  TextBuilder out(budget);
  print(out, value);
  return out.finish();
}

void print_repr(TextBuilder& out, const Value& value) {
  out.budget().step();
  switch (value.kind()) {
    case Kind::Undefined: return out.append("Undefined");
    case Kind::None: return out.append("None");
    case Kind::Boolean: return out.append(value.is_true() ? "True" : "False");
    case Kind::Integer: return out.append(std::to_string(value.integer()));
    case Kind::Float: return out.append(float_repr(value));
    case Kind::String: return print_python_string(out, value.text());
    case Kind::List:
    case Kind::Generator: return print_items(out, value, "[", "]");
    case Kind::Tuple: return print_items(out, value, "(", value.list().size() == 1 ? ",)" : ")");
    case Kind::Dict: return print_items(out, value, "{", "}");
    case Kind::Namespace: return print_items(out, value, "<Namespace {", "}>");
    default: return out.append(fmt::format("<{}>", value.type_name()));
  }
}

Value to_markup(Budget& budget, const Value& value) {
  if (value.is_markup()) return value;
  TextBuilder out(budget);
  print_escaped(out, to_string(budget, value).text(), [](char32_t code) {
    switch (code) {
      case '&': return "&amp;";
      case '<': return "&lt;";
      case '>': return "&gt;";
      case '"': return "&#34;";
      case '\'': return "&#39;";
      default: return "";
    }
  });
  return out.finish().with_markup(true);
}

void print_json(TextBuilder& out, const Value& value, const JsonStyle& style) {
  print_json_level(out, value, style, 0);
}

}  // namespace myna::jinja
