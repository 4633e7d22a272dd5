#include "engine/speculation/speculator.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "engine/stopwatch.h"

namespace myna {

Speculator::Speculator(const LoadedModel& loaded, Runner& runner, Device& device,
                       const EngineOptions& options, std::function<bool()> make_room)
    : least_(options.speculation.min_draft_tokens),
      most_(options.speculation.max_draft_tokens),
      prices_{.replays = runner.store().has_slots()} {
  const SpeculationOptions& chosen = options.speculation;
  if (chosen.ngram_lookup) sources_.push_back({make_ngram_drafter()});
  if (chosen.own_head) {
    sources_.push_back({make_head_drafter(runner, std::move(make_room), chosen)});
  }
  if (chosen.draft_model) {
    EngineOptions sized = options;
    sized.context_length = std::max(options.context_length, runner.limits().max_positions);
    sources_.push_back({make_model_drafter(loaded, device, sized)});
  }
}

void Speculator::propose(std::span<const DraftWish> wishes, int streams) {
  prices_ = cost_.prices(streams, prices_.replays);
  for (size_t source = 0; source < sources_.size(); ++source) {
    std::vector<DraftOrder> orders = make_orders(source, wishes);
    if (orders.empty()) continue;
    try {
      fill_orders(sources_[source], orders);
    } catch (const Error& error) {
      log(LogLevel::Debug, "a drafter failed: {}", error.what());
      for (const DraftOrder& order : orders) order.memory->reset();
      // As dear as can be, so that it is not soon tried again.
      sources_[source].policy.record_drafting(1, prices_.plain_seconds * most_);
    }
  }
}

std::vector<DraftOrder> Speculator::make_orders(size_t source,
                                                std::span<const DraftWish> wishes) const {
  const DraftPolicy& policy = sources_[source].policy;
  std::vector<DraftOrder> orders;
  for (const DraftWish& wish : wishes) {
    Draft& draft = *wish.draft;
    if (!draft.tokens.empty()) continue;
    if (draft.sources.size() == source) draft.sources.push_back({nullptr, policy.prior()});
    Draft::Source& known = draft.sources[source];
    const int most = std::min(wish.most, most_);
    const int length =
        std::max(policy.choose(known.acceptance, prices_, most), std::min(least_, most));
    draft.author = source;
    if (length > 0) orders.push_back({wish.subject, &known.memory, length, &draft.tokens});
  }
  return orders;
}

void Speculator::fill_orders(Source& source, std::vector<DraftOrder> orders) {
  const Stopwatch catching_up;
  std::erase_if(orders, [&](const DraftOrder& order) { return !source.drafter->catch_up(order); });
  source.policy.record_drafting(0, catching_up.seconds());

  const Stopwatch drafting;
  source.drafter->propose(orders);
  size_t tokens = 0;
  for (const DraftOrder& order : orders) tokens += order.draft->size();
  source.policy.record_drafting(static_cast<int>(tokens), drafting.seconds());
}

void Speculator::record_outcome(Draft& draft, int drafted, int accepted) {
  // A shift of the context makes a sequence start again.
  if (!draft.sources.empty()) draft.sources[draft.author].acceptance.record(drafted, accepted);
  sources_[draft.author].policy.record_outcome(drafted, accepted, prices_);
}

void Speculator::record_step(int rows, double seconds) {
  cost_.record(rows, seconds);
  for (Source& source : sources_) source.policy.record_step(seconds);
}

}  // namespace myna
