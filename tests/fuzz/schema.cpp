// Any JSON as a schema gives an error or a grammar whose output is JSON.
#include <nlohmann/json.hpp>

#include <cstdlib>

#include "fuzz/grammar_walk.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto output = myna::testing::walk_grammar([&](const myna::GrammarCompiler& compiler) {
    return compiler.from_schema(myna::parse_json(std::string(data, data + size), "schema"));
  });
  if (output && !myna::Json::accept(*output)) std::abort();
  return 0;
}
