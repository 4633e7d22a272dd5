#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <random>

#include "support/errors.h"
#include "text/reply/reading.h"
#include "text/reply/stand_ins.h"
#include "text/utf8.h"

namespace myna::testing {
namespace {

class ReplyReader : public ::testing::Test {
 protected:
  reply::ReadingRules rules_for(std::string_view name) {
    for (const reply::Format& format : reply::built_in_formats()) {
      if (format.name == name) return {.format = &format, .tools = reply::read_tools(tools_)};
    }
    fail("no format is named {}", name);
  }

  /// Also checks that single bytes give the same.
  std::string read(std::string_view name, std::string_view text) {
    const reply::ReadingRules rules = rules_for(name);
    std::string whole = read_whole(rules, text).shown();
    EXPECT_EQ(read_in_pieces(rules, text, [] { return 1; }).shown(), whole) << name << ": " << text;
    return whole;
  }

  std::mt19937 random_{7};
  Json tools_ = parse_json(tide_tools, "tools");
};

TEST_F(ReplyReader, ReadsTheCallsOfEveryFamily) {
  const std::string json = R"({"port":"Oban","days":2})";
  const std::pair<std::string, std::string> replies[] = {
      {"default", "<tool_call>\n{\"name\": \"tide\", \"arguments\": " + json + "}\n</tool_call>"},
      {"default", "<tool_call>{\n  \"name\":\"tide\",\n  \"arguments\":" + json + "\n}"},
      {"qwen-xml",
       "<tool_call>\n<function=tide>\n<parameter=port>\nOban\n</parameter>\n"
       "<parameter=days>\n2\n</parameter>\n</function>\n</tool_call>"},
      {"llama-3", R"({"name": "tide", "parameters": )" + json + "}"},
      {"llama-3",
       R"(<|python_tag|>{"type": "function", "name": "tide", "parameters": )" + json + "}"},
      {"llama-3", R"(<|python_tag|>tide.call(port="Oban", days=2))"},
      {"mistral-nemo",
       R"([TOOL_CALLS][{"name": "tide", "arguments": )" + json + R"(, "id": "k3Jd9aQ1z"}])"},
      {"mistral-nemo", R"([TOOL_CALLS] [{"name": "tide", "arguments": )" + json + "}]"},
      {"mistral-small", "[TOOL_CALLS]tide[CALL_ID]k3Jd9aQ1z[ARGS]" + json},
      {"mistral", "[TOOL_CALLS]tide[ARGS]" + json},
      {"gemma-4", R"(<|tool_call>call:tide{port:<|"|>Oban<|"|>,days:2}<tool_call|>)"},
      {"harmony", " to=functions.tide<|channel|>commentary json<|message|>" + json},
      {"harmony", "<|channel|>commentary to=functions.tide <|constrain|>json<|message|>" + json},
      {"deepseek-v3.1", "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>tide<｜tool▁sep｜>" + json +
                            "<｜tool▁call▁end｜><｜tool▁calls▁end｜>"},
      {"deepseek-v4",
       "<｜DSML｜tool_calls>\n<｜DSML｜invoke name=\"tide\">\n"
       "<｜DSML｜parameter name=\"port\" string=\"true\">Oban</｜DSML｜parameter>\n"
       "<｜DSML｜parameter name=\"days\" string=\"false\">2</｜DSML｜parameter>\n"
       "</｜DSML｜invoke>\n</｜DSML｜tool_calls>"},
      {"glm",
       "<tool_call>tide<arg_key>port</arg_key><arg_value>Oban</arg_value>"
       "<arg_key>days</arg_key><arg_value>2</arg_value></tool_call>"},
      {"kimi-k2",
       "<|tool_calls_section_begin|><|tool_call_begin|>functions.tide:0<|tool_call_argument_begin|"
       ">" +
           json + "<|tool_call_end|><|tool_calls_section_end|>"},
      {"granite-3", R"(<|tool_call|>[{"name": "tide", "arguments": )" + json + "}]"},
      {"lfm", R"(<|tool_call_start|>[tide(port="Oban", days=2)]<|tool_call_end|>)"},
      {"lfm", "<|tool_call_start|>[tide(port='Oban',days=2,)]<|tool_call_end|>"},
  };
  for (const auto& [name, text] : replies)
    EXPECT_EQ(read(name, text), "[tide " + json + "]") << text;
}

TEST_F(ReplyReader, SeparatesReasoningFromText) {
  EXPECT_EQ(read("default", "\n<think>\nA < b.\n\n</think>\n\nSo.\n"),
            "[think A < b.][text So.\n]");
  EXPECT_EQ(read("default", "<think>\n\n</think>\n\nSo."), "[text So.]");
  EXPECT_EQ(read("default", " Write <think> tags."), "[text  Write <think> tags.]");
  EXPECT_EQ(read("default", "<think>Unfinished</thi"), "[think Unfinished</thi]");
  EXPECT_EQ(read("gemma-4", "<|channel>thought\nA.<channel|>B."), "[think A.][text B.]");
  EXPECT_EQ(read("granite-3", "<think>A.</think><response>B.</response>"), "[think A.][text B.]");
  EXPECT_EQ(read("mistral", "[THINK]A.[/THINK]B."), "[think A.][text B.]");
  EXPECT_EQ(read("harmony",
                 "<|channel|>analysis<|message|>A.<|end|><|start|>assistant<|channel|>commentary"
                 "<|message|>B.<|end|><|start|>assistant to=functions.now<|channel|>commentary"
                 "<|message|>{}"),
            "[think A.][text B.][now {}]");

  reply::ReadingRules rules = rules_for("default");
  rules.reasoning_in_text = true;
  EXPECT_EQ(read_whole(rules, "<think>\nA.\n</think>\n\nB.").shown(),
            "[text <think>\nA.\n</think>\n\nB.]");
}

TEST_F(ReplyReader, LeavesWhatIsNoCallAsText) {
  const std::pair<std::string, std::string> replies[] = {
      {"default", "Use <tool_call> tags."},
      {"default", R"(<tool_call>{"name": "tides", "arguments": {}}</tool_call>)"},
      {"default", R"(<tool_call>{"name": "ti)"},
      {"llama-3", R"({"name": "Ann", "age": 3})"},
      {"llama-3", R"(Like so: {"name": "now", "parameters": {}})"},
  };
  for (const auto& [name, text] : replies) EXPECT_EQ(read(name, text), "[text " + text + "]");
  EXPECT_EQ(read("mistral", R"([TOOL_CALLS]tide[ARGS]{"days": two})"),
            R"([tide {"days":][text two}])");
}

TEST_F(ReplyReader, TypesBareValuesByTheirSchema) {
  const auto read_value = [&](const std::string& tool, const std::string& key,
                              const std::string& text) {
    const std::string shown =
        read("qwen-xml", "<tool_call>\n<function=" + tool + ">\n<parameter=" + key + ">\n" + text +
                             "\n</parameter>\n</function>");
    const size_t start = shown.find(':') + 1;
    return shown.substr(start, shown.size() - start - 2);
  };
  EXPECT_EQ(read_value("tide", "port", "12"), R"("12")");
  EXPECT_EQ(read_value("tide", "port", "\n \"a\"\\\n"), R"("\n \"a\"\\\n")");
  EXPECT_EQ(read_value("tide", "days", "12"), "12");
  EXPECT_EQ(read_value("tide", "days", "012"), R"("012")");
  EXPECT_EQ(read_value("tide.plan", "night", "True"), "true");
  EXPECT_EQ(read_value("tide.plan", "note", "null"), "null");
  EXPECT_EQ(read_value("tide.plan", "note", "7"), R"("7")");
  EXPECT_EQ(read_value("tide.plan", "stops", R"(['it\'s "x"', '\xe9\d'])"),
            R"(["it's \"x\"", "é\\d"])");
  EXPECT_EQ(read_value("tide.plan", "unlisted", "(1, None,)"), "[1, null]");
}

TEST_F(ReplyReader, StreamsArgumentsInWholeCharacters) {
  for (const char* name : {"default", "qwen-xml", "gemma-4", "lfm", "deepseek-v4"}) {
    const reply::ReadingRules rules = rules_for(name);
    Json calls = parse_json(R"([{"name": "tide", "arguments": {}}])", "calls");
    std::string port;
    for (int i = 0; i < 40; ++i) port += "é🌊";
    calls[0]["arguments"]["port"] = port;
    const std::string text = reply::write_calls(rules.format->calls[0], calls).text;
    reply::Reader reader(rules);
    int deltas = 0;
    for (size_t offset = 0; offset < text.size(); offset += utf8::decode(text, offset).length) {
      reader.push(text.substr(offset, utf8::decode(text, offset).length));
      for (const ReplyDelta& delta : reader.take_deltas()) {
        EXPECT_EQ(utf8::valid_length(delta.text), delta.text.size()) << name;
        ++deltas;
      }
    }
    EXPECT_GT(deltas, 40) << name;
  }
}

TEST_F(ReplyReader, ReadsBackWhatEveryFormatWrites) {
  const Json calls = parse_json(R"([
    {"name": "tide.plan", "arguments": {"note": " a\n\"b\" <c> \\n {é}\n", "night": false,
                                        "stops": ["1", ""], "crew": {"a b": [-1.5e-7, null, {}]}}},
    {"name": "now", "arguments": {}},
    {"name": "tide", "arguments": {"days": 3, "port": "3"}}])",
                                "calls");
  for (const reply::Format& format : reply::built_in_formats()) {
    for (const reply::CallSyntax& syntax : format.calls) {
      const std::string text = reply::write_calls(syntax, calls).text;
      const std::vector<ReplyDelta> parts = read_whole(rules_for(format.name), text).parts;
      ASSERT_EQ(parts.size(), calls.size()) << text;
      for (size_t i = 0; i < parts.size(); ++i) {
        EXPECT_EQ(parts[i].name, calls[i]["name"].get<std::string>()) << text;
        EXPECT_EQ(dump_json(parse_json(parts[i].text, text)), dump_json(calls[i]["arguments"]))
            << text;
      }
    }
  }
}

TEST_F(ReplyReader, GivesTheSamePartsHoweverAnyTextIsCut) {
  const Json calls = parse_json(R"([{"name": "tide", "arguments": {"port": "é\n", "days": 12}},
      {"name": "tide.plan", "arguments": {"note": "a long note", "crew": {"a": [true]}}}])",
                                "calls");
  for (const reply::Format& format : reply::built_in_formats()) {
    std::vector<std::string_view> words = reply::literals_of(format);
    words.insert(words.end(),
                 {" ", "\n", "tide", "\"", "'", "\\", "\\u00", ",", "}", "]", "null", "1"});
    std::string sample = reply::spell(format.reasoning_open) + " A " +
                         reply::spell(format.reasoning_close) + "\nB\n";
    if (!format.calls.empty()) sample += reply::write_calls(format.calls.back(), calls).text;
    const reply::ReadingRules rules = rules_for(format.name);
    for (int round = 0; round < 150; ++round) {
      std::string text = sample;
      for (size_t changes = random_() % 4; changes > 0; --changes) {
        const size_t place = random_() % (text.size() + 1), length = random_() % 4;
        text.replace(place, length * length, words[random_() % words.size()]);
      }
      if (round % 3 == 0) text.resize(random_() % text.size());
      ASSERT_EQ(read_in_pieces(rules, text, [&] { return random_() % 7; }).shown(),
                read_whole(rules, text).shown())
          << format.name << ": " << text;
    }
  }
}

TEST(ReplyFormatFile, FaultsNameTheirPlace) {
  const auto parse = [](const std::string& members) {
    reply::parse_format(R"({"version": 1, )" + members + "}", "mine.json");
  };
  EXPECT_ERROR(reply::parse_format(R"({"version": 2})", "mine.json"),
               "mine.json is not of version 1");
  EXPECT_ERROR(parse(R"("call": {})"), "mine.json/call is not a known key");
  EXPECT_ERROR(parse(R"("reasoning": {"open": "<a>"})"), "needs both open and close");
  EXPECT_ERROR(parse(R"("calls": {"call": "<a>$arguments"})"), "calls/call must have $name");
  EXPECT_ERROR(parse(R"("calls": {"call": "$name$arguments"})"), "must start with a marker");
  EXPECT_ERROR(parse(R"("calls": {"call": "<a>$nam"})"), "unknown slot at '$nam'");
  EXPECT_ERROR(parse(R"("calls": {"argument": "$key=$text"})"), "a marker that ends its text");
}

}  // namespace
}  // namespace myna::testing
