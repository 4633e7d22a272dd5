// Texts by name, in memory. The least recently used are dropped to stay within a size.
#pragma once

#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

namespace myna::server {

/// Any thread may call any member.
class TextStore {
 public:
  explicit TextStore(size_t max_bytes) : max_bytes_(max_bytes) {}

  /// The name must be new.
  void put(const std::string& name, std::string text);
  std::optional<std::string> get(const std::string& name);
  /// False if there is no such text.
  bool erase(const std::string& name);

 private:
  struct Item {
    std::string name;
    std::string text;
    size_t bytes() const { return 2 * name.size() + text.size() + 2 * sizeof(Item); }
  };
  using Place = std::list<Item>::iterator;

  void drop(Place place);

  const size_t max_bytes_;
  std::mutex mutex_;
  std::list<Item> items_;  ///< The most recently used is last.
  std::unordered_map<std::string, Place> places_;
  size_t bytes_ = 0;
};

}  // namespace myna::server
