// A Jinja template, set up as transformers sets up chat templates.
#pragma once

#include <ctime>
#include <memory>
#include <string>
#include <string_view>

#include "text/jinja/limits.h"
#include "text/jinja/value.h"

namespace myna::jinja {

struct Syntax;

/// Does not change once parsed, so threads can share it. Errors read "`origin`, line N: cause".
class Template {
 public:
  Template(std::string_view source, std::string origin, const Limits& limits = {});

  /// Any list or dict of the variables that the template changes is left empty.
  MarkedText render(const Container& variables, std::time_t now, const Limits& limits = {}) const;

 private:
  std::string origin_;
  std::shared_ptr<const Syntax> syntax_;
};

}  // namespace myna::jinja
