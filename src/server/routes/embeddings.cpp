// Embeddings and reranking, in each API's shape.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/log.h"
#include "model/decision_model.h"
#include "server/job_fields.h"
#include "server/routes/routes.h"
#include "server/run.h"
#include "text/text_pair.h"

namespace myna::server {
namespace {

const Embedder& embedder_of(Call& call, bool gives_scores) {
  const ServedModel& served = call.model();
  const std::optional<Embedder>& embedder = served.model().embedder;
  if (embedder && served.model().decisions) throw OnlyDecides();
  if (embedder && embedder->gives_scores == gives_scores) return *embedder;
  fail(ErrorKind::Unsupported, "{} {}", served.name(),
       gives_scores ? "cannot rerank: that needs a cross-encoder"
       : embedder   ? "gives scores and no embeddings: use /v1/rerank"
                    : "gives no embeddings unless the server is started with --embeddings");
}

void check_input_count(Call& call, const Field& field, size_t count) {
  field.check_limit(count, call.settings.limits.embedding_inputs, "inputs",
                    "--max-embedding-inputs");
}

/// llama.cpp's orders: -1 leaves the vector alone, 0 scales it to 16-bit integers, and p is the
/// p-norm.
void normalise(std::span<float> vector, int order) {
  if (order < 0) return;
  double size = 0;
  for (const double value : vector) {
    size = order == 0 ? std::max(size, std::abs(value) / 32760)
                      : size + std::pow(std::abs(value), order);
  }
  if (order > 0) size = std::pow(size, 1.0 / order);
  for (float& value : vector) value = size > 0 ? static_cast<float>(value / size) : 0;
}

std::string base64(std::span<const float> vector) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  const std::span<const std::byte> bytes = std::as_bytes(vector);
  std::string text;
  for (size_t start = 0; start < bytes.size(); start += 3) {
    const size_t count = std::min<size_t>(3, bytes.size() - start);
    uint32_t group = 0;
    for (size_t i = 0; i < count; ++i)
      group |= std::to_integer<uint32_t>(bytes[start + i]) << (16 - 8 * i);
    for (size_t i = 0; i < 4; ++i) text += i <= count ? digits[group >> (18 - 6 * i) & 63] : '=';
  }
  return text;
}

/// The texts of one request, on their way to being vectors.
class Texts {
 public:
  explicit Texts(Call& call) : call_(call) {
    job_.request.embeds = true;
    job_.request.normalises = false;
    call.body["truncate_prompt_tokens"].refuse_if_set("use truncate");
  }

  void add_all(const Field& input) {
    const std::vector<Field> texts = split_prompts(input);
    check_input_count(call_, input, texts.size());
    for (const Field& text : texts) {
      if (call_.exchange.stop_token().stop_requested()) throw http::Stopped();
      add(read_tokens(text, call_.model(), {}));
    }
  }

  /// Cuts a text that is too long only if the request says so. A closing special token stays.
  void add(std::vector<Token> tokens) {
    const int room = call_.model().engine().context_length();
    if (std::ssize(tokens) > room && call_.body["truncate"].boolean_or(false)) {
      const bool is_closed = call_.model().tokenizer().is_special(tokens.back() & ~second_segment);
      tokens.erase(tokens.begin() + room - is_closed, tokens.end() - is_closed);
      is_truncated_ = true;
    }
    token_count_ += tokens.size();
    job_.prompts.push_back(std::move(tokens));
  }

  std::vector<std::vector<float>> embed() {
    std::vector<std::vector<float>> results;
    for (Reply& reply : Run(call_, job_).follow())
      results.push_back(std::move(reply.finish.embedding));
    return results;
  }

  /// One vector for each text, cut to `dimensions`.
  std::vector<std::vector<float>> pooled_vectors(const Field& input, int order) {
    const Embedder& embedder = embedder_of(call_, false);
    require(embedder.pooling != Pooling::None, "with --pooling none, only /embeddings can answer");
    const Field dimensions = call_.body["dimensions"];
    const int64_t width = dimensions ? dimensions.integer(1, embedder.width) : embedder.width;
    add_all(input);
    std::vector<std::vector<float>> vectors = embed();
    for (std::vector<float>& vector : vectors) {
      vector.resize(width);
      normalise(vector, order);
    }
    return vectors;
  }

  size_t token_count() const { return token_count_; }

  void reply(Object object) const {
    call_.reply(is_truncated_ ? object.add("truncated", true) : object);
  }

  void reply_with_list(std::string_view key, const List& items) const {
    const Object usage{{"prompt_tokens", token_count_}, {"total_tokens", token_count_}};
    reply({{"object", "list"}, {"model", call_.model().name()}, {key, items}, {"usage", usage}});
  }

 private:
  Call& call_;
  Job job_;
  size_t token_count_ = 0;
  bool is_truncated_ = false;
};

int read_order(Call& call) {
  const Field field = call.body["embd_normalize"];
  return field ? static_cast<int>(field.integer(-1, 64)) : call.model().defaults().embedding_norm;
}

std::vector<Token> pair_tokens(const Tokenizer& tokenizer, const std::string& query,
                               const std::string& document) {
  TextPair pair = encode_pair(tokenizer, query, document);
  for (Token& token : std::span(pair.tokens).subspan(pair.second_segment_start))
    token += second_segment;
  return std::move(pair.tokens);
}

void warn_of_token_ids(Call& call, const Field& input) {
  if (!input.is_list() || input.size() == 0 || input.at(0).is_text()) return;
  constexpr const char* warning =
      "token ids are read in this model's vocabulary; in LangChain, set "
      "check_embedding_ctx_length=False";
  log(LogLevel::Warning, "{}", warning);
  call.exchange.add_headers({{"X-Warning", warning}});
}

}  // namespace

void openai::embed(Call& call) {
  const bool is_packed = call.body["encoding_format"].choice({"float", "base64"}) == "base64";
  const Field input = call.body.any_of({"input", "content"});
  warn_of_token_ids(call, input);
  Texts texts(call);
  List data;
  int index = 0;
  for (const std::vector<float>& vector : texts.pooled_vectors(input, read_order(call))) {
    data.add(Object{{"object", "embedding"},
                    {"index", index++},
                    {"embedding", is_packed ? Value(base64(vector)) : Value(vector)}});
  }
  texts.reply_with_list("data", data);
}

void native::embed(Call& call) {
  const Embedder& embedder = embedder_of(call, false);
  const int order = embedder.pooling == Pooling::None ? -1 : read_order(call);
  Texts texts(call);
  texts.add_all(call.body.any_of({"content", "input"}));
  List results;
  int index = 0;
  for (const std::vector<float>& values : texts.embed()) {
    List rows;
    for (auto start = values.begin(); start != values.end(); start += embedder.width) {
      std::vector<float> row(start, start + embedder.width);
      normalise(row, order);
      rows.add(row);
    }
    results.add(Object{{"index", index++}, {"embedding", rows}});
  }
  call.reply(results);
}

void ollama::embed(Call& call) {
  const Call::Clock::time_point start = Call::Clock::now();
  const auto elapsed = [&] { return std::chrono::nanoseconds(Call::Clock::now() - start).count(); };
  call.model();
  const int64_t loading = elapsed();
  const Field input = call.body["input"];
  const bool only_loads = input.is_list() ? input.size() == 0 : input.text_or("").empty();
  Texts texts(call);
  const Value vectors = only_loads ? Value(List()) : Value(texts.pooled_vectors(input, 2));
  texts.reply({{"model", call.model_name()},
               {"embeddings", vectors},
               {"total_duration", elapsed()},
               {"load_duration", loading},
               {"prompt_eval_count", texts.token_count()}});
}

void ollama::embed_one(Call& call) {
  call.model();
  const Field prompt = call.body["prompt"];
  Texts texts(call);
  const bool only_loads = prompt.text_or("").empty();
  texts.reply(
      {{"embedding", only_loads ? Value(List()) : Value(texts.pooled_vectors(prompt, -1)[0])}});
}

void native::rerank(Call& call) {
  const Field& body = call.body;
  embedder_of(call, true);
  const Field documents = body["documents"].required();
  if (documents.size() == 0) documents.reject("must not be empty");
  check_input_count(call, documents, documents.size());
  const size_t wanted = body["top_n"] ? body["top_n"].integer(1) : documents.size();
  const bool returns_documents = body["return_documents"].boolean_or(false);
  const auto text_of = [&](size_t index) {
    const Field document = documents.at(index);
    return (document.is_object() ? document["text"] : document).text();
  };
  Texts texts(call);
  for (size_t index = 0; index < documents.size(); ++index) {
    if (call.exchange.stop_token().stop_requested()) throw http::Stopped();
    texts.add(pair_tokens(call.model().tokenizer(), body["query"].text(), text_of(index)));
  }
  const std::vector<std::vector<float>> scores = texts.embed();
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](size_t a, size_t b) { return scores[a][0] > scores[b][0]; });
  List results;
  for (const size_t index : std::span(order).first(std::min(wanted, order.size()))) {
    Object result{{"index", index}, {"relevance_score", scores[index][0]}};
    if (returns_documents) result.add("document", Object{{"text", text_of(index)}});
    results.add(result);
  }
  texts.reply_with_list("results", results);
}

}  // namespace myna::server
