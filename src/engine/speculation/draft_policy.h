// Decides how long a draft should be, from measured acceptance and time. It sees no token.
#pragma once

namespace myna {

/// What each stream of the coming step pays.
struct DraftPrices {
  double plain_seconds = 0;  ///< Its share of a step without drafts.
  double row_seconds = 0;
  bool replays = false;  ///< A draft that is kept in part must be read again.
  /// The latest steps all had drafts of one length, so only a plain one can show what those cost.
  bool needs_plain_step = false;
};

/// The time of a decoding step, as a straight line in its rows, fitted to the latest steps.
class StepCost {
 public:
  void record(int rows, double seconds);
  DraftPrices prices(int streams, bool replays) const;

 private:
  double seconds(int rows) const { return mean_seconds_ + (rows - mean_rows_) * row_seconds_; }

  double row_seconds_ = 0;
  // Weighted, with the latest steps counting most.
  double weight_ = 0;
  double mean_rows_ = 0, mean_seconds_ = 0;
  double variance_ = 0, covariance_ = 0;
};

/// The chance that a drafted token is kept if those before it were.
class Acceptance {
 public:
  void record(int drafted, int accepted);
  double chance() const { return accepted_ / (accepted_ + rejected_); }
  /// The same chance, held so loosely that a new sequence soon shows its own.
  Acceptance loosened() const;

 private:
  double accepted_ = 1;
  double rejected_ = 1;
};

/// The policy for one drafter, over all sequences.
///
/// Where drafts seem not to pay, one token is still tried now and then, or nobody would learn that
/// they do again. An allowance of a small share of all the time pays for these trials.
class DraftPolicy {
 public:
  /// The length, up to `most`, that promises the most tokens a second.
  int choose(const Acceptance& acceptance, const DraftPrices& prices, int most) const;
  /// What a new sequence starts from.
  Acceptance prior() const { return acceptance_.loosened(); }

  /// `tokens` is 0 for time that is no guide to the cost of a token, such as reading a prompt.
  void record_drafting(int tokens, double seconds);
  void record_outcome(int drafted, int accepted, const DraftPrices& prices);
  void record_step(double seconds);

 private:
  Acceptance acceptance_;
  double token_seconds_ = 0;
  double allowance_seconds_ = 0;
};

}  // namespace myna
