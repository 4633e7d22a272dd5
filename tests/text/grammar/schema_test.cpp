// What schemas do beyond validating: the form of the output, reports, faults and limits.
// tests/grammar holds validation itself to another implementation.
#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "checks.h"

namespace myna::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

Grammar schema_grammar(std::string_view text, const GrammarLimits& limits = {}) {
  return byte_compiler(limits).from_schema(parse_json(text, "test"));
}

std::string numbered_list(int count, std::string_view format) {
  std::string list;
  for (int number = 0; number < count; ++number) {
    list += (number ? "," : "") + fmt::format(fmt::runtime(format), number);
  }
  return list;
}

TEST(GrammarSchema, ListedPropertiesKeepTheirOrderAndAdmitNoOthers) {
  expect_language(schema_grammar(R"({"required": ["a"], "properties": {"z": {}, "a": {}}})"),
                  {R"({"z": 1, "a": {"x": []}})", R"({"a":1})"},
                  {R"({"a":1,"z":1})", R"({"a":1,"b":1})", R"({"z":1})"});
}

TEST(GrammarSchema, WhitespaceIsBoundedAndTheClosingBraceEndsTheOutput) {
  const Grammar grammar = schema_grammar(R"({"type": "object"})");
  expect_language(grammar, {"{\n  \"a\": [\n    1\n  ]\n}", "{ }"},
                  {" {}", "{\n\n}", "{\n" + std::string(64, ' ') + "}"});
  EXPECT_THAT(allowed_after(grammar, "{}"), ElementsAre(WordList::end));
}

TEST(GrammarSchema, LengthCountsCharactersHoweverTheyAreWritten) {
  expect_language(schema_grammar(R"({"type": "string", "minLength": 2, "maxLength": 2})"),
                  {R"("😀\n")", R"("\ud83d\uDE00\/")"},
                  {R"("\ud83d\ude00")", R"("a\ud83d")", "\"a\n\"", "\"a\xED\xA0\x80\""});
  const Grammar grammar = schema_grammar(R"({"items": {"maxLength": 65536}})");
  EXPECT_THAT(allowed_after(grammar, "[\"" + std::string(65536, 'x')), ElementsAre('"'));
}

TEST(GrammarSchema, AllowsNoStepFromWhichThereIsNoWayOn) {
  const Grammar numbers = schema_grammar(R"({"type": "integer", "minimum": 70, "maximum": 99,
                                             "multipleOf": 25})");
  EXPECT_THAT(allowed_after(numbers, ""), ElementsAre('7'));
  const Grammar strings = schema_grammar(R"({"pattern": "^a*bc$", "maxLength": 3})");
  EXPECT_THAT(allowed_after(strings, "\"a"), ElementsAre('b'));
}

TEST(GrammarSchema, DependenciesEvaluateNoItems) {
  expect_language(schema_grammar(R"({"dependentSchemas": {"a": {"prefixItems": [{}]}},
                                     "unevaluatedItems": false})"),
                  {"[]"}, {"[1]"});
}

TEST(GrammarSchema, PatternsExcludeEachOtherAtAnyLength) {
  expect_language(schema_grammar(R"({"maxLength": 524288, "oneOf": [{"pattern": "a$"},
                                                                    {"pattern": "b$"}]})"),
                  {R"("ba")", R"("ab")"}, {R"("c")"});
}

TEST(GrammarSchema, ReadsEarlierDrafts) {
  const Grammar grammar = schema_grammar(R"({
      "items": [{"$ref": "#/definitions/n"}], "additionalItems": false,
      "definitions": {"n": {"minimum": 1, "exclusiveMinimum": true, "required": true}}})");
  expect_language(grammar, {"[2]", "[]"}, {"[1]", "[2,2]"});
}

TEST(GrammarSchema, ReportsWhatItCannotEnforce) {
  EXPECT_THAT(schema_grammar(R"({"properties": {"a/b": {"uniqueItems": true},
                                                "c": {"pattern": "(.)\\1"}}})")
                  .unenforced(),
              ElementsAre("#/properties/a~1b/uniqueItems", "#/properties/c/pattern"));
  const Grammar few = schema_grammar(R"({"uniqueItems": true, "items": {"enum": ["a", 1, 1.0]}})");
  EXPECT_THAT(few.unenforced(), IsEmpty());
  expect_language(few, {R"([1,"a"])"}, {"[1,1]", R"(["a",1,"a"])"});
}

TEST(GrammarSchema, WideSchemasAreEnforced) {
  const std::string tagged = R"({{"type": "object", "required": ["tag"],
                                  "properties": {{"tag": {{"const": {}}}, "x": {{}}}}}})";
  const std::string untagged = R"({{"type": "object", "required": ["a{0}", "b{0}"],
                                    "properties": {{"a{0}": {{}}, "b{0}": {{}}}}}})";
  for (const auto& [schema, text] : std::vector<std::pair<std::string, std::string>>{
           {R"({"oneOf": [)" + numbered_list(60, tagged) + "]}", R"({"tag":59,"x":1})"},
           {R"({"oneOf": [)" + numbered_list(30, untagged) + "]}", R"({"a29":1,"b29":1})"},
           {R"({"properties": {)" + numbered_list(5000, R"("p{}": {{}})") + "}}",
            R"({"p0":1,"p4999":1})"},
           {R"({"type": "object", "properties": {"e": {"enum": [)" +
                numbered_list(20'000, R"("v{}")") + "]}}}",
            R"({"e":"v19999"})"}}) {
    const Grammar grammar = schema_grammar(schema);
    EXPECT_THAT(grammar.unenforced(), IsEmpty());
    expect_language(grammar, {text}, {R"({"unlisted":1})"});
  }
}

TEST(GrammarSchema, ServesAsRulesOfAGrammar) {
  const Json root = parse_json(R"({"properties": {"a": {"$ref": "#/$defs/s"},
      "b": {"uniqueItems": true}}, "$defs": {"s": {"pattern": "^\"", "maxLength": 3}}})",
                               "test");
  const Json *a = &root["properties"]["a"], *b = &root["properties"]["b"];
  const Grammar grammar = byte_compiler().from_gbnf(
      R"(root ::= bare ";" json ";" other)",
      {.schemas = {{"bare", a, &root, ";"}, {"json", a, &root}, {"other", b, &root}}});
  expect_language(grammar, {"\"\n\\;\"\\\"\";1"}, {"\";x;1;1", "\"abc;1;1", "a;1;1"});
  EXPECT_THAT(grammar.unenforced(), ElementsAre("other#/properties/b/uniqueItems"));
}

TEST(GrammarSchema, FaultsNameTheirPlace) {
  EXPECT_ERROR(schema_grammar(R"({"items": {"type": "text"}})"), "#/items/type: must be null,");
  EXPECT_ERROR(schema_grammar(R"({"anyOf": [1]})"), "#/anyOf/0: a schema must be an object");
  EXPECT_ERROR(schema_grammar(R"({"maxLength": -1})"), "#/maxLength: must be a whole number");
  EXPECT_ERROR(schema_grammar(R"({"pattern": "["})"), "#/pattern, column 2: expected ']'");
  EXPECT_ERROR(schema_grammar(R"({"$ref": "other.json"})"), "#/$ref: 'other.json' names nothing");
  EXPECT_ERROR(schema_grammar(R"({"$ref": "#"})"), "refers to itself");
  EXPECT_ERROR(schema_grammar(R"({"type": "object", "required": ["a"], "properties": {
                                    "a": {"type": "number", "minimum": 2, "maximum": 1}}})"),
               "#/properties/a: no value satisfies it");
  EXPECT_ERROR(schema_grammar(R"({"type": "array", "minItems": 1, "items": {"$ref": "#"}})"),
               "#: no value satisfies it");
}

TEST(GrammarSchema, LimitsNameTheirFlags) {
  const std::string_view schema = R"({"items": {"properties": {"a": {"enum": [1, 2]}, "b": {}}}})";
  EXPECT_ERROR(schema_grammar(schema, {.schema_nesting = 1}), "--max-schema-nesting");
  EXPECT_ERROR(schema_grammar(schema, {.schema_properties = 1}), "--max-schema-properties");
  EXPECT_ERROR(schema_grammar(schema, {.schema_enum_values = 1}), "--max-schema-enum-values");
}

}  // namespace
}  // namespace myna::testing
