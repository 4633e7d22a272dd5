// Drafts what followed the latest few tokens when they last occurred. The table belongs to one
// sequence, so it reveals nothing of other users.
#include <algorithm>
#include <unordered_map>

#include "engine/speculation/drafter.h"

namespace myna {
namespace {

/// A longer match is the surer guide, so it is tried first.
constexpr size_t ngram_lengths[] = {12, 4, 2};

class NgramTable final : public DraftMemory {
 public:
  void propose(std::span<const Token> tokens, int most, std::vector<Token>& draft) {
    index(tokens);
    for (const size_t length : ngram_lengths) {
      if (tokens.size() < length) continue;
      const auto found = next_.find(hash(tokens.last(length)));
      if (found == next_.end()) continue;
      // A copy tends to go on for as long as it has lasted.
      const std::span<const Token> before = tokens.first(found->second);
      const std::span<const Token> recent = before.last(std::min<size_t>(before.size(), most));
      const size_t matched =
          std::mismatch(recent.rbegin(), recent.rend(), tokens.rbegin()).first - recent.rbegin();
      // One that reaches the end goes on with itself, as in a loop.
      const std::span<const Token> period = tokens.subspan(found->second);
      for (size_t i = 0; i < matched; ++i) draft.push_back(period[i % period.size()]);
      return;
    }
  }

 private:
  /// A collision costs only a wrong guess.
  static uint64_t hash(std::span<const Token> tokens) {
    uint64_t bits = 0;
    for (const Token token : tokens) bits = random_bits(bits, token);
    return bits;
  }

  void index(std::span<const Token> tokens) {
    for (; indexed_ < tokens.size(); ++indexed_) {
      for (const size_t length : ngram_lengths) {
        if (indexed_ >= length) next_[hash(tokens.subspan(indexed_ - length, length))] = indexed_;
      }
    }
  }

  std::unordered_map<uint64_t, size_t> next_;  ///< Where the token after each n-gram is.
  size_t indexed_ = 0;
};

class NgramDrafter final : public Drafter {
 public:
  void propose(std::span<const DraftOrder> orders) override {
    for (const DraftOrder& order : orders) {
      if (!*order.memory) *order.memory = std::make_unique<NgramTable>();
      static_cast<NgramTable&>(**order.memory).propose(order.tokens, order.length, *order.draft);
    }
  }
};

}  // namespace

std::unique_ptr<Drafter> make_ngram_drafter() { return std::make_unique<NgramDrafter>(); }

}  // namespace myna
