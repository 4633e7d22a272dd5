// Drafts what followed the latest few tokens when they last occurred. The table belongs to one
// sequence, so it reveals nothing of other users.
#include <unordered_map>

#include "engine/speculation/drafter.h"

namespace myna {
namespace {

/// A longer match is the surer guide, so it is tried first.
constexpr size_t ngram_lengths[] = {8, 3};

class NgramDrafter : public Drafter {
 public:
  void propose(std::span<const Token> tokens, const Sampler& /*sampler*/, int most,
               std::vector<Token>& draft) override {
    for (; indexed_ < tokens.size(); ++indexed_) {
      for (const size_t length : ngram_lengths) {
        if (indexed_ >= length) next_[hash(tokens.subspan(indexed_ - length, length))] = indexed_;
      }
    }
    for (const size_t length : ngram_lengths) {
      if (tokens.size() < length) continue;
      const auto found = next_.find(hash(tokens.last(length)));
      if (found == next_.end()) continue;
      // A copy that reaches the end goes on with itself, as in a loop.
      const std::span<const Token> period = tokens.subspan(found->second);
      for (int i = 0; i < most; ++i) draft.push_back(period[i % period.size()]);
      return;
    }
  }

  double cost() const override { return 0; }

 private:
  /// A collision costs only a wrong guess.
  static uint64_t hash(std::span<const Token> tokens) {
    uint64_t bits = 0;
    for (const Token token : tokens) bits = random_bits(bits, token);
    return bits;
  }

  std::unordered_map<uint64_t, size_t> next_;  ///< Where the token after each n-gram is.
  size_t indexed_ = 0;
};

}  // namespace

std::unique_ptr<Drafter> make_ngram_drafter() { return std::make_unique<NgramDrafter>(); }

}  // namespace myna
