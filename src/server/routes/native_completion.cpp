// llama-server's /completion and /infill.
#include <map>

#include "server/infill_prompt.h"
#include "server/job_fields.h"
#include "server/prepare.h"
#include "server/routes/openai_shapes.h"
#include "server/routes/routes.h"
#include "server/run.h"

namespace myna::server::native {
namespace {

const char* stop_type(const Reply& reply) {
  if (reply.is_cut_short()) return "limit";
  return reply.finish.reason == FinishReason::StopString ? "word" : "eos";
}

/// Only the members at these paths, each under its path as one key.
Object select_members(const Object& result, const std::vector<std::string>& paths) {
  const Field root = Field::parse(result.text(), "the reply");
  std::map<std::string, Field> selected;
  for (const std::string& path : paths) {
    Field field = root;
    for (size_t begin = 0; begin <= path.size();) {
      const size_t end = std::min(path.find('/', begin), path.size());
      field = field.is_object() ? field[path.substr(begin, end - begin)] : Field();
      begin = end + 1;
    }
    if (field) selected[path] = field;
  }
  Object object;
  for (const auto& [path, field] : selected) object.add(path, field);
  return object;
}

class Completion {
 public:
  explicit Completion(Call& call)
      : call_(call), job_(read_job(call, call.body, {"n_predict", "max_tokens"})) {
    read_copies(call, job_);
    read_native_logprobs(call, job_);
    call.body["stream"].read(streams_);
    call.body["return_tokens"].read(returns_tokens_);
    call.body["return_progress"].read(returns_progress_);
    call.body["timings_per_token"].read(times_each_token_);
    call.body["response_fields"].read(wanted_paths_);
  }

  void answer(std::vector<std::vector<Token>> prompts) {
    job_.prompts = std::move(prompts);
    prepare_completion(call_, read_output_format(call_.body), job_);
    Run run(call_, job_);
    if (streams_) return stream(run);
    std::vector<Object> results;
    for (const Reply& reply : run.follow()) results.push_back(result(reply));
    call_.reply(results.size() == 1 ? Value(results.front()) : Value(results));
  }

 private:
  void stream(Run& run) {
    const auto on_prompt = [&](const Reply& reply, const PromptEvent& event) {
      if (!returns_progress_) return;
      const Object progress{{"total", event.total_tokens},
                            {"cache", event.cached_tokens},
                            {"processed", event.done_tokens},
                            {"time_ms", int64_t(reply.finish.timings.prompt_seconds * 1e3)}};
      call_.send_event(common(reply, "", {}, false).add("prompt_progress", progress));
    };
    const auto on_step = [&](const Reply& reply, const Step& step) {
      if (step.token == nullptr) return;
      Object chunk = common(reply, step.token->text, {step.token->token}, false);
      if (step.token->score) add_scores(chunk, {&reply.scores.back(), 1});
      if (times_each_token_) chunk.add("timings", reply.timings());
      call_.send_event(chunk);
    };
    call_.begin_events();
    run.follow({on_prompt, on_step, [&](const Reply& reply) { call_.send_event(result(reply)); },
                [&] { call_.send_comment(); }});
  }

  Object common(const Reply& reply, const std::string& text, const std::vector<Token>& tokens,
                bool is_last) const {
    return {{"index", reply.index},
            {"content", text},
            {"tokens", tokens},
            {"stop", is_last},
            {"id_slot", job_.slot},
            {"tokens_predicted", reply.tokens.size()},
            {"tokens_evaluated", reply.finish.timings.prompt_tokens}};
  }

  void add_scores(Object& object, std::span<const ScoredToken> scores) {
    object.add("completion_probabilities", openai::describe_scores(call_, scores));
  }

  Object result(const Reply& reply) {
    const std::string text = reply.joined(Part::Kind::Text);
    const std::vector<Token>& prompt = job_.prompts[reply.prompt_index];
    const auto& tokenizer = call_.model().engine().loaded().tokenizer;
    Object object =
        common(reply, streams_ ? "" : text,
               returns_tokens_ && !streams_ ? reply.tokens : std::vector<Token>(), true);
    object.add_all({{"model", call_.model().name()},
                    {"generation_settings", describe_settings(job_.request)},
                    {"prompt", tokenizer ? tokenizer->decode(prompt, true) : ""},
                    {"has_new_line", text.find('\n') != std::string::npos},
                    {"truncated", reply.finish.reason == FinishReason::ContextFull ||
                                      reply.finish.timings.context_shifts > 0},
                    {"stop_type", stop_type(reply)},
                    {"stopping_word", reply.finish.stop_string},
                    // As in llama-server: what was computed, which leaves out the last token.
                    {"tokens_cached", prompt.size() + std::max<size_t>(reply.tokens.size(), 1) - 1},
                    {"timings", reply.timings()}});
    if (!streams_ && !reply.scores.empty()) add_scores(object, reply.scores);
    return wanted_paths_.empty() ? object : select_members(object, wanted_paths_);
  }

  Call& call_;
  Job job_;
  bool streams_ = false;
  bool returns_tokens_ = false;
  bool returns_progress_ = false;
  bool times_each_token_ = false;
  std::vector<std::string> wanted_paths_;
};

}  // namespace

void complete(Call& call) {
  Completion completion(call);
  std::vector<std::vector<Token>> prompts;
  for (const Field& prompt : split_prompts(call.body["prompt"])) {
    prompts.push_back(read_tokens(prompt, call.model(), {}));
  }
  completion.answer(std::move(prompts));
}

void infill(Call& call) {
  const Field& body = call.body;
  Infill infill{body["input_prefix"].text() + body["prompt"].text_or(""),
                body["input_suffix"].text()};
  for (const Field& file : body["input_extra"]) {
    infill.files.push_back({file["filename"].text_or("tmp"), file["text"].text()});
  }
  Completion(call).answer({infill_prompt(call.model(), infill)});
}

}  // namespace myna::server::native
