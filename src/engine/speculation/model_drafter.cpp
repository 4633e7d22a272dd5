// Drafts with a smaller model, which has its own state and its own prefix cache.
#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "engine/loaded_model.h"
#include "engine/speculation/guesses.h"
#include "engine/state/prefix_cache.h"

namespace myna {
namespace {

/// A long prompt is read a piece in each round, so that no stream stalls.
constexpr int most_draft_catch_up = 256;
/// So many unread tokens go into the first step of a draft.
constexpr int most_unread_in_draft = 8;

void check_same_vocabulary(const LoadedModel& draft, const LoadedModel& target) {
  // Models of one family pad their tables differently, and add a few control tokens.
  constexpr int tolerance = 128;
  const bool has_text = draft.tokenizer && target.tokenizer;
  const int draft_size = has_text ? draft.tokenizer->size() : draft.model.vocabulary_size;
  const int target_size = has_text ? target.tokenizer->size() : target.model.vocabulary_size;
  const int shared = std::min(draft_size, target_size);
  const auto is_blank = [](const Tokenizer& tokenizer, Token token) {
    return tokenizer.is_special(token) || tokenizer.piece(token).empty();
  };
  require(std::abs(draft_size - target_size) <= tolerance,
          "the draft model has {} tokens and the main model {}; they must share a vocabulary",
          draft_size, target_size);
  for (Token token = 0; has_text && token < shared; ++token) {
    if (is_blank(*draft.tokenizer, token) || is_blank(*target.tokenizer, token)) continue;
    require(draft.tokenizer->piece(token) == target.tokenizer->piece(token),
            "token {} is \"{}\" in the draft model and \"{}\" in the main model; they must share a "
            "vocabulary",
            token, draft.tokenizer->piece(token), target.tokenizer->piece(token));
  }
}

EngineOptions draft_engine_options(const EngineOptions& options) {
  const int sequences = options.max_sequences;
  return {.context_length = options.context_length,
          .max_sequences = sequences,
          .batch_tokens = std::max(most_draft_catch_up, sequences * most_unread_in_draft),
          .key_type = options.key_type,
          .value_type = options.value_type,
          .prefix_cache_bytes = options.prefix_cache_bytes,
          .max_snapshots = sequences,
          .speculation = options.speculation};  // Gives a slot for each fork.
}

/// A state that can go back takes in the guesses, and later drops the wrong ones. Any other holds
/// only settled tokens, and its guesses go into a fork.
struct DraftSequence final : DraftMemory {
  DraftSequence(SequenceState start, std::span<const Token> tokens, PrefixCache* cache)
      : state(std::move(start)),
        read(tokens.begin(), tokens.begin() + state.position()),
        settled(state.position()),
        cache(cache) {}

  ~DraftSequence() override {
    try {
      if (cache != nullptr) cache->keep(read, std::move(state));
    } catch (const std::exception& error) {
      log(LogLevel::Debug, "the draft model's state was not kept: {}", error.what());
    }
  }

  void drop_wrong_guesses(std::span<const Token> tokens) {
    const int most = std::min(state.position(), static_cast<int>(tokens.size()) - 1);
    while (settled < most && read[settled] == tokens[settled]) ++settled;
    state.truncate(settled);
    read.resize(settled);
  }

  SequenceState state;
  std::vector<Token> read;  ///< What `state` has taken in.
  int settled;              ///< How many of them are known to be right.
  std::optional<SequenceState> fork;
  PrefixCache* cache;
};

class ModelDrafter final : public Drafter {
 public:
  ModelDrafter(const Model& model, int main_vocabulary, Device& device,
               const EngineOptions& options)
      : runner_(model, device, draft_engine_options(options)),
        cache_(runner_.snapshots()),
        guesser_(options.speculation, model.vocabulary_size, main_vocabulary) {}

  bool catch_up(const DraftOrder& order) override {
    if (std::ssize(order.tokens) + order.length > runner_.limits().max_positions) return false;
    DraftSequence& sequence = sequence_of(order);
    sequence.drop_wrong_guesses(order.tokens);
    const int unread = static_cast<int>(order.tokens.size()) - sequence.settled;
    if (unread <= most_unread_in_draft) return true;
    const int count = std::min(unread - 1, most_draft_catch_up);
    if (!reserve(sequence.state, count)) return false;
    const Piece piece{&sequence.state, order.tokens.subspan(sequence.settled, count), 0};
    advance({&piece, 1}, 0);
    sequence.read.insert(sequence.read.end(), piece.tokens.begin(), piece.tokens.end());
    sequence.settled += count;
    return unread - count <= most_unread_in_draft;
  }

  void propose(std::span<const DraftOrder> orders) override {
    std::vector<const DraftOrder*> all;
    for (const DraftOrder& order : orders) all.push_back(&order);
    guesser_.extend(all, [this](auto going, int candidates) { return step(going, candidates); });
    for (const DraftOrder& order : orders) sequence_of(order).fork.reset();
  }

 private:
  DraftSequence& sequence_of(const DraftOrder& order) {
    if (!*order.memory) {
      std::optional<SequenceState> hit;
      if (order.uses_cache) hit = cache_.resume(order.tokens.first(order.tokens.size() - 1));
      *order.memory =
          std::make_unique<DraftSequence>(hit ? std::move(*hit) : runner_.new_sequence(),
                                          order.tokens, order.uses_cache ? &cache_ : nullptr);
    }
    return static_cast<DraftSequence&>(**order.memory);
  }

  bool reserve(SequenceState& state, int count) {
    while (!state.reserve(count)) {
      if (!cache_.shrink()) return false;
    }
    return true;
  }

  /// The main model may have tokens that this one lacks. Any other stands in for them.
  StepResults advance(std::span<const Piece> pieces, int candidates) {
    std::vector<std::vector<Token>> known(pieces.size());
    std::vector<Piece> safe(pieces.begin(), pieces.end());
    for (size_t i = 0; i < pieces.size(); ++i) {
      for (const Token token : pieces[i].tokens) {
        known[i].push_back(std::min(token, runner_.vocabulary_size() - 1));
      }
      safe[i].tokens = known[i];
    }
    return runner_.advance(safe, candidates);
  }

  Piece next_piece(const DraftOrder& order) {
    DraftSequence& sequence = sequence_of(order);
    const bool is_guess = !order.draft->empty();
    if (is_guess && runner_.store().forgets() && !sequence.fork) {
      sequence.fork = sequence.state.fork(sequence.state.position());
      if (!sequence.fork) fail(ErrorKind::OutOfMemory, "the draft model has no free slot");
    }
    const Piece piece{sequence.fork ? &*sequence.fork : &sequence.state,
                      is_guess ? std::span<const Token>(*order.draft).last(1)
                               : order.tokens.subspan(sequence.settled)};
    if (!reserve(*piece.state, static_cast<int>(piece.tokens.size()))) {
      fail(ErrorKind::OutOfMemory, "the draft model's state is full");
    }
    if (!sequence.fork) {
      sequence.read.insert(sequence.read.end(), piece.tokens.begin(), piece.tokens.end());
    }
    return piece;
  }

  StepResults step(std::span<const DraftOrder* const> orders, int candidates) {
    std::vector<Piece> pieces;
    for (const DraftOrder* order : orders) pieces.push_back(next_piece(*order));
    return advance(pieces, candidates);
  }

  Runner runner_;
  PrefixCache cache_;
  Guesser guesser_;
};

}  // namespace

std::unique_ptr<Drafter> make_model_drafter(const LoadedModel& target, Device& device,
                                            const EngineOptions& options) {
  const LoadedModel& draft = *options.speculation.draft_model;
  for (const LoadedModel* loaded : {&draft, &target}) {
    const Program& program = loaded->model.program;
    require(program.find_entry("generate") >= 0 && program.find_entry("encode") < 0,
            "a draft model and its main model must be plain decoders, which {} is not",
            loaded->path.string());
  }
  check_same_vocabulary(draft, target);
  return std::make_unique<ModelDrafter>(draft.model, target.model.vocabulary_size, device, options);
}

}  // namespace myna
