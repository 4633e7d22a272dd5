#include "text/jinja/template.h"

#include "text/jinja/interpreter.h"
#include "text/jinja/parser.h"

namespace myna::jinja {

Template::Template(std::string_view source, std::string origin, const Limits& limits)
    : origin_(std::move(origin)) {
  require(source.size() <= limits.source_bytes, "{} has {} bytes, over the limit of {}", origin_,
          source.size(), limits.source_bytes);
  auto syntax = std::make_shared<Syntax>();
  try {
    Parser(split_into_lexemes(source), *syntax, limits.nesting).parse_template();
  } catch (const Error& error) {
    fail("{}, {}", origin_, error.what());
  }
  syntax_ = std::move(syntax);
}

MarkedText Template::render(const Container& variables, std::time_t now,
                            const Limits& limits) const {
  Interpreter interpreter(limits, variables, now);
  const auto located = [&](const Error& error) {
    return fmt::format("{}, line {}: {}", origin_, interpreter.line(), error.what());
  };
  try {
    return interpreter.run(syntax_->root);
  } catch (const LimitError& error) {
    throw LimitError(located(error));
  } catch (const Error& error) {
    fail("{}", located(error));
  }
}

}  // namespace myna::jinja
