// Any bytes as a template: rendering gives text or an Error. tests/chat/snippets.txt and published
// templates make good seeds.
#include <cstdint>
#include <string_view>

#include "base/error.h"
#include "text/jinja/json_values.h"
#include "text/jinja/template.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace myna::jinja;
  const Limits limits{.steps = 5'000, .output_bytes = 1 << 16};
  const Value variables = from_json_text(
      R"({"word": "héllo wörld", "numbers": [3, 1, 2], "user": {"name": "Zoë", "age": 30.5},
          "people": [{"name": "b", "age": 30}], "messages": [{"role": "user", "content": "Hi"}]})",
      true);
  try {
    const std::string_view source(reinterpret_cast<const char*>(data), size);
    Template(source, "input", limits).render(variables.dict(), 0, limits);
  } catch (const myna::Error&) {
    return 0;
  }
  return 0;
}
