// A test program: renders a JSON array of cases from standard input, and prints an array of
// {"text": ...} or {"error": ...}. It lets Python compare many templates with transformers at once.
#include <nlohmann/json.hpp>

#include <cstdio>

#include "base/error.h"
#include "base/file.h"
#include "text/chat_template.h"

namespace myna {
namespace {

Json render_case(const Json& test) {
  const ChatTemplateSources sources{.special_tokens = test.at("special_tokens")};
  const ChatTemplate chat(sources, test.at("template").get<std::string>());
  ChatOptions options{.tools = &test.at("tools"), .variables = &test.at("variables")};
  if (test.at("ending") == "continue") options.ending = ChatOptions::Ending::ContinueFinalMessage;
  if (test.at("ending") == "closed") options.ending = ChatOptions::Ending::Closed;
  options.now = test.at("now").get<std::time_t>();
  return chat.render(test.at("messages"), options).text;
}

}  // namespace
}  // namespace myna

int main() {
  myna::Json results = myna::Json::array();
  for (const myna::Json& test : myna::parse_json(myna::read_file("/dev/stdin"), "the input")) {
    try {
      results.push_back({{"text", myna::render_case(test)}});
    } catch (const myna::Error& error) {
      results.push_back({{"error", error.what()}});
    }
  }
  std::puts(myna::dump_json(results).c_str());
}
