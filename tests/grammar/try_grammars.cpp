// Lets Python scripts try grammars: try_grammars [MODEL] < jobs.json > results.json
//
// A job has a "schema", "regex" or "gbnf". Its result has an "error", or else "unenforced" and:
//   for "texts"    "accepted": whether each is a whole output
//   for "samples"  "outputs": up to that many random ones (not with MODEL)
//   for "timed"    a text: its "tokens", and the "compile_seconds" and "mask_seconds" that it took
#include <nlohmann/json.hpp>

#include <cstdio>
#include <ctime>

#include "base/error.h"
#include "base/file.h"
#include "checkpoint/checkpoint.h"
#include "text/grammar/word_list.h"

namespace myna::testing {
namespace {

double processor_seconds() {
  timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

Grammar compile_job(const GrammarCompiler& compiler, const Json& job) {
  if (job.contains("regex")) return compiler.from_regex(job["regex"].get<std::string>());
  if (job.contains("gbnf")) return compiler.from_gbnf(job["gbnf"].get<std::string>());
  return compiler.from_schema(job.at("schema"), {.open_objects = job.value("open", false)});
}

/// All that a request pays on the generating thread, from a new matcher on.
double time_masks(const Grammar& grammar, const std::vector<Token>& tokens) {
  const double start = processor_seconds();
  GrammarMatcher matcher(grammar);
  for (const Token token : tokens) {
    require(is_allowed(matcher.allowed_tokens(), token) && matcher.accept(token),
            "token {} of the timed text is refused", token);
  }
  require(matcher.is_complete(), "the timed text is unfinished");
  return processor_seconds() - start;
}

Json run_job(const GrammarCompiler& compiler, const Tokenizer& tokenizer, const Json& job) {
  const double start = processor_seconds();
  const Grammar grammar = compile_job(compiler, job);
  Json result = {{"compile_seconds", processor_seconds() - start},
                 {"unenforced", grammar.unenforced()},
                 {"accepted", Json::array()},
                 {"outputs", Json::array()}};
  GrammarMatcher matcher(grammar);
  const GrammarMatcher::Position beginning = matcher.position();
  for (const Json& text : job.value("texts", Json::array())) {
    result["accepted"].push_back(matcher.accept_text(text.get<std::string>()) &&
                                 matcher.is_complete());
    matcher.rewind(beginning);
  }
  std::mt19937 random(job.value("seed", 1));
  for (int count = job.value("samples", 0); count > 0; --count) {
    if (auto text = random_output(matcher, tokenizer, random)) result["outputs"].push_back(*text);
    matcher.rewind(beginning);
  }
  if (job.contains("timed")) {
    const auto tokens = tokenizer.encode({job["timed"].get<std::string>()}, {false, false});
    result["tokens"] = tokens.size();
    result["mask_seconds"] = time_masks(grammar, tokens);
  }
  return result;
}

}  // namespace
}  // namespace myna::testing

int main(int count, char** arguments) {
  using namespace myna;
  const std::shared_ptr<const Tokenizer> tokenizer =
      count > 1 ? load_tokenizer(open_checkpoint(arguments[1]))
                : std::make_shared<myna::testing::WordList>();
  const GrammarCompiler compiler(tokenizer);
  Json results = Json::array();
  for (const Json& job : parse_json(read_file("/dev/stdin"), "jobs")) {
    try {
      results.push_back(myna::testing::run_job(compiler, *tokenizer, job));
    } catch (const Error& error) {
      results.push_back({{"error", error.what()}});
    }
  }
  // This throws on output that is not UTF-8.
  std::puts(results.dump().c_str());
}
