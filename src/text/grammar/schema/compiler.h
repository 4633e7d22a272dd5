// From a JSON Schema to a language: keywords become formulas, formulas shapes, and shapes text.
#pragma once

#include <string>
#include <vector>

#include "text/grammar/schema/reader.h"
#include "text/grammar/schema/writer.h"

namespace myna::grammar {

struct SchemaLanguage {
  Expr language = no_text;
  std::vector<std::string> unenforced;
};

/// Serves the schemas of one document. One that nothing satisfies is an error.
class SchemaCompiler {
 public:
  /// `values` needs the spelling Json, and `bare_strings` Utf8.
  SchemaCompiler(Expressions& pool, const Json& root, Spelling spelling,
                 const SchemaOptions& options, const GrammarLimits& limits);
  SchemaCompiler(const SchemaCompiler&) = delete;
  SchemaCompiler& operator=(const SchemaCompiler&) = delete;

  SchemaLanguage values(const Json& schema);
  SchemaLanguage bare_strings(const Json& schema, std::string_view delimiter);

 private:
  FormulaId read(const Json& schema);
  SchemaLanguage finish(const Json& schema, Expr language);
  const Json& impossible_part(const Json& schema);

  Expressions& pool_;
  SchemaDocument document_;
  SchemaReader reader_;
  ShapeExpander expander_;
  ValueWriter writer_;
};

}  // namespace myna::grammar
