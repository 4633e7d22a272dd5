// OpenAI's text completions, with the scores of the prompt that evaluation tools need.
#include <algorithm>
#include <unordered_set>

#include "server/infill_prompt.h"
#include "server/job_fields.h"
#include "server/prepare.h"
#include "server/routes/openai_shapes.h"
#include "server/routes/routes.h"
#include "server/run.h"
#include "text/detokenizer.h"
#include "text/utf8.h"

namespace myna::server::openai {
namespace {

size_t count_characters(std::string_view text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xC0) != 0x80; });
}

/// Parts of characters are spelled out, so that they stay distinct as keys.
std::string token_label(const Tokenizer& tokenizer, Token token) {
  const std::string_view piece = tokenizer.piece(token);
  if (utf8::valid_length(piece) == piece.size()) return std::string(piece);
  std::string label = "bytes:";
  for (const char byte : piece) label += fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
  return label;
}

/// Collects the text and the parallel arrays of one choice, between one chunk and the next.
class ChoiceWriter {
 public:
  ChoiceWriter(Call& call, const Job& job) : call_(call), scored_(job.request.logprobs) {}

  void add_prompt(const Field& prompt, std::span<const Token> tokens, const Reply& reply) {
    const Tokenizer& tokenizer = call_.model().tokenizer();
    Detokenizer detokenizer(tokenizer, {.keep_special = true, .starts_text = true});
    // A BOS that the tokenizer added takes up no text.
    const bool skips_first = prompt.is_text() && tokenizer.is_special(tokens[0]) &&
                             !prompt.text().starts_with(tokenizer.piece(tokens[0]));
    for (size_t i = 0; i < tokens.size(); ++i) {
      if (scored_) add_score(tokens[i], i == 0 ? nullptr : &reply.prompt_scores.at(i - 1));
      if (i > 0 || !skips_first) add_text(detokenizer.push(tokens[i]));
    }
    text_ = prompt.is_text() ? prompt.text() : text_ + detokenizer.finish();
    offset_ = count_characters(text_);
  }

  void add_token(const TokenEvent& event) {
    if (event.score) {
      add_score(event.token, &*event.score);
      // Text can be held back for a stop string, so offsets follow the tokens' own bytes.
      const Tokenizer& tokenizer = call_.model().tokenizer();
      if (!tokenizer.is_special(event.token)) {
        offset_ += count_characters(tokenizer.piece(event.token));
      }
    }
    text_ += event.text;
  }

  bool empty() const { return text_.empty() && columns_.tokens.empty(); }

  Object take(size_t index, const Value& reason) {
    const Columns columns = std::exchange(columns_, {});
    const Object logprobs{{"tokens", columns.tokens},
                          {"token_logprobs", columns.logprobs},
                          {"top_logprobs", columns.tops},
                          {"text_offset", columns.offsets}};
    return {{"index", index},
            {"text", std::exchange(text_, {})},
            {"logprobs", scored_ ? Value(logprobs) : Value()},
            {"finish_reason", reason}};
  }

 private:
  struct Columns {
    List tokens, logprobs, tops, offsets;
  };

  void add_text(const std::string& text) {
    text_ += text;
    offset_ += count_characters(text);
  }

  void add_score(Token token, const ScoredToken* score) {
    const Tokenizer& tokenizer = call_.model().tokenizer();
    columns_.tokens.add(token_label(tokenizer, token));
    columns_.offsets.add(offset_);
    columns_.logprobs.add(score != nullptr ? Value(score->logprob) : Value());
    columns_.tops.add(score != nullptr ? Value(top_scores(tokenizer, *score)) : Value());
  }

  /// Where two tokens have one text, the likelier keeps it.
  static Object top_scores(const Tokenizer& tokenizer, const ScoredToken& score) {
    Object top;
    std::unordered_set<std::string> seen;
    const auto add = [&](Token token, float logprob) {
      const auto [label, is_new] = seen.insert(token_label(tokenizer, token));
      if (is_new) top.add(*label, logprob);
    };
    for (const TokenScore& other : score.top) add(other.token, other.logprob);
    add(score.token, score.logprob);
    return top;
  }

  Call& call_;
  bool scored_;
  std::string text_;
  Columns columns_;
  size_t offset_ = 0;
};

Job read_completion_job(Call& call, const std::vector<Field>& prompts, bool echoes) {
  const Field& body = call.body;
  Job job = read_job(call, body, {"max_tokens", "max_completion_tokens", "n_predict"});
  read_copies(call, job);
  if (body["best_of"] && body["best_of"].integer() > job.copies) body["best_of"].refuse_if_set();
  body["prompt_logprobs"].refuse_if_set("use echo with logprobs");
  if (const Field logprobs = body["logprobs"]; logprobs.is_boolean()) {
    if (logprobs.boolean()) job.request.logprobs = 0;
  } else if (logprobs) {
    job.request.logprobs = read_top_logprobs(call, logprobs);
  } else {
    read_native_logprobs(call, job);
  }
  if (echoes) job.request.prompt_logprobs = job.request.logprobs;

  const std::string suffix = body["suffix"].text_or("");
  if (echoes && !suffix.empty()) body["suffix"].reject("cannot be combined with echo");
  for (const Field& prompt : prompts) {
    job.prompts.push_back(suffix.empty() ? read_tokens(prompt, call.model(), {})
                                         : infill_prompt(call.model(), {prompt.text(), suffix}));
  }
  prepare_completion(call, read_output_format(body), job);
  return job;
}

}  // namespace

void complete(Call& call) {
  const std::vector<Field> prompts = split_prompts(call.body["prompt"]);
  const bool echoes = call.body["echo"].boolean_or(false);
  const bool streams = wants_stream(call.body);
  const Job job = read_completion_job(call, prompts, echoes);
  Run run(call, job);

  const Object head = envelope(call, "cmpl-", "text_completion");
  std::vector<ChoiceWriter> writers(prompts.size() * job.copies, ChoiceWriter(call, job));
  const auto chunk = [&](const Reply& reply, const Value& reason) {
    return stream_chunk(call, head, writers[reply.index].take(reply.index, reason), reply);
  };
  const auto on_prompt = [&](const Reply& reply, const PromptEvent& event) {
    if (!echoes || event.done_tokens < event.total_tokens) return;
    const size_t index = reply.prompt_index;
    writers[reply.index].add_prompt(prompts[index], job.prompts[index], reply);
  };
  const auto on_step = [&](const Reply& reply, const Step& step) {
    if (step.token != nullptr) writers[reply.index].add_token(*step.token);
    if (streams && !writers[reply.index].empty()) call.send_event(chunk(reply, {}));
  };
  const auto on_finish = [&](const Reply& reply) {
    if (streams) call.send_event(chunk(reply, finish_reason(reply)));
  };
  if (streams) call.begin_events();
  const auto replies = run.follow({on_prompt, on_step, on_finish, [&] { call.send_comment(); }});
  if (streams) return end_stream(call, head, job, replies);

  List choices;
  for (const Reply& reply : replies) {
    choices.add(writers[reply.index].take(reply.index, finish_reason(reply)));
  }
  call.reply(Object(head).add("choices", choices).add_all(usage_and_timings(job, replies)));
}

}  // namespace myna::server::openai
