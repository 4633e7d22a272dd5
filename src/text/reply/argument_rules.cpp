#include "text/reply/argument_rules.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/error.h"

namespace myna::reply {
namespace {

/// Any order takes a rule for each subset.
constexpr size_t most_members_in_any_order = 6;
constexpr size_t most_counted_members = 32;
constexpr std::string_view any_key = "[A-Za-z_] [A-Za-z0-9_]{0,63}";

const Json& schema_under(const Json& schema, std::string_view keyword) {
  static const Json anything = Json::object();
  const Json* found = member_of(schema, keyword);
  return found && (found->is_object() || *found == false) ? *found : anything;
}

/// The values that a schema lists, if it does.
std::optional<std::vector<const Json*>> listed_values(const Json& schema) {
  if (const Json* constant = member_of(schema, "const")) return std::vector{constant};
  const Json* list = member_of(schema, "enum");
  if (!list) return {};
  std::vector<const Json*> values;
  for (const Json& value : *list) values.push_back(&value);
  return values;
}

bool limits_strings(const Json& schema) {
  return member_of(schema, "pattern") || member_of(schema, "format") ||
         member_of(schema, "minLength") || member_of(schema, "maxLength");
}

std::string keywords_of(Types admitted, bool in_python) {
  std::vector<std::string> words;
  if (admitted & types::boolean) {
    words.emplace_back(in_python ? R"("True" | "False")" : R"("true" | "false")");
  }
  if (admitted & types::null) words.emplace_back(in_python ? R"("None")" : R"("null")");
  return Gbnf::one_of(words);
}

/// Empty if the middle is.
std::string between(std::string_view before, std::string_view middle, std::string_view after) {
  return middle.empty() ? "" : fmt::format("{} {} {}", before, middle, after);
}

}  // namespace

ArgumentRules::ArgumentRules(Gbnf& gbnf, const CallSyntax& syntax, const Tool& tool,
                             std::set<std::string>& unenforced)
    : gbnf_(gbnf), syntax_(syntax), tool_(tool), unenforced_(unenforced), index_(*tool.schema) {}

std::string ArgumentRules::arguments() {
  std::vector<std::string> alternatives;
  if (syntax_.arguments.empty()) {
    alternatives.push_back(literal(*tool_.schema));
  } else {
    const MemberWriter write = [&](std::optional<std::string_view> key, const Json& schema) {
      std::vector<std::string> forms;
      for (const ArgumentForm& form : syntax_.arguments) {
        forms.push_back(argument(form, key ? Gbnf::text(*key) : std::string(any_key), schema));
      }
      return Gbnf::one_of(forms);
    };
    for (const Branch& branch : branches(*tool_.schema)) {
      alternatives.push_back(
          members(*branch.schema, gbnf_.pattern(syntax_.argument_separator), write));
    }
  }
  // A list of work and not recursion, since references can chain without limit.
  while (!undefined_.empty()) {
    const Json* schema = undefined_.back();
    undefined_.pop_back();
    std::vector<std::string> rules;
    for (const Branch& branch : branches(*schema)) rules.push_back(quoted_branch(branch));
    const std::string body = Gbnf::one_of(rules);
    require(!body.empty(), "no value satisfies a schema of the tool '{}'", tool_.name);
    gbnf_.define(quoted_values_[schema], body);
  }
  const std::string body = Gbnf::one_of(alternatives);
  require(!body.empty(), "no arguments satisfy the schema of the tool '{}'", tool_.name);
  return gbnf_.rule(body);
}

std::vector<ArgumentRules::Branch> ArgumentRules::branches(const Json& schema) {
  std::vector<Branch> found, waiting{{&schema, types::any}};
  std::set<const Json*> seen;
  while (!waiting.empty()) {
    Branch branch = waiting.back();
    waiting.pop_back();
    branch.schema = &index_.resolve(*branch.schema);
    branch.types &= index_.types_of(*branch.schema);
    if (branch.types == 0 || !seen.insert(branch.schema).second) continue;
    const Json* reference = member_of(*branch.schema, "$ref");
    require(!reference, "the schema of the tool '{}' refers to {}, which it does not hold",
            tool_.name, reference ? dump_json(*reference) : "");
    const Json* list = SchemaIndex::alternatives(*branch.schema);
    if (!list || member_of(*branch.schema, "properties")) {
      found.push_back(branch);
      continue;
    }
    for (const Json& alternative : *list) waiting.push_back({&alternative, branch.types});
    report(*branch.schema, {"oneOf"});
  }
  return found;
}

void ArgumentRules::report(const Json& schema, std::initializer_list<std::string_view> keywords) {
  for (const std::string_view keyword : keywords) {
    if (member_of(schema, keyword)) unenforced_.insert(fmt::format("{}: {}", tool_.name, keyword));
  }
}

std::string ArgumentRules::members(const Json& schema, const std::string& separator,
                                   const MemberWriter& write) {
  report(schema, {"allOf", "anyOf", "oneOf", "not", "if", "minProperties", "maxProperties",
                  "patternProperties", "propertyNames", "dependentRequired", "dependentSchemas",
                  "dependencies", "unevaluatedProperties"});
  const Json& properties = schema_under(schema, "properties");
  const Json& others = schema_under(schema, "additionalProperties");
  std::set<std::string_view> required;
  if (const Json* names = member_of(schema, "required")) {
    for (const Json& name : *names) {
      if (name.is_string()) required.insert(name.get_ref<const std::string&>());
    }
  }
  std::vector<std::pair<std::string_view, const Json*>> keys;
  std::set<std::string_view> unlisted = required;
  for (auto item = properties.begin(); properties.is_object() && item != properties.end(); ++item) {
    keys.emplace_back(item.key(), &*item);
    unlisted.erase(item.key());
  }
  for (const std::string_view key : unlisted) keys.emplace_back(key, &others);
  if (syntax_.sorts_keys) std::sort(keys.begin(), keys.end());

  if (keys.empty() &&
      (!member_of(schema, "properties") || member_of(schema, "additionalProperties"))) {
    const std::string any = write({}, others);
    if (!any.empty()) return fmt::format("({0} ({1} {0})*)?", gbnf_.rule(any), separator);
  }
  std::vector<Member> list;
  for (const auto& [key, value] : keys) {
    const std::string body = write(key, *value);
    if (body.empty() && required.contains(key)) return "";
    if (!body.empty()) list.push_back({gbnf_.rule(body), required.contains(key)});
  }
  return list.size() <= most_members_in_any_order ? in_any_order(list, separator)
                                                  : required_in_order(list, separator);
}

std::string ArgumentRules::in_any_order(const std::vector<Member>& members,
                                        const std::string& separator) {
  // By the set of those written so far: what may still follow.
  std::vector<std::string> rules(size_t{1} << members.size());
  for (size_t written = rules.size(); written-- > 0;) {
    std::vector<std::string> next;
    bool may_end = true;
    for (size_t i = 0; i < members.size(); ++i) {
      if (written >> i & 1) continue;
      may_end &= !members[i].is_required;
      next.push_back(
          between(written ? separator : "", members[i].rule, rules[written | size_t{1} << i]));
    }
    if (may_end) next.push_back(Gbnf::text(""));
    rules[written] = gbnf_.rule(Gbnf::one_of(next));
  }
  return rules[0];
}

/// Optional members may stand anywhere. One may come twice, and then the last counts.
std::string ArgumentRules::required_in_order(const std::vector<Member>& members,
                                             const std::string& separator) {
  std::vector<std::string> required, optional;
  for (const Member& member : members) {
    (member.is_required ? required : optional).push_back(member.rule);
  }
  const std::string times =
      optional.size() <= most_counted_members ? fmt::format("{{0,{}}}", optional.size()) : "*";
  const std::string any = optional.empty() ? "" : gbnf_.rule(Gbnf::one_of(optional));
  const auto some = [&](std::string_view before, std::string_view after) {
    return any.empty() ? "" : gbnf_.rule(fmt::format("({} {} {}){}", before, any, after, times));
  };
  const std::string later = some(separator, "");
  if (required.empty()) return fmt::format("({} {})?", any, later);
  std::string sequence = some("", separator);
  for (const std::string& rule : required) {
    sequence += fmt::format(" {} {} {}", &rule == required.data() ? "" : separator, rule, later);
  }
  return sequence;
}

std::string ArgumentRules::argument(const ArgumentForm& form, const std::string& key,
                                    const Json& schema) {
  const auto is_for_strings = [](const ArgumentForm& other) {
    return other.slot == Piece::Kind::String;
  };
  Types admitted = index_.types_of(schema);
  if (is_for_strings(form)) {
    admitted &= types::string;
  } else if (std::any_of(syntax_.arguments.begin(), syntax_.arguments.end(), is_for_strings)) {
    admitted &= ~types::string;
  }
  if (admitted == 0) return "";
  std::vector<std::string> names, values;
  for (Types type = 1; type < types::any; type *= 2) {
    if (admitted & type) names.push_back(Gbnf::text(type_name(type)));
  }
  if (form.slot == Piece::Kind::Value) {
    values.push_back(literal(schema) + " " + Gbnf::text(form.after));
  } else {
    for (const Branch& branch : branches(schema)) {
      values.push_back(bare_value({branch.schema, branch.types & admitted}, form));
    }
  }
  const Slots slots{.key = key, .type = Gbnf::one_of(names)};
  return between(gbnf_.pattern(form.head, slots) + " " + Gbnf::text(form.before),
                 Gbnf::one_of(values), gbnf_.pattern(form.tail, slots));
}

std::string ArgumentRules::literal(const Json& schema) {
  if (!syntax_.quote.empty()) return quoted_value(schema);
  std::vector<std::string> alternatives{gbnf_.json(schema, tool_)};
  if (!syntax_.has_python_literals) return alternatives[0];
  for (const Branch& branch : branches(schema)) {
    const Json& part = *branch.schema;
    if (listed_values(part) || member_of(part, "not") || member_of(part, "allOf")) continue;
    alternatives.push_back(keywords_of(branch.types, true));
    if ((branch.types & types::string) && !limits_strings(part)) {
      alternatives.emplace_back(R"("'" ([^'\\] | "\\" ['"\\nrt])* "'")");
    }
  }
  return Gbnf::one_of(alternatives);
}

std::string ArgumentRules::bare_value(const Branch& branch, const ArgumentForm& form) {
  const Json& schema = *branch.schema;
  const std::string after = Gbnf::text(form.after);
  const std::string_view closer = first_literal(form.tail);
  if (!(branch.types & types::string)) {
    return branch.types == 0 ? "" : between("", literal(schema), after);
  }
  report(schema, {"allOf", "anyOf", "oneOf", "not", "if"});
  const auto values = listed_values(schema);
  if (!values) {
    return Gbnf::one_of({bare_string(schema, closer, form.after),
                         between("", keywords_of(branch.types, false), after)});
  }
  std::vector<std::string> texts;
  for (const Json* value : *values) {
    const std::string text = value->is_string() ? value->get<std::string>() : dump_json(*value);
    if ((type_of(*value) & branch.types) && text.find(closer) == std::string::npos) {
      texts.push_back(Gbnf::text(text));
    }
  }
  return between("", Gbnf::one_of(texts), after);
}

std::string ArgumentRules::bare_string(const Json& schema, std::string_view closer,
                                       std::string_view after) {
  // Free text takes in the white space after it, which a model may then also leave out.
  if (!limits_strings(schema)) return gbnf_.text_without(closer);
  return gbnf_.bare_string(schema, tool_, closer) + " " + Gbnf::text(after);
}

std::string ArgumentRules::quoted_value(const Json& given) {
  const Json& schema = index_.resolve(given);
  if (index_.types_of(schema) == 0) return "";
  const auto [entry, is_new] = quoted_values_.try_emplace(&schema);
  if (is_new) {
    entry->second = gbnf_.new_name();
    undefined_.push_back(&schema);
  }
  return entry->second;
}

std::string ArgumentRules::quoted_branch(const Branch& branch) {
  const Json& schema = *branch.schema;
  if (!(branch.types & (types::string | types::object | types::array))) {
    return gbnf_.json(schema, tool_);
  }
  report(schema, {"allOf", "anyOf", "oneOf", "not", "if"});
  std::vector<std::string> rules;
  if (const auto values = listed_values(schema)) {
    for (const Json* value : *values) {
      if (type_of(*value) & branch.types) rules.push_back(quoted_constant(*value));
    }
    return Gbnf::one_of(rules);
  }
  rules.push_back(keywords_of(branch.types, false));
  if (branch.types & types::number) {
    report(schema, {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"});
    const Json* names = member_of(schema, "type");
    const bool is_whole =
        names && std::find(names->begin(), names->end(), "number") == names->end();
    rules.push_back(fmt::format(R"("-"? ("0" | [1-9] [0-9]{{0,15}}) {})",
                                is_whole ? "" : R"(("." [0-9]{1,16})?)"));
  }
  if (branch.types & types::string) {
    const std::string quote = gbnf_.marker(syntax_.quote);
    rules.push_back(between(quote, bare_string(schema, syntax_.quote, ""), quote));
  }
  if (branch.types & types::array) rules.push_back(quoted_array(schema));
  if (branch.types & types::object) {
    const MemberWriter write = [&](std::optional<std::string_view> key, const Json& value) {
      return between(quoted_key(key) + R"( ":" space)", quoted_value(value), "");
    };
    rules.push_back(between(R"("{")", members(schema, R"("," space)", write), R"("}")"));
  }
  return Gbnf::one_of(rules);
}

std::string ArgumentRules::quoted_array(const Json& schema) {
  report(schema, {"prefixItems", "contains", "uniqueItems", "unevaluatedItems"});
  const auto count = [&](std::string_view keyword) -> std::optional<uint64_t> {
    const Json* value = member_of(schema, keyword);
    if (!value || !value->is_number_unsigned()) return {};
    return value->get<uint64_t>();
  };
  const uint64_t least = count("minItems").value_or(0);
  const std::optional<uint64_t> most = count("maxItems");
  const std::string item = quoted_value(schema_under(schema, "items"));
  if (item.empty() || most == 0 || most.value_or(least) < least) return least == 0 ? R"("[]")" : "";
  return fmt::format(R"("[" ({0} ("," space {0}){{{1},{2}}}){3} "]")", item,
                     std::max<uint64_t>(least, 1) - 1, most ? std::to_string(*most - 1) : "",
                     least == 0 ? "?" : "");
}

std::string ArgumentRules::quoted_constant(const Json& value) {
  const std::string quote = gbnf_.marker(syntax_.quote);
  const std::string* text = value.get_ptr<const std::string*>();
  // The reader takes plain JSON too.
  if (!text || text->find(syntax_.quote) != std::string::npos) return Gbnf::text(dump_json(value));
  return between(quote, Gbnf::text(*text), quote);
}

std::string ArgumentRules::quoted_key(std::optional<std::string_view> key) {
  if (!key) return std::string(any_key);
  const bool is_word = !key->empty() && key->find_first_of(" \t\r\n{}[](),:<\"'") == key->npos;
  return is_word ? Gbnf::text(*key) : quoted_constant(*key);
}

}  // namespace myna::reply
