#include "text/chat_template.h"

#include <nlohmann/json.hpp>

#include <random>

#include "base/file.h"
#include "text/tokenizer/fixtures.h"

namespace myna::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

MarkedText render_chat(std::string_view source, std::string_view messages,
                       const ChatOptions& options = {}, const jinja::Limits& limits = {}) {
  const ChatTemplateSources sources{
      .special_tokens = {{"bos_token", "<s>"}, {"eos_token", "</s>"}}};
  return ChatTemplate(sources, source, limits).render(parse_json(messages, "messages"), options);
}

/// The text with each marked part in «».
std::string show_marks(MarkedText text) {
  for (auto range = text.literal.rbegin(); range != text.literal.rend(); ++range) {
    text.text.insert(range->end, "»").insert(range->begin, "«");
  }
  return text.text;
}

constexpr std::string_view greeting_chat = R"([{"role": "user", "content": " a</s>b "}])";

TEST(ChatTemplate, KeepsTheNameOfATokenInAMessageAsText) {
  const auto tokenizer = load_json_tokenizer(spaced_tokenizer_json());
  const MarkedText prompt =
      render_chat("{{ bos_token + messages[0].content | trim + eos_token }}", greeting_chat);
  const TokenList tokens = tokenizer->encode(prompt, {.add_special = false});
  EXPECT_EQ(std::count(tokens.begin(), tokens.end(), 2), 1);
  EXPECT_EQ(tokens.front(), 1);
  EXPECT_EQ(tokens.back(), 2);
  EXPECT_EQ(tokenizer->decode(tokens, false), "a</s>b");
}

TEST(ChatTemplate, MarksSurviveEveryWayOfMakingText) {
  const std::pair<std::string, std::string> cases[] = {
      {"'[' ~ text ~ ']'", "[« a</s>b »]"},
      {"text.strip()[1:-1]", "«</s>»"},
      {"text.split('a') | join('|')", "« »|«</s>b »"},
      {"text | replace('b', 'c')", "« a</s>»c« »"},
      {"text | upper | lower", "« a</s>b »"},
      {"'[%s]' % text", "[« a</s>b »]"},
      {"'[{}]'.format(text)", "[« a</s>b »]"},
      {"text | list | join", "« a</s>b »"},
      {"text[::-1][::-1]", "« a</s>b »"},
      {"text * 2", "« a</s>b  a</s>b »"},
      {"text | indent(1, true)", " « a</s>b »"},
      {"[text] | tojson", "[\"« a</s>b »\"]"},
      {"[text] | string", "['« a</s>b »']"},
      {"quote(text)", "(« a</s>b »)"},
  };
  for (const auto& [expression, expected] : cases) {
    const std::string source =
        "{% macro quote(x) %}({{ x }}){% endmacro %}{% set text = messages[0].content %}{{ " +
        expression + " }}";
    EXPECT_EQ(show_marks(render_chat(source, greeting_chat)), expected) << expression;
  }
}

TEST(ChatTemplate, OnlyAKnownRoleCanBecomePartOfAToken) {
  const std::string source = "{% for m in messages %}<|{{ m.role }}|>{% endfor %}";
  EXPECT_EQ(show_marks(render_chat(source, R"([{"role": "user"}, {"role": "end"}])")),
            "<|user|><|«end»|>");
}

TEST(ChatTemplate, ContinuesTheFinalMessage) {
  const ChatOptions options{.ending = ChatOptions::Ending::ContinueFinalMessage};
  EXPECT_EQ(render_chat("[{{ messages[0].content }}]", greeting_chat, options).text, "[ a</s>b ");
  EXPECT_EQ(render_chat("[{{ messages[0].content | trim }}]", greeting_chat, options).text,
            "[a</s>b");
  EXPECT_ERROR(render_chat("nothing", greeting_chat, options), "drops the message");
}

TEST(ChatTemplate, UsesTheTemplateForToolsOnlyWithTools) {
  const ChatTemplate chat(
      {.templates = {{"default", "plain"}, {"tool_use", "{{ tools[0].name }}"}}});
  const Json messages = parse_json(greeting_chat, "messages");
  const Json tools = parse_json(R"([{"name": "tide"}])", "tools"), none = Json::array();
  EXPECT_EQ(chat.render(messages, {.tools = &tools}).text, "tide");
  EXPECT_EQ(chat.render(messages, {.tools = &none}).text, "plain");
}

TEST(ChatTemplate, GivesABaseModelATranscript) {
  const ChatTemplate chat{ChatTemplateSources()};
  EXPECT_TRUE(chat.is_fallback());
  EXPECT_EQ(chat.render(parse_json(greeting_chat, "messages")).text, "User: a</s>b\n\nAssistant:");
}

TEST(ChatTemplate, ReadsTheTemplatesAndTokensOfAFolder) {
  const TemporaryFolder folder;
  folder.write("tokenizer.json", spaced_tokenizer_json());
  folder.write("tokenizer_config.json", R"({"eos_token": {"content": "</s>"}, "bos_token": null,
                                            "chat_template": "older"})");
  folder.write("chat_template.jinja", "newer");
  folder.write("additional_chat_templates/tool_use.jinja", "tools");
  const ChatTemplateSources sources =
      read_chat_template_sources({.kind = Checkpoint::Kind::HuggingFace, .path = folder.path()},
                                 *load_folder_tokenizer(folder));
  EXPECT_THAT(sources.templates, ElementsAre(::testing::Pair("default", "newer"),
                                             ::testing::Pair("tool_use", "tools")));
  EXPECT_EQ(sources.special_tokens.at("eos_token"), "</s>");
  EXPECT_FALSE(sources.special_tokens.contains("bos_token"));
}

TEST(ChatTemplate, FaultsNameTheirCause) {
  EXPECT_ERROR(render_chat("\n{% if %}", greeting_chat), "line 2");
  EXPECT_ERROR(render_chat("{{ raise_exception('roles must alternate') }}", greeting_chat),
               "roles must alternate");
  EXPECT_ERROR(render_chat("", R"([{"content": "x"}])"), "must have a role");
  const ChatTemplate faulty({.templates = {{"default", "{{"}}});
  EXPECT_ERROR(faulty.render(Json::array()), "line 1");
}

TEST(ChatTemplate, NoTemplateRunsOrGrowsWithoutEnd) {
  const jinja::Limits limits{.steps = 20'000, .output_bytes = 1 << 20};
  const std::string sources[] = {
      "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
      "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}",
      "{{ 'ab' * 1000000000 }}",
      "{% set n = namespace(s='a') %}{% for i in range(99) %}{% set n.s = n.s * 2 %}{% endfor %}",
      "{{ " + std::string(5000, '(') + "1" + std::string(5000, ')') + " }}",
  };
  for (const std::string& source : sources) {
    EXPECT_ERROR(render_chat(source, greeting_chat, {}, limits), "limit") << source.substr(0, 60);
  }
}

/// Splices the snippets that tests/chat compares with transformers.
TEST(ChatTemplate, AnyTemplateGivesWellMarkedTextOrAnError) {
  const std::string snippets = read_file("tests/chat/snippets.txt");
  const Json variables = parse_json(R"({"word": "héllo wörld", "numbers": [3, 1, 2],
      "user": {"name": "Zoë"}, "people": [{"name": "b", "age": 30}]})",
                                    "variables");
  std::vector<std::string> lines;
  for (size_t start = 0, end; (end = snippets.find('\n', start)) != std::string::npos;
       start = end + 1) {
    lines.push_back(snippets.substr(start, end - start));
  }
  std::mt19937 random(1);
  int rendered = 0;
  for (int round = 0; round < 1500; ++round) {
    std::string source = lines[random() % lines.size()];
    const std::string splice = snippets.substr(random() % snippets.size(), random() % 6);
    const size_t place = random() % source.size();
    source.replace(place, random() % 4, splice);
    try {
      const MarkedText text = render_chat(source, greeting_chat, {.variables = &variables},
                                          {.steps = 20'000, .output_bytes = 1 << 20});
      size_t end = 0;
      for (const MarkedText::Range& range : text.literal) {
        ASSERT_TRUE(end <= range.begin && range.begin < range.end) << source;
        end = range.end;
      }
      ASSERT_LE(end, text.text.size()) << source;
      ++rendered;
    } catch (const Error& error) {
      ASSERT_THAT(error.what(), HasSubstr("chat template")) << source;
    }
  }
  EXPECT_GT(rendered, 100);
}

}  // namespace
}  // namespace myna::testing
