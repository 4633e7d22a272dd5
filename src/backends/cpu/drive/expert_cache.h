// Routed experts that stay on the drive, with the most used of them in a bounded memory.
#pragma once

#include <map>
#include <span>

#include "backends/cpu/drive/read_queue.h"
#include "backends/experts/expert_use.h"

namespace myna::cpu {

class Matrix;

/// An expert is packed as it arrives, into the very strips that it would have in memory, so the
/// results are the same bits. One thread calls these functions.
class ExpertCache {
 public:
  /// The stacks of an Experts node.
  using Stacks = std::vector<Matrix*>;

  /// A layer's number is its index in `layers`.
  ExpertCache(const std::vector<Stacks>& layers, ReadQueue& queue, size_t bytes);
  /// Logs the hit rate.
  ~ExpertCache();
  ExpertCache(const ExpertCache&) = delete;
  ExpertCache& operator=(const ExpertCache&) = delete;

  /// Rows of `width` experts, the likeliest first. Those outside the layer are ignored.
  struct Choices {
    int layer = -1;
    const int64_t* experts = nullptr;
    int64_t stride = 0;
    int width = 0;
    int rows = 0;
  };
  /// Takes the chosen experts from `first` to `last`, inclusive.
  using Compute = std::function<void(int first, int last)>;

  /// Hands the chosen experts to `compute` in ascending order, as many at a time as have arrived.
  /// Meanwhile it reads the rest, and then `guesses`, if they have a layer. A read error is thrown,
  /// and leaves the cache usable.
  void use(const Choices& chosen, const Choices& guesses, const Compute& compute);

 private:
  struct Slot {
    std::byte* memory = nullptr;
    int layer = -1;
    int expert = -1;
    bool is_held = false;  ///< For the step's current layer, or as a guess at its next.
    bool is_guess = false;
    ReadTicket ticket;
  };
  struct Layer {
    Stacks stacks;
    size_t expert_bytes;
    ExpertUse use;
    std::vector<Slot*> slots;  ///< For each expert; null if it has none.
  };
  struct Guess {
    int expert;
    int rank;
  };

  void make_slots(size_t bytes);
  std::vector<int> start_layer(const Choices& chosen);
  void judge_guesses(int layer, std::span<const int> choosers);
  void read_guesses(const Choices& guesses);
  /// False if every slot is held or busy.
  bool request(int layer, int expert, ReadQueue::Urgency urgency);
  Slot* least_useful_slot(size_t expert_bytes);
  void await(int layer, int expert);
  void hold(Slot& slot);
  void let_go_of_all();
  void forget(Slot& slot);

  ReadQueue& queue_;
  std::vector<Layer> layers_;
  PageBuffer memory_;
  std::map<size_t, std::deque<Slot>> slots_;  ///< By their size.
  std::vector<Slot*> held_;

  int guessed_layer_ = -1;
  std::vector<Guess> guesses_;    ///< Of experts that were not in memory, whether read or not.
  std::vector<float> precision_;  ///< The share of such guesses that came true, by rank.

  int64_t uses_ = 0, hits_ = 0, read_ahead_ = 0;
  size_t requested_bytes_ = 0;
  bool has_warned_ = false;
};

}  // namespace myna::cpu
