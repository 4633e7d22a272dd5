// Runs an engine's drafters, each for the length that its policy chooses.
#pragma once

#include "engine/speculation/draft_policy.h"
#include "engine/speculation/drafter.h"

namespace myna {

/// One sequence's draft, and what the drafters know of that sequence.
struct Draft {
  struct Source {
    std::unique_ptr<DraftMemory> memory;
    Acceptance acceptance;
  };

  std::vector<Token> tokens;
  std::vector<Source> sources;
  size_t author = 0;  ///< The source of `tokens`.
};

struct DraftWish {
  DraftSubject subject;
  Draft* draft;
  int most;
};

/// It must outlive the drafts.
class Speculator {
 public:
  /// `make_room` frees some of the runner's state, or gives false.
  Speculator(const LoadedModel& loaded, Runner& runner, Device& device,
             const EngineOptions& options, std::function<bool()> make_room);

  /// For a step of so many streams. A drafter's fault only leaves drafts short.
  void propose(std::span<const DraftWish> wishes, int streams);
  /// After a step checked `drafted` tokens of the draft.
  void record_outcome(Draft& draft, int drafted, int accepted);
  /// For a step that held only streams.
  void record_step(int rows, double seconds);

 private:
  struct Source {
    std::unique_ptr<Drafter> drafter;
    DraftPolicy policy;
  };

  std::vector<DraftOrder> make_orders(size_t source, std::span<const DraftWish> wishes) const;
  void fill_orders(Source& source, std::vector<DraftOrder> orders);

  int least_;
  int most_;
  std::vector<Source> sources_;
  StepCost cost_;
  DraftPrices prices_;
};

}  // namespace myna
