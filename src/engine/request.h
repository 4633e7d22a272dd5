// The one kind of request that every command and API turns into, and the events that answer it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "base/error.h"
#include "engine/sampling_options.h"

namespace myna {

/// Limits which tokens may come next, as a grammar does. It is called on the engine's thread, and
/// an exception from it fails its request alone.
class TokenConstraint {
 public:
  virtual ~TokenConstraint() = default;

  /// Token t is allowed if bit t % 64 of word t / 64 is set; those beyond the words are not. An
  /// empty span allows every token. It must last until the next call.
  virtual std::span<const uint64_t> allowed_tokens() = 0;
  /// Told of each generated token, in order.
  virtual void accept(Token token) = 0;
};

struct Request {
  std::vector<Token> prompt;
  /// Asks a model that has an `Embedder` for `FinishEvent::embedding`, and for no reply.
  bool embeds = false;
  /// Whether each row of the embedding is scaled to length 1. Absent: as the model says.
  std::optional<bool> normalises;
  /// Without pooling, rows are wanted only from this token on. Those before may come from the
  /// cache.
  std::optional<int> first_row;
  /// With `max_tokens` 0, the logits of these after the prompt come as `FinishEvent::embedding`.
  std::vector<Token> wanted_logits;

  SamplingOptions sampling;
  std::shared_ptr<TokenConstraint> constraint;

  /// Clamped to the room in the context. -1: no other limit. 0: only reads the prompt.
  int max_tokens = -1;
  /// The reply ends before the first of these, whose own text is never sent.
  std::vector<std::string> stop_strings;
  bool ignore_eos = false;  ///< Bans the tokens that end a reply.
  /// Puts the names of special tokens in the text, except that of the token that ends the reply.
  bool show_special_tokens = false;
  std::vector<Token> shown_tokens;  ///< Special tokens whose names are put there in any case.
  /// If false, the prompt is computed afresh and the request leaves nothing in the prefix cache.
  bool cache_prompt = true;

  /// If present, a full context does not end the reply: this many first tokens stay (-1: the
  /// prompt), and the older half of the rest is dropped. The prompt itself must still fit.
  std::optional<int> shift_context_after;

  /// If present, each generated token comes with its log-probability and this many of the most
  /// likely tokens. Scores are the model's own, before any sampler stage.
  std::optional<int> logprobs;
  /// The same for each token of the prompt but the first. Such a prompt is computed afresh.
  std::optional<int> prompt_logprobs;

  /// Called on the engine's thread when an event arrives and none was waiting, so it must be quick
  /// and must not call the engine. The reader then calls `Generation::poll` until it gives nothing.
  std::function<void()> on_event;
};

struct TokenScore {
  Token token = 0;
  float logprob = 0;
  bool operator==(const TokenScore&) const = default;
};

struct ScoredToken {
  Token token = 0;
  float logprob = 0;
  std::vector<TokenScore> top;  ///< Descending.
  bool operator==(const ScoredToken&) const = default;
};

/// Follows each piece of the prompt. At least one, with `done_tokens == total_tokens`, comes before
/// the first generated token.
struct PromptEvent {
  int total_tokens = 0;
  int cached_tokens = 0;
  int done_tokens = 0;  ///< The cached ones included.
  /// With `prompt_logprobs`, the next run of scores. Those of all events make one list.
  std::vector<ScoredToken> scores;
};

/// One for each generated token, also for the one that ends the reply.
struct TokenEvent {
  Token token = 0;
  /// Valid UTF-8. Part of a character, or what may begin a stop string, waits for a later event;
  /// the last token's event brings all that was still held.
  std::string text;
  std::optional<ScoredToken> score;
};

enum class FinishReason {
  EndToken,
  StopString,
  TokenLimit,
  ContextFull,
  Cancelled,
  Failed,
};

struct Timings {
  int prompt_tokens = 0;  ///< The cached ones included.
  int cached_tokens = 0;
  int generated_tokens = 0;
  int context_shifts = 0;
  int drafted_tokens = 0;
  int accepted_draft_tokens = 0;
  double queue_seconds = 0;
  double prompt_seconds = 0;      ///< From leaving the queue to the first generated token.
  double generation_seconds = 0;  ///< From the first generated token to the last.
};

/// Always the last event, and always sent.
struct FinishEvent {
  FinishReason reason = FinishReason::Failed;
  std::string stop_string;     ///< For `StopString`.
  std::optional<Error> error;  ///< For `Failed`.
  Timings timings;
  /// For a request that embeds, which ends with `TokenLimit`: a row of `Embedder::width`, or
  /// without pooling one for each token. A reranker's row is its scores.
  std::vector<float> embedding;
};

using Event = std::variant<PromptEvent, TokenEvent, FinishEvent>;

/// Refuses a prompt that leaves no room for a reply.
class PromptTooLong : public Error {
 public:
  PromptTooLong(int prompt_tokens, int context_length);
  int prompt_tokens;
  int context_length;
};

/// Refuses a request for now: the queue is full, or the engine is stopping.
class EngineBusy : public Error {
 public:
  explicit EngineBusy(const std::string& message) : Error(ErrorKind::System, message) {}
};

}  // namespace myna
