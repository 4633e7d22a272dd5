#include "server/text_store.h"

namespace myna::server {

void TextStore::put(const std::string& name, std::string text) {
  std::list<Item> added;
  const Item& item = added.emplace_back(Item{name, std::move(text)});
  if (item.bytes() > max_bytes_) return;
  const std::lock_guard lock(mutex_);
  places_.emplace(name, added.begin());
  bytes_ += item.bytes();
  items_.splice(items_.end(), added);
  while (bytes_ > max_bytes_) drop(items_.begin());
}

std::optional<std::string> TextStore::get(const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto found = places_.find(name);
  if (found == places_.end()) return std::nullopt;
  items_.splice(items_.end(), items_, found->second);
  return found->second->text;
}

bool TextStore::erase(const std::string& name) {
  const std::lock_guard lock(mutex_);
  const auto found = places_.find(name);
  if (found == places_.end()) return false;
  drop(found->second);
  return true;
}

void TextStore::drop(Place place) {
  bytes_ -= place->bytes();
  places_.erase(place->name);
  items_.erase(place);
}

}  // namespace myna::server
