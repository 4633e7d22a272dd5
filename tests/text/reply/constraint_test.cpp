#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <random>

#include "base/file.h"
#include "support/errors.h"
#include "support/files.h"
#include "text/reply/fixtures.h"

namespace myna::testing {
namespace {

using Calls = ReplyOptions::Calls;

constexpr std::string_view voyage_tools = R"([{"name": "sail", "parameters": {
  "$defs": {"leg": {"type": "object", "required": ["miles"], "properties": {
    "miles": {"type": "integer", "minimum": 10, "maximum": 12}}}},
  "required": ["port", "legs"], "properties": {
    "port": {"type": "string", "pattern": "^[a-c]{2,3}$"},
    "rig": {"enum": ["sloop", "7", 8, null]},
    "night": {"type": "boolean"},
    "legs": {"type": "array", "items": {"$ref": "#/$defs/leg"}, "minItems": 1, "maxItems": 2}}}},
  {"name": "now"}])";

void expect_valid_voyage(const ReplyDelta& call) {
  const Json arguments = parse_json(call.text, call.text);
  if (call.name == "now" && arguments.empty()) return;
  ASSERT_EQ(call.name, "sail");
  EXPECT_THAT(arguments.at("port").get<std::string>(), ::testing::MatchesRegex("[a-c]{2,3}"));
  EXPECT_THAT(dump_json(arguments.value("rig", Json())),
              ::testing::AnyOf("\"sloop\"", "\"7\"", "8", "null"));
  EXPECT_TRUE(arguments.value("night", Json(true)).is_boolean());
  EXPECT_THAT(arguments.at("legs").size(), ::testing::AnyOf(1, 2));
  for (const Json& leg : arguments.at("legs")) {
    EXPECT_THAT(leg.at("miles").get<int>(), ::testing::AnyOf(10, 11, 12));
  }
}

class ReplyConstraints : public ::testing::Test {
 protected:
  /// Gives the built-in format to a template that knows of its reasoning.
  ReplyFormat format_named(const std::string& name) {
    Json file = parse_json(read_file("architectures/replies/" + name + ".json"), name);
    file["template_has"] = "ANY";
    const TemporaryFolder folder;
    folder.write("replies/copy.json", dump_json(file));
    const std::string source = "ANY" + file.value("reasoning", Json::object()).value("close", "");
    return {chat_template_from(source), tokenizer_, {folder.path()}};
  }

  static bool allows(ReplyConstraint& constraint, Token token) {
    const std::span<const uint64_t> mask = constraint.allowed_tokens();
    return mask.empty() || (mask[token / 64] >> (token % 64) & 1) != 0;
  }

  /// The text up to the first token that is not allowed.
  std::string allowed_part(const ReplyPlan& plan, const std::string& text) {
    ReplyConstraint constraint = plan.make_constraint().value();
    std::string taken;
    for (const Token token : tokenizer_->encode({text}, {})) {
      if (!allows(constraint, token)) break;
      constraint.accept(token);
      taken += tokenizer_->piece(token);
    }
    return taken;
  }

  /// Starts with the given text, and goes on with any tokens that are allowed.
  std::string babble(const ReplyPlan& plan, std::string text = "") {
    ReplyConstraint constraint = plan.make_constraint().value();
    for (const Token token : tokenizer_->encode({text}, {})) constraint.accept(token);
    for (int step = 0; step < 5000; ++step) {
      const std::span<const uint64_t> mask = constraint.allowed_tokens();
      std::vector<Token> allowed;
      for (Token token = 0; token < tokenizer_->size(); ++token) {
        if (mask.empty() || (mask[token / 64] >> (token % 64) & 1)) allowed.push_back(token);
      }
      const Token token = allowed.at(random_() % allowed.size());
      if (token == WordListTokenizer::end) return text;
      constraint.accept(token);
      text += tokenizer_->piece(token);
    }
    fail("the reply does not end: {}", text);
  }

  ReplyOptions with_tools(Calls calls) {
    return {.tools = &tools_, .calls = calls, .grammars = &compiler_};
  }

  std::shared_ptr<WordListTokenizer> tokenizer_ = std::make_shared<WordListTokenizer>(
      std::vector<std::string>{"<|tool_call>", "<tool_call|>", "<|\"|>", "｜DSML｜", "[TOOL_CALLS]",
                               "[ARGS]", "<|channel|>", "<|message|>", "<|end|>", "<|sep|>"},
      std::vector<std::string>{"<think>", ">\n", ">x", "\n\n", "\":", "\":7", "sail"});
  GrammarCompiler compiler_{tokenizer_};
  Json tools_ = parse_json(voyage_tools, "tools");
  std::mt19937 random_{3};
};

TEST_F(ReplyConstraints, RequiredCallsOfEveryFormatMeetTheirSchemas) {
  for (const reply::Format& built_in : reply::built_in_formats()) {
    ReplyOptions options = with_tools(Calls::Required);
    options.reasoning_budget = 3;
    const ReplyPlan plan = format_named(built_in.name).plan({}, options);
    EXPECT_THAT(plan.unenforced(), ::testing::IsEmpty()) << built_in.name;
    for (int round = 0; round < 5; ++round) {
      const std::string text = babble(plan);
      SCOPED_TRACE(built_in.name + ": " + text);
      std::vector<ReplyDelta> parts = parse_reply(plan, text).parts;
      ASSERT_FALSE(parts.empty());
      if (parts[0].kind == ReplyDelta::Kind::Reasoning) parts.erase(parts.begin());
      ASSERT_FALSE(parts.empty());
      for (const ReplyDelta& part : parts) expect_valid_voyage(part);
    }
  }
}

TEST_F(ReplyConstraints, ProseIsFreeUntilACallBegins) {
  const ReplyPlan plan = format_named("default").plan({}, with_tools(Calls::Allowed));
  EXPECT_EQ(allowed_part(plan, "A <tool> b.<END>"), "A <tool> b.<END>");
  EXPECT_EQ(allowed_part(plan, "<think><tool_call>x"), "<think><tool_call>x");
  EXPECT_EQ(allowed_part(plan, "A <tool_call>x"), "A <tool_call");
  EXPECT_EQ(allowed_part(plan, "A <tool_call>\n{\"name\": \"sink"),
            "A <tool_call>\n{\"name\": \"s");
  expect_valid_voyage(parse_reply(plan, babble(plan, "A <tool_call>\n")).parts.at(1));
}

TEST_F(ReplyConstraints, ACallWithNoMarkerIsHeldOnceItNamesATool) {
  const ReplyPlan plan = format_named("llama-3").plan({}, with_tools(Calls::Allowed));
  EXPECT_EQ(allowed_part(plan, R"({"name": "Ann", "age":7}<END>)"),
            R"({"name": "Ann", "age":7}<END>)");
  EXPECT_EQ(allowed_part(plan, R"({"name":"sail","parameters":7)"),
            R"({"name":"sail","parameters)");
  expect_valid_voyage(
      parse_reply(plan, babble(plan, R"({"name":"sail","parameters":)")).parts.at(0));
}

TEST_F(ReplyConstraints, TheChoiceLimitsWhichCallsAndHowMany) {
  const ReplyFormat format = format_named("mistral");
  const std::string call = "[TOOL_CALLS]now[ARGS]{}";
  EXPECT_EQ(allowed_part(format.plan({}, with_tools(Calls::Forbidden)), "A." + call), "A.");
  EXPECT_EQ(allowed_part(format.plan({}, with_tools(Calls::Required)), "A."), "");
  ReplyOptions options = with_tools(Calls::Allowed);
  EXPECT_EQ(allowed_part(format.plan({}, options), call + call), call + call);
  options.parallel_calls = false;
  EXPECT_EQ(allowed_part(format.plan({}, options), call + call), call);
  options.only_tool = "sail";
  EXPECT_EQ(allowed_part(format.plan({}, options), call), "[TOOL_CALLS]");
}

TEST_F(ReplyConstraints, ArgumentsMayComeInAnyOrderButNotBeLeftOut) {
  tools_ = parse_json(R"([{"name": "few", "parameters": {"required": ["b"],
      "properties": {"a": {}, "b": {"type": "string"}}}},
    {"name": "many", "parameters": {"required": ["d"],
      "properties": {"a": {}, "b": {}, "c": {}, "d": {}, "e": {}, "f": {}, "g": {}}}}])",
                      "tools");
  const ReplyPlan plan = format_named("lfm").plan({}, with_tools(Calls::Allowed));
  const std::string start = "<|tool_call_start|>[";
  for (const char* call : {"few(b='x', a=True)", "few(a=[1], b=\"x\")", "many(g=1, d=2, a=None)"}) {
    EXPECT_EQ(allowed_part(plan, start + call), start + call);
  }
  EXPECT_EQ(allowed_part(plan, start + "few(a=1)"), start + "few(a=1");
  EXPECT_EQ(allowed_part(plan, start + "many(a=1)"), start + "many(a=1");
}

TEST_F(ReplyConstraints, KeywordsThatCannotBeEnforcedAreReported) {
  tools_ = parse_json(R"([{"name": "tag", "parameters": {"minProperties": 1, "properties": {
      "tags": {"type": "array", "items": {"type": "string"}, "uniqueItems": true}}}}])",
                      "tools");
  for (const char* name : {"gemma-4", "qwen-xml"}) {
    EXPECT_THAT(format_named(name).plan({}, with_tools(Calls::Allowed)).unenforced(),
                ::testing::UnorderedElementsAre("tag: minProperties",
                                                ::testing::MatchesRegex("tag: .*uniqueItems")));
  }
  tools_ = parse_json(R"([{"name": "lost", "parameters": {"$ref": "#/nowhere"}}])", "tools");
  EXPECT_ERROR(format_named("glm").plan({}, with_tools(Calls::Allowed)), "#/nowhere");
}

TEST_F(ReplyConstraints, TheAnswerIsHeldOnlyAfterTheReasoning) {
  const ReplyOptions options{.answer = compiler_.from_regex("yes|no")};
  const ReplyFormat format = format_named("default");
  const ReplyPlan plan = format.plan({}, options);
  EXPECT_EQ(allowed_part(plan, "yes<END>"), "yes<END>");
  EXPECT_EQ(allowed_part(plan, "<think>Hm.</think>no<END>"), "<think>Hm.</think>no<END>");
  EXPECT_EQ(allowed_part(plan, "<think>Hm.</think>x"), "<think>Hm.</think");
  EXPECT_EQ(allowed_part(plan, "<think>Hm.<END>"), "<think>Hm.");
  EXPECT_EQ(allowed_part(format.plan({"</think>"}, options), "<think>"), "");
  EXPECT_EQ(allowed_part(format.plan({"ye", {{0, 2}}}, options), "s<END>"), "s<END>");

  const ReplyPlan harmony = format_named("harmony").plan({}, options);
  EXPECT_THAT(babble(harmony, "<|channel|>analysis<|message|>Hm.<|end|>"),
              ::testing::ContainsRegex(
                  "<\\|start\\|>assistant<\\|channel\\|>final<\\|message\\|>(yes|no)$"));
}

TEST_F(ReplyConstraints, TheBudgetClosesReasoningBetweenCharacters) {
  const ReplyFormat format = format_named("glm");
  const ReplyPlan plan = format.plan({"<think>"}, {.reasoning_budget = 3});
  EXPECT_EQ(allowed_part(plan, "abcd"), "abc");
  EXPECT_EQ(allowed_part(plan, "ab🌊d"), "ab🌊");
  EXPECT_EQ(allowed_part(plan, "abc</think>Anything."), "abc</think>Anything.");
  EXPECT_EQ(allowed_part(format.plan({}, {.reasoning_budget = 0}), "<think>a"), "<think>");
}

}  // namespace
}  // namespace myna::testing
