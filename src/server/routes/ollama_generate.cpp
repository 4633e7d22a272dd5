// Ollama's /api/chat and /api/generate.
#include <deque>

#include "server/infill_prompt.h"
#include "server/job_fields.h"
#include "server/prepare.h"
#include "server/routes/openai_shapes.h"
#include "server/routes/routes.h"
#include "server/run.h"

namespace myna::server::ollama {
namespace {

/// What one line, or a whole reply, has to say.
struct Output {
  std::string text;
  std::string thinking;
  List calls;
  std::span<const ScoredToken> scores;
};

OutputFormat read_format(const Field& field) {
  if (field.is_object()) return {OutputFormat::Kind::JsonSchema, field};
  if (field.choice({"", "json"}) == "json") return {OutputFormat::Kind::AnyObject, field};
  return {};
}

Conversation start_conversation(Call& call) {
  Conversation conversation(call);
  conversation.format = read_format(call.body["format"]);
  if (const Field think = call.body["think"]; think.is_boolean()) {
    conversation.reasoning.enabled = think.boolean();
  } else {
    conversation.set_effort(think);
  }
  return conversation;
}

/// Calls have no ids here, but some templates need them: results answer the calls in order.
void read_messages(const Field& list, std::vector<Message>& messages) {
  std::deque<std::string> unanswered;
  int calls = 0;
  for (const Field& field : list) {
    field["images"].refuse_if_set("this server reads only text");
    Message message{field["role"].text(), field["content"].text_or(""),
                    field["thinking"].text_or("")};
    if (message.role != "tool") unanswered.clear();
    for (const Field& call : field["tool_calls"]) {
      unanswered.push_back(call["id"].text_or(fmt::format("call_{}", calls++)));
      const Field function = call["function"];
      message.add_call(unanswered.back(), function["name"].text(), function["arguments"]);
    }
    if (message.role == "tool" && !unanswered.empty()) {
      message.extras.add("tool_call_id", field["tool_call_id"].text_or(unanswered.front()));
      unanswered.pop_front();
    }
    if (field["tool_name"]) message.extras.add("name", field["tool_name"].text());
    messages.push_back(std::move(message));
  }
}

Job read_options(Call& call) {
  Job job = read_job(call, call.body["options"], {"num_predict"});
  if (const Field shift = call.body["shift"]) {
    const int kept = job.request.shift_context_after.value_or(0);
    job.request.shift_context_after = shift.boolean() ? std::optional(kept) : std::nullopt;
  }
  if (call.body["logprobs"].boolean_or(false)) {
    job.request.logprobs = read_top_logprobs(call, call.body["top_logprobs"]);
  }
  return job;
}

/// Calls are sent whole, so one that a limit cut off is left out.
List whole_calls(const Reply& reply) {
  List calls;
  for (const Part& part : reply.parts) {
    if (part.kind != Part::Kind::Call || (reply.is_cut_short() && !is_json_object(part.text)))
      continue;
    const Object function{{"index", part.call_index},
                          {"name", part.call_name},
                          {"arguments", arguments_object(part.text)}};
    calls.add(Object{{"id", part.call_id}, {"function", function}});
  }
  return calls;
}

std::vector<Token> continued(const Tokenizer& tokenizer, std::vector<Token> earlier,
                             const std::vector<Token>& prompt) {
  const bool repeats_begin =
      !earlier.empty() && !prompt.empty() && prompt[0] == tokenizer.special_tokens().begin;
  earlier.insert(earlier.end(), prompt.begin() + repeats_begin, prompt.end());
  return earlier;
}

class Answer {
 public:
  Answer(Call& call, bool is_chat)
      : call_(call), is_chat_(is_chat), streams_(call.body["stream"].boolean_or(true)) {}

  /// A request with nothing to answer loads its model, or with a keep_alive of 0 unloads it.
  void load_or_unload() {
    const bool unloads = call_.idle_seconds() == 0.0;
    if (unloads) {
      call_.models.unload(call_.model_name(), call_.exchange.stop_token());
    } else {
      call_.model();
    }
    call_.reply(line({}, true).add("done_reason", unloads ? "unload" : "load"));
  }

  void run(const Job& job) {
    Run run(call_, job);
    if (!streams_) {
      const Reply reply = run.follow().front();
      const Output output{reply.joined(Part::Kind::Text), reply.joined(Part::Kind::Reasoning),
                          whole_calls(reply), reply.scores};
      return call_.reply(line(output, true).add_all(totals(job, reply)));
    }
    call_.begin_lines();
    // Every line must be JSON, so an empty piece of text keeps the stream alive.
    const Listener listener{
        .on_step = [&](const Reply& reply, const Step& step) { send_step(reply, step); },
        .keep_alive = [&] { call_.send_line(line({}, false)); }};
    const Reply reply = run.follow(listener).front();
    if (const List calls = whole_calls(reply); !calls.empty()) {
      call_.send_line(line({.calls = calls}, false));
    }
    call_.send_line(line({}, true).add_all(totals(job, reply)));
  }

 private:
  void send_step(const Reply& reply, const Step& step) {
    Output output;
    for (const Delta& delta : step.deltas) {
      if (delta.part.kind == Part::Kind::Text) output.text += delta.text;
      if (delta.part.kind == Part::Kind::Reasoning) output.thinking += delta.text;
    }
    if (step.token != nullptr && step.token->score) output.scores = {&reply.scores.back(), 1};
    if (output.text.empty() && output.thinking.empty() && output.scores.empty()) return;
    call_.send_line(line(output, false));
  }

  Object line(const Output& output, bool done) {
    Object said{{is_chat_ ? "content" : "response", output.text}};
    if (!output.thinking.empty()) said.add("thinking", output.thinking);
    if (!output.calls.empty()) said.add("tool_calls", output.calls);
    Object object{{"model", call_.model_name()}, {"created_at", iso_time(unix_time())}};
    object.add_all(is_chat_ ? Object{{"message", said.add("role", "assistant")}} : said);
    if (!output.scores.empty())
      object.add("logprobs", openai::describe_scores(call_, output.scores));
    return object.add("done", done);
  }

  Object totals(const Job& job, const Reply& reply) const {
    const auto nanoseconds = [](double seconds) { return static_cast<int64_t>(seconds * 1e9); };
    const Timings& timings = reply.finish.timings;
    const std::chrono::duration<double> total = Call::Clock::now() - started_;
    const double running =
        timings.queue_seconds + timings.prompt_seconds + timings.generation_seconds;
    Object object{{"done_reason", reply.is_cut_short() ? "length" : "stop"},
                  {"total_duration", nanoseconds(total.count())},
                  {"load_duration", nanoseconds(std::max(0.0, total.count() - running))},
                  {"prompt_eval_count", timings.prompt_tokens},
                  {"prompt_eval_duration", nanoseconds(timings.prompt_seconds)},
                  {"eval_count", timings.generated_tokens},
                  {"eval_duration", nanoseconds(timings.generation_seconds)}};
    if (is_chat_) return object;
    std::vector<Token> context = job.prompts[0];
    context.insert(context.end(), reply.tokens.begin(), reply.tokens.end());
    return object.add("context", context);
  }

  Call& call_;
  bool is_chat_;
  bool streams_;
  Call::Clock::time_point started_ = Call::Clock::now();
};

}  // namespace

void chat(Call& call) {
  Answer answer(call, true);
  if (call.body["messages"].size() == 0) return answer.load_or_unload();
  Conversation conversation = start_conversation(call);
  read_messages(call.body["messages"], conversation.messages);
  conversation.tools = openai::read_tools(call, call.body["tools"]);
  Job job = read_options(call);
  prepare_chat(call, conversation, job);
  answer.run(job);
}

void generate(Call& call) {
  const Field& body = call.body;
  body["images"].refuse_if_set("this server reads only text");
  body["template"].refuse_if_set("use raw, or start the server with --chat-template-file");
  Answer answer(call, false);
  const std::string prompt = body["prompt"].text_or("");
  const std::string suffix = body["suffix"].text_or("");
  if (prompt.empty() && suffix.empty()) return answer.load_or_unload();

  Job job = read_options(call);
  const ServedModel& model = call.model();
  Conversation conversation = start_conversation(call);
  const std::string system = body["system"].text_or("");
  const bool is_raw = body["raw"].boolean_or(system.empty() && !model.template_source());
  if (is_raw || !suffix.empty()) {
    job.prompts = {suffix.empty() ? model.tokenizer().encode({prompt}, {})
                                  : infill_prompt(model, {prompt, suffix})};
    prepare_completion(call, conversation.format, job);
  } else {
    if (!system.empty()) conversation.messages.push_back({"system", system});
    conversation.messages.push_back({"user", prompt});
    prepare_chat(call, conversation, job);
  }
  std::vector<Token> earlier;
  for (const Field& token : body["context"]) earlier.push_back(read_token(token, model));
  job.prompts[0] = continued(model.tokenizer(), std::move(earlier), job.prompts[0]);
  answer.run(job);
}

}  // namespace myna::server::ollama
