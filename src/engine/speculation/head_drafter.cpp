// Drafts with the model's own multi-token-prediction head.
//
// All that the head knows lies in the sequence's pages, where "generate" puts it for every token.
// Its guesses go into the rows after those, which the step that checks them overwrites. So there is
// nothing to roll back, and the prefix cache needs to know nothing of it.
#include "base/error.h"
#include "engine/speculation/guesses.h"

namespace myna {
namespace {

class HeadDrafter final : public Drafter {
 public:
  HeadDrafter(Runner& runner, std::function<bool()> make_room, const SpeculationOptions& options)
      : runner_(runner),
        make_room_(std::move(make_room)),
        guesser_(options, runner.vocabulary_size(), runner.vocabulary_size()) {
    require(runner.has_draft_head(),
            "--spec-type draft-mtp needs a model with a multi-token-prediction head, which this "
            "checkpoint or its architecture file lacks");
  }

  void propose(std::span<const DraftOrder> orders) override {
    std::vector<const DraftOrder*> with_room;
    for (const DraftOrder& order : orders) {
      if (reserve(order)) with_room.push_back(&order);
    }
    guesser_.extend(std::move(with_room),
                    [this](auto going, int candidates) { return step(going, candidates); });
  }

 private:
  static int unread(const DraftOrder& order) {
    return static_cast<int>(order.tokens.size()) - order.state->position();
  }

  bool reserve(const DraftOrder& order) {
    while (!order.state->reserve(unread(order) + order.length)) {
      if (!make_room_()) return false;
    }
    return true;
  }

  StepResults step(std::span<const DraftOrder* const> orders, int candidates) {
    std::vector<Piece> pieces;
    for (const DraftOrder* order : orders) {
      const std::span<const Token> draft = *order->draft;
      pieces.push_back({.state = order->state,
                        .tokens = (draft.empty() ? order->tokens : draft).last(1),
                        .skipped = unread(*order) - 1 + static_cast<int>(draft.size())});
    }
    return runner_.run_draft_head(pieces, candidates);
  }

  Runner& runner_;
  std::function<bool()> make_room_;
  Guesser guesser_;
};

}  // namespace

std::unique_ptr<Drafter> make_head_drafter(Runner& runner, std::function<bool()> make_room,
                                           const SpeculationOptions& options) {
  return std::make_unique<HeadDrafter>(runner, std::move(make_room), options);
}

}  // namespace myna
