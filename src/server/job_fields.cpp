#include "server/job_fields.h"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace myna::server {
namespace {

/// llama.cpp's clients ask for a random seed by -1, which it prints as this.
constexpr int64_t random_seed_mark = UINT32_MAX;

/// Lists the settings that are one number, for both reading and describing them.
template <class Sampling, class Visit>
void for_each_number(Sampling& sampling, Visit visit) {
  visit("temperature", sampling.temperature);
  visit("dynatemp_range", sampling.dynamic_temperature_range);
  visit("dynatemp_exponent", sampling.dynamic_temperature_exponent);
  visit("top_k", sampling.top_k);
  visit("top_p", sampling.top_p);
  visit("min_p", sampling.min_p);
  visit("typical_p", sampling.typical_p);
  visit("top_n_sigma", sampling.top_n_sigma);
  visit("xtc_probability", sampling.xtc_probability);
  visit("xtc_threshold", sampling.xtc_threshold);
  visit("min_keep", sampling.min_keep);
  visit("repeat_last_n", sampling.repeat_last_n);
  visit("repeat_penalty", sampling.repeat_penalty);
  visit("presence_penalty", sampling.presence_penalty);
  visit("frequency_penalty", sampling.frequency_penalty);
  visit("dry_multiplier", sampling.dry_multiplier);
  visit("dry_base", sampling.dry_base);
  visit("dry_allowed_length", sampling.dry_allowed_length);
  visit("dry_penalty_last_n", sampling.dry_last_n);
  visit("mirostat", sampling.mirostat);
  visit("mirostat_tau", sampling.mirostat_tau);
  visit("mirostat_eta", sampling.mirostat_eta);
}

void add_bias(const std::vector<Token>& tokens, const Field& amount, SamplingOptions& sampling) {
  float bias = -INFINITY;
  if (!amount.is_boolean() || amount.boolean()) amount.required().read(bias);
  for (const Token token : tokens) sampling.logit_bias.push_back({token, bias});
}

/// OpenAI's {"id": bias}, or llama.cpp's [[id or text, bias or false]].
void read_logit_bias(const Field& field, const ServedModel& model, SamplingOptions& sampling) {
  const auto encode = [&](const std::string& text) {
    return model.tokenizer().encode({text}, {.add_special = false, .parse_special = false});
  };
  if (field.is_list()) {
    for (const Field& pair : field) {
      const Field target = pair.at(0);
      add_bias(target.is_text() ? encode(target.text()) : std::vector{read_token(target, model)},
               pair.at(1), sampling);
    }
    return;
  }
  for (const auto& [key, amount] : field.members()) {
    Token token = -1;
    const char* end = key.data() + key.size();
    const bool is_id = std::from_chars(key.data(), end, token).ptr == end;
    if (is_id && (token < 0 || token >= model.model().vocabulary_size)) {
      amount.reject("names a token outside the vocabulary");
    }
    add_bias(is_id ? std::vector{token} : encode(key), amount, sampling);
  }
}

void read_stages(const Field& field, SamplingOptions& sampling) {
  if (!field) return;
  sampling.stages.clear();
  for (const Field& name : field) {
    // Editors always list it, and it only steers towards ending sooner.
    if (name.text() != "infill") sampling.stages.push_back(sampler_stage_named(name.text()));
  }
}

void read_sampling(Call& call, const Field& fields, SamplingOptions& sampling) {
  for_each_number(sampling, [&](const char* name, auto& value) { fields[name].read(value); });
  fields["repetition_penalty"].read(sampling.repeat_penalty);
  fields["dry_sequence_breakers"].read(sampling.dry_sequence_breakers);
  if (const Field field = fields["seed"]) {
    const int64_t seed = field.integer(INT64_MIN, INT64_MAX);
    sampling.seed = seed;
    if (seed == -1 || seed == random_seed_mark) sampling.seed.reset();
  }
  read_logit_bias(fields["logit_bias"], call.model(), sampling);
  read_stages(fields["samplers"], sampling);
}

}  // namespace

Job read_job(Call& call, const Field& fields,
             std::initializer_list<std::string_view> length_names) {
  for (const char* name : {"lora", "post_sampling_probs", "min_tokens", "use_beam_search",
                           "stop_token_ids", "truncate_prompt_tokens", "grammar_lazy", "n_discard",
                           "allowed_token_ids", "bad_words", "include_stop_str_in_output"}) {
    fields[name].refuse_if_set();
  }
  if (const Field target = fields["adaptive_target"]; target && target.number() >= 0) {
    target.reject("is not supported");
  }
  Job job{.request = call.model().defaults().request};
  read_sampling(call, fields, job.request.sampling);
  // -1 asks for no limit and -2 to fill the context. Both leave the server's own limit.
  const Field length = fields.any_of(length_names);
  if (const int64_t tokens = length ? length.integer(-2, INT64_MAX) : -1; tokens >= 0) {
    job.request.max_tokens = static_cast<int>(std::min<int64_t>(tokens, INT32_MAX));
  }
  read_stop_strings(call, fields["stop"], job);
  if (const Field keep = fields.any_of({"n_keep", "num_keep"});
      keep && job.request.shift_context_after) {
    const int64_t tokens = keep.integer(-1);
    job.request.shift_context_after = tokens < 0 ? INT32_MAX : static_cast<int>(tokens);
  }
  if (const Field slot = fields["id_slot"]) {
    const int slots = call.model().engine().options().max_sequences;
    job.slot = static_cast<int>(std::max<int64_t>(slot.integer(), 0) % slots);
  }
  fields["ignore_eos"].read(job.request.ignore_eos);
  fields["cache_prompt"].read(job.request.cache_prompt);
  fields["n_indent"].read(job.line_limits.least_indent);
  fields["t_max_predict_ms"].read(job.line_limits.max_milliseconds);
  return job;
}

void read_stop_strings(Call& call, const Field& field, Job& job) {
  std::vector<std::string>& stops = job.request.stop_strings;
  field.read(stops);
  const RequestLimits& limits = call.settings.limits;
  field.check_limit(stops.size(), limits.stop_strings, "strings", "--max-stop-strings");
  for (const std::string& stop : stops) {
    field.check_limit(stop.size(), limits.stop_string_bytes, "bytes in one string",
                      "--max-stop-bytes");
  }
  std::erase(stops, "");
}

void read_copies(Call& call, Job& job) {
  if (const Field n = call.body.any_of({"n", "n_cmpl"}))
    job.copies = static_cast<int>(n.integer(1));
}

int read_top_logprobs(Call& call, const Field& field) {
  const int64_t count = field ? field.integer(0) : 0;
  field.check_limit(count, call.settings.limits.top_logprobs, "tokens", "--max-logprobs");
  return static_cast<int>(count);
}

void read_native_logprobs(Call& call, Job& job) {
  const int top = read_top_logprobs(call, call.body["n_probs"]);
  if (top > 0) job.request.logprobs = top;
}

Token read_token(const Field& field, const ServedModel& model) {
  return static_cast<Token>(field.integer(0, model.model().vocabulary_size - 1));
}

std::vector<Token> read_tokens(const Field& field, const ServedModel& model,
                               EncodeOptions options) {
  if (field.is_object()) {
    field["multimodal_data"].refuse_if_set("this server reads only text");
    return model.tokenizer().encode({field["prompt_string"].text()}, options);
  }
  if (!field.is_list()) return model.tokenizer().encode({field.text()}, options);
  std::vector<Token> tokens;
  for (const Field& item : field) {
    if (item.is_text()) {
      const std::vector<Token> encoded = model.tokenizer().encode({item.text()}, options);
      tokens.insert(tokens.end(), encoded.begin(), encoded.end());
    } else {
      tokens.push_back(read_token(item, model));
    }
    options.add_special = false;
  }
  return tokens;
}

std::vector<Field> split_prompts(const Field& field) {
  if (!field.required().is_list()) return {field};
  if (field.size() == 0) field.reject("must not be empty");
  std::vector<Field> prompts;
  for (const Field& item : field) {
    if (item.is_number()) return {field};
    prompts.push_back(item);
  }
  return prompts;
}

Object describe_settings(const Request& request) {
  const SamplingOptions& sampling = request.sampling;
  Object settings{{"seed", sampling.seed.value_or(random_seed_mark)}};
  for_each_number(sampling, [&](const char* name, auto value) { settings.add(name, value); });
  List stages;
  for (const SamplerStage stage : sampling.stages) stages.add(sampler_stage_name(stage));
  return settings.add_all({{"dry_sequence_breakers", sampling.dry_sequence_breakers},
                           {"samplers", stages},
                           {"stop", request.stop_strings},
                           {"max_tokens", request.max_tokens},
                           {"n_predict", request.max_tokens},
                           {"ignore_eos", request.ignore_eos},
                           {"n_probs", request.logprobs.value_or(0)}});
}

}  // namespace myna::server
