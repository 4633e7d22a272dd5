#include "server/model_pool.h"

#include <algorithm>

#include "base/log.h"
#include "server/http/message.h"

namespace myna::server {

ModelPool::ModelPool(PoolOptions options) : options_(std::move(options)) {
  for (const ModelSource& source : options_.sources) entries_.push_back({.source = source});
}

ModelLease ModelPool::acquire(std::string_view name, const std::stop_token& stop) {
  Entry& entry = find(name);
  Lock lock(mutex_);
  const auto is_ready = [&] { return entry.model && !entry.is_leaving; };
  wait(lock, stop, [&] { return is_ready() || changing_ == nullptr; });
  if (!is_ready()) change(entry, [&] { load(entry, lock, stop); });
  entry.last_use = ++uses_;
  return lease(entry);
}

void ModelPool::unload(std::string_view name, const std::stop_token& stop) {
  Entry& entry = find(name);
  Lock lock(mutex_);
  wait(lock, stop, [&] { return changing_ == nullptr; });
  if (entry.model) change(entry, [&] { unload(entry, lock, stop); });
}

std::vector<ModelPool::Status> ModelPool::list() {
  std::vector<Status> statuses;
  statuses.reserve(entries_.size());
  for (Entry& entry : entries_) statuses.push_back(status_of(entry));
  return statuses;
}

ModelPool::Status ModelPool::status(std::string_view name) { return status_of(find(name)); }

ModelPool::Status ModelPool::status_of(Entry& entry) {
  const Lock lock(mutex_);
  const bool is_ready = entry.model && !entry.is_leaving;
  return {entry.source, is_ready ? lease(entry) : nullptr, !entry.model && changing_ == &entry};
}

ModelPool::Entry& ModelPool::find(std::string_view name) {
  if (entries_.size() == 1) return entries_.front();
  require(!name.empty(), "model is required, since this server has several; /v1/models lists them");
  for (Entry& entry : entries_) {
    for (const std::string& known : entry.source.names) {
      // Ollama's clients add a tag to a name that has none.
      if (name == known || name == known + ":latest") return entry;
    }
  }
  fail(ErrorKind::NotFound, "model \"{:.200}\" was not found; /v1/models lists them", name);
}

ModelLease ModelPool::lease(Entry& entry) {
  // Counted only once it exists: a failed allocation runs the deleter, with the mutex still held.
  const auto counted = std::make_shared<bool>(false);
  ModelLease lease(entry.model.get(), [this, &entry, counted](const ServedModel* /*model*/) {
    if (!*counted) return;
    const Lock lock(mutex_);
    if (--entry.leases == 0) changed_.notify_all();
  });
  *counted = true;
  ++entry.leases;
  return lease;
}

ModelPool::Entry* ModelPool::next_to_unload(const Entry& wanted) {
  const auto rank = [](const Entry& entry) { return std::pair(entry.leases > 0, entry.last_use); };
  Entry* least_needed = nullptr;
  size_t count = 1;
  size_t bytes = wanted.source.bytes;
  for (Entry& entry : entries_) {
    if (!entry.model) continue;
    ++count;
    bytes += entry.source.bytes;
    if (least_needed == nullptr || rank(entry) < rank(*least_needed)) least_needed = &entry;
  }
  return count > options_.max_models || bytes > options_.max_bytes ? least_needed : nullptr;
}

void ModelPool::load(Entry& entry, Lock& lock, const std::stop_token& stop) {
  const std::string& name = entry.source.names.front();
  require(entry.source.bytes <= options_.max_bytes,
          "{} has {} MiB of weights, more than the limit of {} MiB (--models-memory)", name,
          (entry.source.bytes >> 20) + 1, options_.max_bytes >> 20);
  while (Entry* other = next_to_unload(entry)) unload(*other, lock, stop);

  log(LogLevel::Info, "loading {}", name);
  std::unique_ptr<ServedModel> model;
  std::string cause;
  lock.unlock();
  try {
    model = std::make_unique<ServedModel>(name, options_.load(entry.source.location));
  } catch (const std::exception& error) {
    cause = error.what();
  }
  lock.lock();
  if (!model) fail(ErrorKind::System, "cannot load {}: {}", name, cause);
  entry.model = std::move(model);
}

void ModelPool::unload(Entry& entry, Lock& lock, const std::stop_token& stop) {
  entry.is_leaving = true;
  wait(lock, stop, [&] { return entry.leases == 0; });
  std::unique_ptr<ServedModel> model = std::move(entry.model);
  lock.unlock();
  model.reset();
  lock.lock();
  entry.is_leaving = false;
  log(LogLevel::Info, "unloaded {}", entry.source.names.front());
}

void ModelPool::wait(Lock& lock, const std::stop_token& stop,
                     const std::function<bool()>& condition) {
  if (!changed_.wait(lock, stop, condition)) throw http::Stopped();
}

void ModelPool::change(Entry& entry, const std::function<void()>& work) {
  const auto end_change = [this] {
    changing_ = nullptr;
    for (Entry& each : entries_) each.is_leaving = false;
    changed_.notify_all();
  };
  changing_ = &entry;
  try {
    work();
  } catch (...) {
    end_change();
    throw;
  }
  end_change();
}

}  // namespace myna::server
