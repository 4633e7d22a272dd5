#include "engine/request_checks.h"

#include "text/utf8.h"

namespace myna {
namespace {

constexpr size_t most_stop_strings = 1024;
constexpr size_t most_stop_bytes = 4096;
constexpr int most_top_logprobs = 1024;

void check_prompt(const Request& request, const Model& model, const PlanOptions& limits) {
  const int length = static_cast<int>(request.prompt.size());
  require(length > 0, "the prompt has no tokens");
  if (model.program.find_entry("encode") >= 0) {
    if (length > limits.max_positions) throw PromptTooLong(length, limits.max_positions);
    require(length <= limits.max_tokens,
            "the prompt has {} tokens, but the encoder reads at most {} at once (-ub)", length,
            limits.max_tokens);
    if (request.prompt_logprobs || request.shift_context_after) {
      fail(ErrorKind::Unsupported,
           "a model with an encoder cannot score prompts or shift contexts");
    }
    require(limits.max_positions >= 2, "the context (-c) has no room for a reply");
  } else if (length + (request.max_tokens != 0) > limits.max_positions) {
    throw PromptTooLong(length, limits.max_positions);
  }
  for (const Token token : request.prompt) {
    require(token >= 0 && token < model.vocabulary_size,
            "the prompt holds the token {}, but the model has {}", token, model.vocabulary_size);
  }
}

}  // namespace

PromptTooLong::PromptTooLong(int prompt_tokens, int context_length)
    : Error(ErrorKind::InvalidInput,
            fmt::format("the prompt is too long: its {} tokens leave no room for a reply in a "
                        "context of {} (-c)",
                        prompt_tokens, context_length)),
      prompt_tokens(prompt_tokens),
      context_length(context_length) {}

void check_request(const Request& request, const LoadedModel& loaded, const PlanOptions& limits) {
  if (loaded.model.program.find_entry("generate") < 0) {
    fail(ErrorKind::Unsupported, "this model does not generate text");
  }
  check_prompt(request, loaded.model, limits);
  check_sampling_options(request.sampling, loaded.model.vocabulary_size);
  require(request.max_tokens >= -1, "the token limit must be -1 or more, not {}",
          request.max_tokens);
  require(request.shift_context_after.value_or(0) >= 0, "the tokens to keep cannot be negative");
  for (const std::optional<int>& count : {request.logprobs, request.prompt_logprobs}) {
    require(count.value_or(0) >= 0 && count.value_or(0) <= most_top_logprobs,
            "the top log-probabilities must number from 0 to {}, not {}", most_top_logprobs,
            count.value_or(0));
  }
  require(request.stop_strings.size() <= most_stop_strings,
          "there are {} stop strings; the limit is {}", request.stop_strings.size(),
          most_stop_strings);
  for (const std::string& stop : request.stop_strings) {
    require(loaded.tokenizer != nullptr, "stop strings need a model with a tokenizer");
    require(stop.size() <= most_stop_bytes, "a stop string has {} bytes; the limit is {}",
            stop.size(), most_stop_bytes);
    require(utf8::valid_length(stop) == stop.size(), "a stop string is not valid UTF-8");
  }
}

}  // namespace myna
