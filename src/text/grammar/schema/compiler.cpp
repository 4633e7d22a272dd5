#include "text/grammar/schema/compiler.h"

#include <nlohmann/json.hpp>

#include <set>

namespace myna::grammar {

SchemaCompiler::SchemaCompiler(Expressions& pool, const Json& root, Spelling spelling,
                               const SchemaOptions& options, const GrammarLimits& limits)
    : pool_(pool),
      document_(root, limits.schema_nesting),
      reader_(pool, document_, spelling, limits),
      expander_(pool, document_, reader_.formulas(), spelling, options.open_objects),
      writer_(pool, expander_, options) {}

SchemaLanguage SchemaCompiler::values(const Json& schema) {
  return finish(schema, writer_.write(read(schema)));
}

SchemaLanguage SchemaCompiler::bare_strings(const Json& schema, std::string_view delimiter) {
  const Expr strings = writer_.write_bare_strings(read(schema));
  const Expr undelimited = text_without(pool_, delimiter);
  return finish(schema,
                strings == expander_.any_string() ? undelimited : pool_.both(strings, undelimited));
}

FormulaId SchemaCompiler::read(const Json& schema) {
  document_.adopt(schema, "");
  return reader_.read(schema);
}

SchemaLanguage SchemaCompiler::finish(const Json& schema, Expr language) {
  if (!pool_.is_live(language))
    document_.reject({&impossible_part(schema)}, "no value satisfies it");
  std::set<std::string> places;
  for (const Place place : writer_.take_unenforced()) places.insert(document_.describe(place));
  return {language, {places.begin(), places.end()}};
}

/// Follows required properties down to the innermost that is at fault.
const Json& SchemaCompiler::impossible_part(const Json& schema) {
  const Json *required = find_keyword(schema, "required"),
             *properties = find_keyword(schema, "properties");
  if (!required || !required->is_array() || !properties) return schema;
  for (const Json& name : *required) {
    const Json* property = find_keyword(*properties, name.get_ref<const std::string&>());
    if (property && expander_.is_impossible({reader_.read(*property)})) {
      return impossible_part(*property);
    }
  }
  return schema;
}

}  // namespace myna::grammar
