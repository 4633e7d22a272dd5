#include "engine/request_checks.h"

#include "engine/plan_sizing.h"
#include "model/decision_model.h"
#include "text/utf8.h"

namespace myna {
namespace {

void check_task(const Request& request, const Model& model) {
  if (model.decisions && model.embedder && !request.first_row) throw OnlyDecides();
  if (request.embeds && !model.embedder) {
    fail(ErrorKind::Unsupported, "this model was not loaded for embeddings: add --embeddings");
  }
  if (!request.embeds && model.program.find_entry("generate") < 0) {
    fail(ErrorKind::Unsupported, "this model gives embeddings or scores, and does not generate");
  }
  if (request.embeds || model.program.find_entry("encode") >= 0) {
    if (request.prompt_logprobs) fail(ErrorKind::Unsupported, "this model cannot score a prompt");
  }
}

void check_prompt(const Request& request, const Model& model, const PlanOptions& limits) {
  const int length = static_cast<int>(request.prompt.size());
  require(length > 0, "the prompt has no tokens");
  const bool has_encoder = model.program.find_entry("encode") >= 0;
  const bool leaves_room = !has_encoder && !request.embeds && request.max_tokens != 0;
  if (length + leaves_room > limits.max_positions) {
    throw PromptTooLong(length, limits.max_positions);
  }
  require(length <= limits.max_tokens || !reads_at_once(model),
          "the prompt has {} tokens, but this model reads at most {} at once (-ub)", length,
          limits.max_tokens);
  require(!has_encoder || limits.max_positions >= 2, "the context (-c) has no room for a reply");
  for (const Token token : request.prompt) {
    const Token plain = request.embeds && token >= 0 ? token & ~second_segment : token;
    require(plain >= 0 && plain < model.vocabulary_size,
            "the prompt holds the token {}, but the model has {}", token, model.vocabulary_size);
  }
}

}  // namespace

PromptTooLong::PromptTooLong(int prompt_tokens, int context_length)
    : Error(ErrorKind::InvalidInput,
            fmt::format("the prompt is too long: its {} tokens {} a context of {} (-c)",
                        prompt_tokens,
                        prompt_tokens > context_length ? "exceed" : "leave no room for a reply in",
                        context_length)),
      prompt_tokens(prompt_tokens),
      context_length(context_length) {}

void check_request(const Request& request, const LoadedModel& loaded, const PlanOptions& limits) {
  check_task(request, loaded.model);
  check_prompt(request, loaded.model, limits);
  const int first_row = request.first_row.value_or(0);
  require(first_row >= 0 && first_row < std::ssize(request.prompt),
          "the first row lies outside the prompt");
  for (const Token token : request.wanted_logits) {
    require(!request.embeds && request.max_tokens == 0, "logits come only in place of a reply");
    require(token >= 0 && token < loaded.model.vocabulary_size, "there is no token {}", token);
  }
  check_sampling_options(request.sampling, loaded.model.vocabulary_size);
  require(request.max_tokens >= -1, "the token limit must be -1 or more, not {}",
          request.max_tokens);
  require(request.shift_context_after.value_or(0) >= -1, "the tokens to keep must be -1 or more");
  for (const std::optional<int>& count : {request.logprobs, request.prompt_logprobs}) {
    require(count.value_or(0) >= 0, "the number of top log-probabilities cannot be negative");
  }
  for (const std::string& stop : request.stop_strings) {
    require(loaded.tokenizer != nullptr, "stop strings need a model with a tokenizer");
    require(utf8::valid_length(stop) == stop.size(), "a stop string is not valid UTF-8");
  }
}

}  // namespace myna
