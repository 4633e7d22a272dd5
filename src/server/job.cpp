#include "server/job.h"

#include "server/field.h"

namespace myna::server {

std::string Reply::joined(Part::Kind kind) const {
  std::string text;
  for (const Part& part : parts) {
    if (part.kind == kind) text += part.text;
  }
  return text;
}

bool Reply::is_cut_short() const {
  return finish.reason == FinishReason::TokenLimit || finish.reason == FinishReason::ContextFull;
}

bool Reply::asks_for_tools() const {
  if (calls == 0 || is_cut_short()) return false;
  return parts.back().kind != Part::Kind::Call || is_json_object(parts.back().text);
}

Object Reply::timings() const {
  const Timings& measured = finish.timings;
  Object result{{"cache_n", measured.cached_tokens}};
  const auto add_phase = [&](const std::string& name, int tokens, int timed, double seconds) {
    result.add(name + "_n", tokens)
        .add(name + "_ms", seconds * 1e3)
        .add(name + "_per_token_ms", timed > 0 ? seconds * 1e3 / timed : 0.0)
        .add(name + "_per_second", timed > 0 && seconds > 0 ? timed / seconds : 0.0);
  };
  const int computed = measured.prompt_tokens - measured.cached_tokens;
  add_phase("prompt", computed, computed, measured.prompt_seconds);
  // The first token comes with the prompt, before the clock for generating starts.
  add_phase("predicted", measured.generated_tokens, measured.generated_tokens - 1,
            measured.generation_seconds);
  if (measured.context_shifts > 0) result.add("context_shifts", measured.context_shifts);
  if (measured.drafted_tokens > 0) {
    result.add("draft_n", measured.drafted_tokens)
        .add("draft_n_accepted", measured.accepted_draft_tokens);
  }
  return result;
}

bool is_json_object(const std::string& text) {
  try {
    return Field::parse(text, "arguments").is_object();
  } catch (const Error&) {
    return false;
  }
}

Value arguments_object(const std::string& text) {
  return is_json_object(text) ? Value(Field::parse(text, "arguments")) : Value(Object());
}

}  // namespace myna::server
