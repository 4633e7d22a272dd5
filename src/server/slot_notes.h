// No request has a slot of its own here. For clients that save and restore slots, a slot stands
// for the tokens of the last request that named it.
#pragma once

#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "engine/request.h"

namespace myna::server {

/// Any thread may call any member.
class SlotNotes {
 public:
  std::vector<Token> tokens(int slot) {
    const std::lock_guard lock(mutex_);
    return tokens_[slot];
  }

  /// Gives those that it had.
  std::vector<Token> replace(int slot, std::vector<Token> tokens) {
    const std::lock_guard lock(mutex_);
    return std::exchange(tokens_[slot], std::move(tokens));
  }

 private:
  std::mutex mutex_;
  std::map<int, std::vector<Token>> tokens_;
};

}  // namespace myna::server
