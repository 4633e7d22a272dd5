#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <map>

#include "base/file.h"
#include "support/errors.h"
#include "support/files.h"
#include "text/reply/fixtures.h"

namespace myna::testing {
namespace {

constexpr std::string_view transcript_source =
    "{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}<assistant>";

constexpr std::string_view tide_exchange = R"([
  {"role": "user", "content": "High water?"},
  {"role": "assistant", "content": null, "tool_calls": [
    {"id": "a", "type": "function", "function": {"name": "tide", "arguments": "{\"port\":\"Oban\"}"}},
    {"id": "b", "type": "function", "function": {"name": "now", "arguments": "{}"}}]},
  {"role": "tool", "tool_call_id": "a", "content": "At six."},
  {"role": "tool", "tool_call_id": "b", "content": "Five."}])";

ReplyFormat format_of(std::string_view source,
                      const std::vector<std::filesystem::path>& folders = {}) {
  return {chat_template_from(source), std::make_shared<WordListTokenizer>(), folders};
}

/// By the start of the file's name; the longest counts.
std::string expected_format(const std::string& file) {
  const std::map<std::string, std::string> names = {
      {"", "none"},
      {"Apriel", "apriel"},
      {"CohereForAI-c4ai-command-r7b", "command-r7b"},
      {"GLM", "glm"},
      {"Kimi-K2", "kimi-k2"},
      {"Kimi-K3", "kimi-k3"},
      {"LFM", "lfm"},
      {"MiniMax-M2", "minimax-m2"},
      {"Mistral-Small", "mistral-small"},
      {"NVIDIA-Nemotron-3", "qwen-xml"},
      {"NousResearch", "default"},
      {"Qwen-", "default"},
      {"Qwen3", "qwen-xml"},
      {"deepseek-ai-DeepSeek-R1", "deepseek-v3"},
      {"deepseek-ai-DeepSeek-V3.1", "deepseek-v3.1"},
      {"deepseek-ai-DeepSeek-V3.2", "deepseek-v3.2"},
      {"deepseek-ai-DeepSeek-V4", "deepseek-v4"},
      {"google-gemma-4", "gemma-4"},
      {"ibm-granite-granite-3", "granite-3"},
      {"ibm-granite-granite-4", "default"},
      {"meetkai-functionary-medium-v3.1", "functionary"},
      {"meta-llama", "llama-3"},
      {"mistralai-Ministral", "mistral"},
      {"mistralai-Mistral-Nemo", "mistral-nemo"},
      {"moonshotai", "kimi-k2"},
      {"openai", "harmony"},
      {"poolside", "glm"},
      {"unsloth-Apriel", "apriel"},
      {"unsloth-mistral", "mistral"},
  };
  std::string found;
  for (const auto& [start, name] : names) {
    if (file.starts_with(start)) found = name;
  }
  return found;
}

TEST(ReplyFormat, ReadsBackTheCallsThatPublishedTemplatesWrite) {
  SKIP_WITHOUT_SHARED("data/templates");
  Json tools = parse_json(tide_tools, "tools");
  const Json variables = parse_json(R"({"enable_thinking": true, "thinking": true})", "variables");
  const Json all_calls = parse_json(R"([
    {"id": "a1b2c3d4e", "type": "function", "function": {"name": "tide.plan", "arguments":
      {"crew": {"size": [1.5, "a"]}, "night": true, "note": "12", "stops": ["Brést", "b"]}}},
    {"id": "f5g6h7i8j", "type": "function", "function": {"name": "tide", "arguments":
      {"days": 2, "port": "two\n\"lines\""}}}])",
                                    "calls");
  for (const auto& entry : std::filesystem::directory_iterator(shared_path("data/templates"))) {
    const std::string file = entry.path().filename();
    SCOPED_TRACE(file);
    const ReplyFormat format = format_of(read_file(entry.path()));
    EXPECT_EQ(format.has_own_calls() ? format.name() : "none", expected_format(file));

    Json calls = all_calls;
    // This one template quotes the arguments of every call but the first.
    const bool spoils_later_calls = file.find("R1-Distill-Qwen") != std::string::npos;
    if (format.name() == "llama-3" || format.name() == "harmony" || spoils_later_calls)
      calls.erase(1);
    Json messages = parse_json(R"([{"role": "user", "content": "High water?"},
      {"role": "assistant", "content": ""},
      {"role": "tool", "tool_call_id": "a1b2c3d4e", "content": "RESULT"},
      {"role": "tool", "tool_call_id": "f5g6h7i8j", "content": "RESULT"}])",
                               "messages");
    messages[1]["tool_calls"] = calls;
    if (calls.size() == 1) messages.erase(3);
    const std::string text =
        format.render(messages, {.tools = &tools, .variables = &variables}).text;
    EXPECT_THAT(text, ::testing::HasSubstr("Tides."));
    EXPECT_THAT(text, ::testing::HasSubstr("RESULT"));

    std::string turn = text.substr(text.rfind("High water?"));
    if (format.name() == "llama-3") turn.erase(0, turn.find('{'));
    std::vector<ReplyDelta> parts = parse_reply(format.plan({}, {.tools = &tools}), turn).parts;
    std::erase_if(parts, [](const ReplyDelta& part) { return part.name.empty(); });
    ASSERT_EQ(parts.size(), calls.size()) << turn;
    for (size_t i = 0; i < parts.size(); ++i) {
      EXPECT_EQ(parts[i].name, calls[i]["function"]["name"].get<std::string>());
      EXPECT_EQ(dump_json(parse_json(parts[i].text, turn)),
                dump_json(calls[i]["function"]["arguments"]));
    }
  }
}

TEST(ReplyFormat, ReadsBackTheReasoningThatPublishedTemplatesWrite) {
  SKIP_WITHOUT_SHARED("data/templates");
  const Json variables = parse_json(R"({"enable_thinking": true, "thinking": true})", "variables");
  const Json question = parse_json(R"([{"role": "user", "content": "High water?"}])", "messages");
  Json answered = question;
  answered.push_back(parse_json(
      R"({"role": "assistant", "content": "At six.", "reasoning_content": "Look it up."})",
      "answer"));
  int compared = 0;
  for (const auto& entry : std::filesystem::directory_iterator(shared_path("data/templates"))) {
    const std::string source = read_file(entry.path());
    if (source.find("reasoning_content") == std::string::npos &&
        source.find(".thinking") == std::string::npos)
      continue;
    const ReplyFormat format = format_of(source);
    const MarkedText prompt = format.render(question, {.variables = &variables});
    const std::string whole =
        format.render(answered, {.ending = ChatOptions::Ending::Closed, .variables = &variables})
            .text;
    if (!format.has_reasoning() || !whole.starts_with(prompt.text)) continue;
    if (whole.find("Look it up.") == std::string::npos) continue;
    const std::string text = whole.substr(0, whole.find("At six.") + 7).substr(prompt.text.size());
    EXPECT_EQ(parse_reply(format.plan(prompt), text).shown(), "[think Look it up.][text At six.]")
        << entry.path();
    ++compared;
  }
  EXPECT_GE(compared, 15);
}

TEST(ReplyFormat, TakesTheStartingStateFromThePrompt) {
  const ReplyFormat format = format_of(transcript_source);
  const auto read_after = [&](const MarkedText& prompt) {
    return parse_reply(format.plan(prompt), " a</think> b").shown();
  };
  EXPECT_EQ(read_after({"<assistant><think>\n"}), "[think a][text b]");
  EXPECT_EQ(read_after({"<assistant><think></think>"}), "[text a</think> b]");
  EXPECT_EQ(read_after({"<user><think><assistant>", {{6, 13}}}), "[text  a</think> b]");
  EXPECT_EQ(read_after({"<assistant><think>So", {{11, 20}}}), "[think  a][text b]");
  EXPECT_EQ(read_after({"<think></think>So", {{15, 17}}}), "[text  a</think> b]");
}

TEST(ReplyFormat, ExplainsToolsToATemplateThatHasNone) {
  const ReplyFormat format = format_of(transcript_source);
  EXPECT_FALSE(format.has_own_calls());
  EXPECT_FALSE(format.has_reasoning());
  const Json tools = parse_json(tide_tools, "tools");
  const MarkedText prompt = format.render(parse_json(tide_exchange, "messages"), {.tools = &tools});
  EXPECT_THAT(prompt.text,
              ::testing::StartsWith("<system>You can call these tools:\n{\"name\": \"tide\""));
  EXPECT_THAT(prompt.text,
              ::testing::EndsWith(
                  "<user>High water?<assistant><tool_call>\n"
                  "{\"name\": \"tide\", \"arguments\": {\"port\": \"Oban\"}}\n</tool_call>\n"
                  "<tool_call>\n{\"name\": \"now\", \"arguments\": {}}\n</tool_call>"
                  "<user><tool_response>\nAt six.\n</tool_response>\n"
                  "<tool_response>\nFive.\n</tool_response><assistant>"));
  const auto is_users = [&](std::string_view text) {
    const size_t offset = prompt.text.rfind(text);
    return std::any_of(prompt.literal.begin(), prompt.literal.end(), [&](MarkedText::Range range) {
      return range.begin <= offset && offset < range.end;
    });
  };
  EXPECT_TRUE(is_users("Oban") && is_users("At six.") && is_users("Tides."));
  EXPECT_FALSE(is_users("<tool_call>"));
}

TEST(ReplyFormat, RecognisesAUsersFormatByWhatTheTemplateWrites) {
  const std::string source =
      "{{ tools }}{% for m in messages %}<{{ m.role }}>{{ m.content }}{% for c in m.tool_calls %}"
      "{{ '@' * 3 }}{{ c.function.name }} {{ c.function.arguments | tojson }};{% endfor %}{% "
      "endfor %}";
  EXPECT_FALSE(format_of(source).has_own_calls());
  const TemporaryFolder folder;
  folder.write("replies/mine.json", R"({"version": 1, "calls": {"call": "@@@$name $arguments;"}})");
  const ReplyFormat format = format_of(source, {folder.path()});
  EXPECT_EQ(format.name(), "mine");
  const Json tools = parse_json(tide_tools, "tools");
  EXPECT_EQ(parse_reply(format.plan({}, {.tools = &tools}), "Wait. @@@now {};").shown(),
            "[text Wait.][now {}]");
}

TEST(ReplyFormat, RefusesAChoiceThatNoToolMeets) {
  const ReplyFormat format = format_of(transcript_source);
  const Json tools = parse_json(tide_tools, "tools");
  EXPECT_ERROR(format.plan({}, {.tools = &tools, .only_tool = "sail"}), "'sail' is not among");
  EXPECT_ERROR(format.plan({}, {.calls = ReplyOptions::Calls::Required}), "there are no tools");
  EXPECT_FALSE(format.plan({}, {.reasoning_budget = 0}).make_constraint());
}

}  // namespace
}  // namespace myna::testing
