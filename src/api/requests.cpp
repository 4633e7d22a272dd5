// Makes the engine's request for each kind of job.
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "api/boundary.h"
#include "api/job.h"
#include "engine/constraints.h"

namespace myna::api {
namespace {

Request read_reply_options(OptionReader& options) {
  Request request;
  options.read("max_tokens", request.max_tokens, -1);
  options.read("stop", request.stop_strings);
  options.read("ignore_eos", request.ignore_eos);
  options.read("show_special", request.show_special_tokens);
  options.read("cache_prompt", request.cache_prompt);
  options.read("logprobs", request.logprobs);
  SamplingOptions& sampling = request.sampling;
  options.read("seed", sampling.seed);
  options.read("temperature", sampling.temperature);
  options.read("top_k", sampling.top_k, 0);
  options.read("top_p", sampling.top_p);
  options.read("min_p", sampling.min_p);
  options.read("repeat_last_n", sampling.repeat_last_n, -1);
  options.read("repeat_penalty", sampling.repeat_penalty);
  options.read("presence_penalty", sampling.presence_penalty);
  options.read("frequency_penalty", sampling.frequency_penalty);
  return request;
}

void refuse_unenforced(const std::vector<std::string>& keywords, OptionReader& options) {
  bool is_allowed = false;
  options.read("allow_unenforced", is_allowed);
  if (keywords.empty() || is_allowed) return;
  fail(ErrorKind::Unsupported, "{} cannot be enforced; set allow_unenforced to go on without",
       fmt::join(keywords, ", "));
}

std::optional<Grammar> read_grammar(SharedModel& model, OptionReader& options) {
  const Json *schema = options.find("json_schema"), *regex = options.find("regex"),
             *gbnf = options.find("grammar");
  require((schema != nullptr) + (regex != nullptr) + (gbnf != nullptr) <= 1,
          "set only one of json_schema, regex and grammar");
  std::string text;
  options.read(regex ? "regex" : "grammar", text);
  std::optional<Grammar> grammar;
  if (schema) grammar = model.grammars().from_schema(*schema);
  if (regex) grammar = model.grammars().from_regex(text);
  if (gbnf) grammar = model.grammars().from_gbnf(text);
  refuse_unenforced(grammar ? grammar->unenforced() : std::vector<std::string>(), options);
  return grammar;
}

JobRequest continuation_request(SharedModel& model, std::vector<Token> prompt,
                                OptionReader& options) {
  Request request = read_reply_options(options);
  request.prompt = std::move(prompt);
  if (const auto grammar = read_grammar(model, options)) {
    request.constraint = constraint_from(GrammarMatcher(*grammar));
  }
  return {std::move(request)};
}

Json conversation_of(std::span<const myna_message> messages) {
  Json conversation = Json::array();
  for (const myna_message& message : messages) {
    const std::string origin = fmt::format("message {}", conversation.size());
    Json fields = message.json ? parse_json(message.json, origin) : Json::object();
    require(fields.is_object(), "{}: its json must be an object", origin);
    if (message.role) fields["role"] = message.role;
    if (message.content) fields["content"] = message.content;
    conversation.push_back(std::move(fields));
  }
  return conversation;
}

ReplyOptions read_chat_options(SharedModel& model, OptionReader& options) {
  ReplyOptions reply = {.tools = options.find("tools"),
                        .grammars = &model.grammars(),
                        .answer = read_grammar(model, options)};
  require(!reply.tools || reply.tools->is_array(), "the option 'tools' must be a list");
  if (const auto calls = options.choice("tool_choice", {"auto", "none", "required"})) {
    reply.calls = static_cast<ReplyOptions::Calls>(*calls);
  }
  options.read("parallel_tool_calls", reply.parallel_calls);
  options.read("reasoning_budget", reply.reasoning_budget, -1);
  return reply;
}

JobRequest chat_request(SharedModel& model, const Json& conversation, OptionReader& options) {
  const ReplyFormat& format = model.reply_format();
  const ReplyOptions reply = read_chat_options(model, options);
  const Json* given_variables = options.find("template_variables");
  Json variables = given_variables ? *given_variables : Json::object();
  require(variables.is_object(), "the option 'template_variables' must be an object");
  if (reply.reasoning_budget == 0) variables.emplace("enable_thinking", false);
  const MarkedText prompt =
      format.render(conversation, {.tools = reply.tools, .variables = &variables});
  const ReplyPlan plan = format.plan(prompt, reply);
  refuse_unenforced(plan.unenforced(), options);

  Request request = read_reply_options(options);
  request.prompt = model.engine().tokenizer().encode(prompt, {.add_special = false});
  request.shown_tokens = format.marker_tokens();
  if (auto constraint = plan.make_constraint()) {
    request.constraint = constraint_from(std::move(*constraint));
  }
  if (auto end = model.engine().loaded().chat_template->end_of_turn()) {
    request.stop_strings.push_back(*end);
  }
  return {std::move(request), plan.make_parser()};
}

std::vector<Token> given_tokens(const myna_token* tokens, size_t count) {
  const auto values = given(tokens, count, "tokens");
  return {values.begin(), values.end()};
}

template <class MakeRequest>
myna_error* start_job(myna_model* model, const myna_options* options, myna_job** job,
                      MakeRequest make_request) {
  return guarded([&] {
    output(job, "job");
    const std::shared_ptr<SharedModel>& shared = given(model, "model")->shared;
    OptionReader reader(options);
    JobRequest request = make_request(*shared, reader);
    reader.refuse_others();
    *job = new myna_job(shared, std::move(request));
  });
}

}  // namespace
}  // namespace myna::api

myna_error* myna_generate(myna_model* model, const char* text, size_t length,
                          const myna_options* options, myna_job** job) {
  using namespace myna::api;
  return start_job(model, options, job, [&](SharedModel& shared, OptionReader& reader) {
    return continuation_request(shared, shared.encode(text, length, reader), reader);
  });
}

myna_error* myna_generate_from_tokens(myna_model* model, const myna_token* tokens, size_t count,
                                      const myna_options* options, myna_job** job) {
  using namespace myna::api;
  return start_job(model, options, job, [&](SharedModel& shared, OptionReader& reader) {
    return continuation_request(shared, given_tokens(tokens, count), reader);
  });
}

myna_error* myna_chat(myna_model* model, const myna_message* messages, size_t count,
                      const myna_options* options, myna_job** job) {
  using namespace myna::api;
  return start_job(model, options, job, [&](SharedModel& shared, OptionReader& reader) {
    return chat_request(shared, conversation_of(given(messages, count, "messages")), reader);
  });
}

myna_error* myna_score(myna_model* model, const myna_token* tokens, size_t count,
                       const myna_options* options, myna_job** job) {
  using namespace myna::api;
  return start_job(model, options, job, [&](SharedModel&, OptionReader& reader) {
    JobRequest scoring = {
        {.prompt = given_tokens(tokens, count), .max_tokens = 0, .prompt_logprobs = 0}};
    reader.read("logprobs", scoring.request.prompt_logprobs);
    return scoring;
  });
}

myna_error* myna_embed(myna_model* model, const char* text, size_t length,
                       const myna_options* options, myna_job** job) {
  using namespace myna::api;
  return start_job(model, options, job, [&](SharedModel& shared, OptionReader& reader) {
    myna::require(myna_embedding_width(model) > 0,
                  "this model generates; to embed, load it with the option 'embeddings'");
    JobRequest embedding = {{.prompt = shared.encode(text, length, reader), .embeds = true}};
    if (reader.find("normalize")) reader.read("normalize", embedding.request.normalises.emplace());
    return embedding;
  });
}
