#include "engine/decisions/decide.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

#include "engine/decisions/head.h"
#include "engine/plan_sizing.h"
#include "text/reply_format.h"

namespace myna {
namespace {

/// A shorter common start does not repay a step of its own.
constexpr size_t least_shared_tokens = 16;

size_t shared_start(std::span<const decisions::Reading> readings) {
  const std::vector<Token>& first = readings[0].prompt;
  size_t length = first.size();
  for (const decisions::Reading& reading : readings) {
    const std::vector<Token>& prompt = reading.prompt;
    const size_t unread = reading.labels.empty() ? reading.first_row : prompt.size() - 1;
    const auto end = std::mismatch(prompt.begin(), prompt.end(), first.begin(), first.end()).first;
    length = std::min({length, unread, static_cast<size_t>(end - prompt.begin())});
  }
  return length;
}

class EngineHost : public decisions::Host {
 public:
  EngineHost(Engine& engine, const DecisionOptions& options)
      : engine_(engine), model_(engine.loaded().model), options_(options) {}

  int64_t input_tokens() const { return input_tokens_; }

  void check_length(size_t tokens) override {
    check_stop();
    const int own = model_.decisions->longest_prompt;
    const int longest =
        own > 0 ? std::min(own, engine_.context_length()) : engine_.context_length();
    if (std::cmp_greater(tokens, longest)) throw PromptTooLong(static_cast<int>(tokens), longest);
  }

  std::vector<std::vector<float>> read(std::vector<decisions::Reading> readings) override {
    if (turn_) turn_.unlock();
    for (const decisions::Reading& reading : readings) {
      check_length(reading.prompt.size());
      input_tokens_ += std::ssize(reading.prompt);
    }
    if (readings.size() > 1 && can_fork()) read_shared_start(readings);
    std::vector<Generation> generations;
    generations.reserve(readings.size());
    for (decisions::Reading& reading : readings) generations.push_back(submit(std::move(reading)));
    return await(generations);
  }

  std::vector<decisions::Matrix> run_head(const std::string& entry, std::span<const Token> tokens,
                                          const decisions::Matrix& rows) override {
    DecisionHead* head = engine_.decision_head();
    if (!head) fail("this model has no decision head");
    if (!turn_) turn_ = std::unique_lock(head->turn());
    check_stop();
    std::vector<decisions::Matrix> results;
    engine_.between_steps([&] { results = head->run(entry, tokens, rows); });
    return results;
  }

  MarkedText chat_prompt(const std::string& text) override {
    if (!options_.reply_format) fail(ErrorKind::Unsupported, "this model cannot chat");
    Json messages = parse_json(R"([{"role": "user"}])", "a message");
    messages[0]["content"] = text;
    return options_.reply_format->render_for_answer(messages);
  }

 private:
  void check_stop() const {
    if (options_.stop.stop_requested()) fail(ErrorKind::System, "the request was cancelled");
  }

  bool can_fork() const {
    return engine_.options().prefix_cache_bytes > 0 && !reads_at_once(model_);
  }

  /// This leaves the state in the prefix cache at the very token where the prompts part, which for
  /// a recurrent model is the only place from which they can all go on.
  void read_shared_start(std::span<const decisions::Reading> readings) {
    const size_t length = shared_start(readings);
    if (length < least_shared_tokens) return;
    decisions::Reading start{.prompt = readings[0].prompt,
                             .first_row = static_cast<int>(length) - 1};
    start.prompt.resize(length);
    Generation generation = submit(std::move(start));
    await({&generation, 1});
  }

  Generation submit(decisions::Reading reading) {
    Request request{.prompt = std::move(reading.prompt), .max_tokens = 0};
    request.wanted_logits = std::move(reading.labels);
    request.embeds = model_.embedder.has_value();
    if (request.embeds) request.first_row = reading.first_row;
    return engine_.submit(std::move(request));
  }

  std::vector<std::vector<float>> await(std::span<Generation> generations) const {
    const std::stop_callback on_stop(options_.stop, [&] {
      for (Generation& generation : generations) generation.cancel();
    });
    std::vector<std::vector<float>> results;
    for (Generation& generation : generations) {
      Event event = generation.wait();
      while (!std::holds_alternative<FinishEvent>(event)) event = generation.wait();
      auto& end = std::get<FinishEvent>(event);
      if (end.error) throw Error(*end.error);
      check_stop();
      results.push_back(std::move(end.embedding));
    }
    return results;
  }

  Engine& engine_;
  const Model& model_;
  const DecisionOptions& options_;
  std::unique_lock<std::mutex> turn_;
  int64_t input_tokens_ = 0;
};

}  // namespace

bool can_decide(const LoadedModel& loaded) { return loaded.tokenizer && loaded.model.decisions; }

std::string decide(Engine& engine, const Json& request, const DecisionOptions& options) {
  const LoadedModel& loaded = engine.loaded();
  if (!can_decide(loaded)) {
    fail(ErrorKind::Unsupported, "{} is neither a decision model nor one that writes text",
         options.model_name);
  }
  const decisions::Questions questions = decisions::read_questions(request);
  EngineHost host(engine, options);
  const std::vector<decisions::Distribution> distributions =
      decisions::run_script(loaded.model, *loaded.tokenizer, questions, host);
  Json reply;
  reply["model"] = options.model_name;
  reply["answers"] = decisions::make_answers(questions.list, distributions);
  reply["usage"]["input_tokens"] = host.input_tokens();
  reply["usage"]["output_tokens"] = 0;
  return dump_json(reply);
}

}  // namespace myna
