// Drafts with a smaller model. It samples with a copy of the request's sampler, and so with the
// same noise as the main model, which makes the two agree far more often than chance.
#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "engine/loaded_model.h"
#include "engine/speculation/drafter.h"

namespace myna {
namespace {

/// A long prompt is read a piece in each round, so that no stream stalls.
constexpr int most_draft_catch_up = 256;

void check_same_vocabulary(const LoadedModel& draft, const LoadedModel& target) {
  // Models of one family pad their tables differently, and add a few control tokens.
  constexpr int tolerance = 128;
  const bool has_text = draft.tokenizer && target.tokenizer;
  const int draft_size = has_text ? draft.tokenizer->size() : draft.model.vocabulary_size;
  const int target_size = has_text ? target.tokenizer->size() : target.model.vocabulary_size;
  require(std::abs(draft_size - target_size) <= tolerance,
          "the draft model has {} tokens and the main model {}; they must share a vocabulary",
          draft_size, target_size);
  for (Token token = 0; has_text && token < std::min(draft_size, target_size); ++token) {
    if (draft.tokenizer->is_special(token) || target.tokenizer->is_special(token)) continue;
    require(draft.tokenizer->piece(token) == target.tokenizer->piece(token),
            "token {} is \"{}\" in the draft model and \"{}\" in the main model; they must share a "
            "vocabulary",
            token, draft.tokenizer->piece(token), target.tokenizer->piece(token));
  }
}

double relative_cost(const LoadedModel& draft, const LoadedModel& target) {
  check_same_vocabulary(draft, target);
  const auto bytes = [](const LoadedModel& loaded) {
    const Program& program = loaded.model.program;
    require(program.find_entry("generate") >= 0 && program.find_entry("encode") < 0,
            "drafting needs two decoder-only models, which {} is not", loaded.path.string());
    return static_cast<double>(weight_bytes_per_token(program, program.find_entry("generate")));
  };
  return bytes(draft) / bytes(target);
}

EngineOptions draft_engine_options(const EngineOptions& options) {
  return {.context_length = options.context_length,
          .max_sequences = options.max_sequences + 1,  // One is the fork that holds a draft.
          .batch_tokens = most_draft_catch_up,
          .key_type = options.key_type,
          .value_type = options.value_type,
          .prefix_cache_bytes = 0};
}

}  // namespace

/// Its state holds only settled tokens. Guesses go into a fork, so nothing is ever rolled back.
class DraftModel::SequenceDrafter : public Drafter {
 public:
  explicit SequenceDrafter(DraftModel& model)
      : model_(model), state_(model.runner_.new_sequence()) {}

  void propose(std::span<const Token> tokens, const Sampler& sampler, int most,
               std::vector<Token>& draft) override {
    if (has_failed_) return;
    try {
      extend(tokens, sampler, most, draft);
    } catch (const Error& error) {
      log(LogLevel::Debug, "a request goes on without its draft model: {}", error.what());
      has_failed_ = true;
      state_.clear();
    }
  }

  double cost() const override { return model_.cost_; }

 private:
  void extend(std::span<const Token> tokens, Sampler sampler, int most, std::vector<Token>& draft) {
    const std::span<const Token> unread = tokens.subspan(state_.position());
    if (unread.empty()) return;
    if (std::ssize(unread) > most_draft_catch_up) {
      const Piece piece{&state_, unread.first(most_draft_catch_up), 0};
      model_.runner_.advance({&piece, 1});
      return;
    }
    draft.push_back(next_token(state_, unread, sampler));
    std::optional<SequenceState> fork = most > 1 ? state_.fork(state_.position()) : std::nullopt;
    while (fork && std::ssize(draft) < most) {
      const Token token = next_token(*fork, std::span(draft).last(1), sampler);
      draft.push_back(token);
    }
  }

  Token next_token(SequenceState& state, std::span<const Token> tokens, Sampler& sampler) {
    const Piece piece{&state, tokens};
    const std::span<const float> row = model_.runner_.advance({&piece, 1}).values[0];
    const size_t shared = std::min<size_t>(row.size(), model_.target_vocabulary_);
    return sampler.choose({.row = row.first(shared)}, {}, model_.scratch_);
  }

  DraftModel& model_;
  SequenceState state_;
  bool has_failed_ = false;
};

DraftModel::DraftModel(const LoadedModel& draft, const LoadedModel& target, Device& device,
                       const EngineOptions& options)
    : cost_(relative_cost(draft, target)),
      target_vocabulary_(target.model.vocabulary_size),
      runner_(draft.model, device, draft_engine_options(options)) {}

std::unique_ptr<Drafter> DraftModel::make_drafter() {
  return std::make_unique<SequenceDrafter>(*this);
}

}  // namespace myna
