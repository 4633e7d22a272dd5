// The grammar of one tool's arguments. What a format writes as JSON goes to the schema compiler;
// the rest of the schema is followed here, and its other keywords are reported.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "text/reply/format.h"
#include "text/reply/gbnf.h"

namespace myna::reply {

/// Each member that gives an expression gives an empty one where nothing can match.
class ArgumentRules {
 public:
  /// Adds to `unenforced` each keyword that arguments may break.
  ArgumentRules(Gbnf& gbnf, const CallSyntax& syntax, const Tool& tool,
                std::set<std::string>& unenforced);

  std::string arguments();

 private:
  /// One of a schema's alternatives, with references followed.
  struct Branch {
    const Json* schema;
    Types types;
  };
  struct Member {
    std::string rule;
    bool is_required;
  };
  /// Takes a key, or none for any key, and the schema of its value.
  using MemberWriter = std::function<std::string(std::optional<std::string_view>, const Json&)>;

  std::vector<Branch> branches(const Json& schema);
  void report(const Json& schema, std::initializer_list<std::string_view> keywords);

  std::string members(const Json& schema, const std::string& separator, const MemberWriter& write);
  std::string in_any_order(const std::vector<Member>& members, const std::string& separator);
  std::string required_in_order(const std::vector<Member>& members, const std::string& separator);

  // For formats with a form for each argument.
  std::string argument(const ArgumentForm& form, const std::string& key, const Json& schema);
  std::string literal(const Json& schema);
  std::string bare_value(const Branch& branch, const ArgumentForm& form);
  std::string bare_string(const Json& schema, std::string_view closer, std::string_view after);

  // For formats with a quote of their own.
  std::string quoted_value(const Json& schema);
  std::string quoted_branch(const Branch& branch);
  std::string quoted_array(const Json& schema);
  std::string quoted_constant(const Json& value);
  std::string quoted_key(std::optional<std::string_view> key);

  Gbnf& gbnf_;
  const CallSyntax& syntax_;
  const Tool& tool_;
  std::set<std::string>& unenforced_;
  SchemaIndex index_;
  std::map<const Json*, std::string> quoted_values_;
  std::vector<const Json*> undefined_;  ///< Those of `quoted_values_` that have no rule yet.
};

}  // namespace myna::reply
