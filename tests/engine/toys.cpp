#include "toys.h"

#include <cmath>

#include "engine/sampling/logits.h"
#include "engine/sampling/noise.h"
#include "graph/builder.h"

namespace myna::toys {
namespace {

constexpr int width = 32;

class ByteTokenizer : public Tokenizer {
 public:
  ByteTokenizer() : special_{.begin = start_token, .end_of_generation = {end_token}} {
    for (int byte = 0; byte < 256; ++byte) pieces_.emplace_back(1, static_cast<char>(byte));
    pieces_.insert(pieces_.end(), {"<start>", "<end>", "<marker>", "<unused>"});
  }

  Tokens encode(const MarkedText& text, const EncodeOptions&) const override {
    Tokens tokens;
    for (const unsigned char byte : text.text) tokens.push_back(byte);
    return tokens;
  }
  std::string decode(std::span<const Token> tokens, bool) const override {
    std::string text;
    for (const Token token : tokens) text += piece(token);
    return text;
  }
  std::string_view piece(Token token) const override { return pieces_.at(token); }
  bool is_special(Token token) const override { return token >= 256; }
  int size() const override { return vocabulary; }
  const SpecialTokens& special_tokens() const override { return special_; }

 private:
  std::vector<std::string> pieces_;
  SpecialTokens special_;
};

/// Builds one entry point. A weight depends only on its number, so entry points can share it.
class Parts : public GraphBuilder {
 public:
  Parts(Program& program, std::string name, const Recipe& recipe)
      : GraphBuilder(program, std::move(name)), program_(program), recipe_(recipe) {}

  ValueId random(int number, Shape shape, float scale) {
    std::vector<float> values(element_count(shape));
    const auto noise = [&](int seed, size_t i) {
      return static_cast<float>(2 * uniform_noise(random_bits(random_bits(seed, number), i)) - 1);
    };
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] = scale * (noise(recipe_.seed, i) + recipe_.disturbance * noise(-1, i));
    }
    return weight(add_weight(program_, std::to_string(number), tensor_from_floats(shape, values)));
  }

  ValueId embedded() {
    return reshape(lookup(random(0, {vocabulary, width}, 1), token_ids()), {-1});
  }
  ValueId mix(int number, ValueId x, Shape shape = {width}) {
    return reshape(linear(x, random(number, {element_count(shape), width}, 0.3f)), shape);
  }
  ValueId plus(ValueId a, ValueId b) { return apply(Function::Add, {a, b}); }
  ValueId normed(ValueId x) { return norm(x, {1e-5f}); }
  ValueId logits(ValueId x) {
    return select_outputs(linear(normed(x), random(1, {vocabulary, width}, 0.8f)));
  }

  op::Attention new_caches(const PagePool& pool, op::Attention::Mode mode = {}) {
    return {add_cache(program_, {1, width, Cache::Role::Keys}, pool),
            add_cache(program_, {1, width, Cache::Role::Values}, pool), 0.2f, mode, pool.window};
  }
  void remember(int number, ValueId x, const op::Attention& caches) {
    write_cache(caches.keys, mix(number, x, {1, width}));
    write_cache(caches.values, mix(number + 1, x, {1, width}));
  }
  ValueId recall(int number, ValueId x, const op::Attention& caches) {
    const ValueId found = attention({mix(number + 2, x, {2, width})}, caches);
    return plus(x, linear(reshape(found, {-1}), random(number + 3, {width, 2 * width}, 0.5f)));
  }
  ValueId attend(int number, ValueId x, const op::Attention& caches) {
    remember(number, normed(x), caches);
    return recall(number, normed(x), caches);
  }

  ValueId recur(ValueId x) {
    const ValueId mixed = causal_convolution(normed(x), random(30, {width, 3}, 0.7f));
    const auto unit = [&](int number) {
      return apply(Function::Multiply, {normed(mix(number, mixed, {1, 16})), real(0.25f)});
    };
    const ValueId share = apply(Function::Sigmoid, {mix(33, mixed, {2})});
    const ValueId decay = apply(Function::Multiply, {share, real(-0.02f)});
    const ValueId found = delta_rule(unit(31), unit(32), mix(34, mixed, {2, 16}), decay, share);
    return plus(x, reshape(found, {width}));
  }

  ValueId body() {
    ValueId x = embedded();
    const Kind kind = recipe_.kind;
    set_layer(0);
    if (kind == Kind::Windowed) x = attend(10, x, new_caches({.window = window}));
    if (kind == Kind::Recurrent || kind == Kind::Hybrid) x = recur(x);
    set_layer(1);
    if (kind != Kind::Recurrent) x = attend(20, x, new_caches({}));
    set_layer(-1);
    return x;
  }

  /// It reads the row that the token before left, and its own keys and values.
  ValueId draft_head(int hidden, const op::Attention& caches) {
    write_cache(hidden, reshape(embedded(), {1, width}));
    const ValueId before = read_cache(hidden, apply(Function::Subtract, {positions(), integer(1)}));
    return attend(40, plus(embedded(), mix(50, reshape(before, {width}))), caches);
  }

 private:
  Program& program_;
  Recipe recipe_;
};

LoadedModel blank_model() {
  return {.path = "toy",
          .model = {.architecture = "toy", .context_length = 8192, .vocabulary_size = vocabulary},
          .tokenizer = byte_tokenizer()};
}

class WatchedPlan : public Plan {
 public:
  WatchedPlan(std::unique_ptr<Plan> plan, const WatchedDevice& device)
      : plan_(std::move(plan)), device_(device) {}

  StepResults run(int entry, const Batch& batch) override {
    if (device_.before_step) device_.before_step(batch);
    StepResults results = plan_->run(entry, batch);
    if (device_.change_results) {
      values_.assign(results.values[0].begin(), results.values[0].end());
      device_.change_results(batch, values_);
      results.values[0] = values_;
    }
    if (!device_.gives_candidates || batch.candidates == 0) return results;
    candidates_.clear();
    for (size_t row = 0; row < batch.outputs.size(); ++row) {
      std::vector<Candidate> top;
      select_top_logits(results.values[0].subspan(row * vocabulary, vocabulary), batch.candidates,
                        top);
      candidates_.insert(candidates_.end(), top.begin(), top.end());
    }
    return {.values = {{}}, .candidates = candidates_};
  }

  void copy_state(StateBlock from, int to) override { plan_->copy_state(from, to); }
  void save_state(StateBlock block, std::span<std::byte> bytes) override {
    plan_->save_state(block, bytes);
  }
  void restore_state(StateBlock block, std::span<const std::byte> bytes) override {
    plan_->restore_state(block, bytes);
  }
  void start_profile() override { plan_->start_profile(); }
  std::vector<OperationTime> finish_profile() override { return plan_->finish_profile(); }

 private:
  std::unique_ptr<Plan> plan_;
  const WatchedDevice& device_;
  std::vector<float> values_;
  std::vector<Candidate> candidates_;
};

}  // namespace

std::ostream& operator<<(std::ostream& stream, Kind kind) {
  constexpr const char* names[] = {"Attention", "Windowed", "Recurrent", "Hybrid"};
  return stream << names[static_cast<int>(kind)];
}

std::shared_ptr<const Tokenizer> byte_tokenizer() { return std::make_shared<ByteTokenizer>(); }

LoadedModel decoder(const Recipe& recipe) {
  LoadedModel loaded = blank_model();
  Program& program = loaded.model.program;
  Parts main(program, "generate", recipe);
  if (!recipe.body_share) {
    main.finish({main.logits(main.body())});
    return loaded;
  }
  const int hidden = add_cache(program, {1, width, Cache::Role::Exact});
  const op::Attention caches = main.new_caches({});
  const ValueId body = main.apply(Function::Multiply, {main.body(), main.real(*recipe.body_share)});
  main.finish({main.logits(main.plus(body, main.draft_head(hidden, caches)))});
  Parts head(program, "draft", recipe);
  head.finish({head.logits(head.draft_head(hidden, caches))});
  return loaded;
}

LoadedModel embedder(Pooling pooling, bool is_bidirectional) {
  using Mode = op::Attention::Mode;
  LoadedModel loaded = blank_model();
  loaded.model.context_length = 512;
  loaded.model.embedder = {
      .pooling = pooling, .width = width, .is_bidirectional = is_bidirectional};
  Parts parts(loaded.model.program, "embed", {});
  const auto caches = parts.new_caches({}, is_bidirectional ? Mode::Bidirectional : Mode::Causal);
  parts.finish({parts.pool_spans(parts.attend(10, parts.embedded(), caches))});
  return loaded;
}

LoadedModel encoder_decoder() {
  LoadedModel loaded = blank_model();
  loaded.model.context_length = 512;
  loaded.model.metadata.entries["toy.decoder_start_token_id"] = {MetadataType::U32,
                                                                 int64_t{start_token}};
  Parts encoder(loaded.model.program, "encode", {});
  const op::Attention source = encoder.new_caches({Timeline::Source}, op::Attention::Mode::Cross);
  encoder.remember(10, encoder.embedded(), source);
  encoder.finish({});
  Parts main(loaded.model.program, "generate", {});
  main.finish({main.logits(main.recall(10, main.body(), source))});
  return loaded;
}

std::unique_ptr<Plan> WatchedDevice::compile(const Program& program, const PlanOptions& options) {
  return std::make_unique<WatchedPlan>(cpu_->compile(program, options), *this);
}

Tokens random_tokens(int count, int seed) {
  Tokens tokens(count);
  for (int i = 0; i < count; ++i)
    tokens[i] = static_cast<Token>('a' + random_bits(random_bits(seed, 0), i) % 26);
  return tokens;
}

Tokens joined(Tokens first, const Tokens& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Request scored_request(Tokens prompt, int length, int seed) {
  return {.prompt = std::move(prompt),
          .sampling = {.seed = seed},
          .max_tokens = length,
          .ignore_eos = true,
          .logprobs = 2};
}

Reply collect(Generation& generation) {
  Reply reply;
  while (true) {
    Event event = generation.wait();
    if (const auto* prompt = std::get_if<PromptEvent>(&event)) {
      for (const ScoredToken& score : prompt->scores) reply.prompt_scores.push_back(score);
    } else if (const auto* token = std::get_if<TokenEvent>(&event)) {
      reply.tokens.push_back(token->token);
      reply.text += token->text;
      if (token->score) reply.scores.push_back(*token->score);
    } else {
      reply.finish = std::get<FinishEvent>(std::move(event));
      return reply;
    }
  }
}

Reply ask(Engine& engine, Request request) {
  Generation generation = engine.submit(std::move(request));
  Reply reply = collect(generation);
  if (reply.finish.error) throw Error(*reply.finish.error);
  return reply;
}

Reply ask_alone(const LoadedModel& model, Request request, EngineOptions options) {
  WatchedDevice device;
  options.max_sequences = 1;
  request.cache_prompt = false;
  Engine engine(model, device, options);
  return ask(engine, std::move(request));
}

}  // namespace myna::toys
