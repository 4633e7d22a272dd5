#include "server/model_pool.h"

#include <algorithm>

#include "base/log.h"
#include "base/memory.h"
#include "server/http/message.h"
#include "server/json_text.h"

namespace myna::server {

ModelPool::ModelPool(PoolOptions options)
    : options_(std::move(options)), max_bytes_(options_.max_bytes.value_or(available_memory())) {
  for (const ModelSource& source : options_.sources) add(source);
  janitor_ = std::jthread([this](const std::stop_token& stop) { unload_idle_models(stop); });
}

ModelLease ModelPool::acquire(std::string_view name, const std::stop_token& stop,
                              std::optional<double> idle_seconds) {
  Lock lock(mutex_);
  Entry& entry = find(name);
  wait(lock, stop, [&] { return entry.is_ready() || changing_ == nullptr; });
  if (!entry.is_ready()) change(entry, [&] { load(entry, lock, stop); });
  entry.idle_seconds = idle_seconds.value_or(entry.idle_seconds);
  return lease(entry, true);
}

void ModelPool::unload(std::string_view name, const std::stop_token& stop) {
  Lock lock(mutex_);
  Entry& entry = find(name);
  wait(lock, stop, [&] { return changing_ == nullptr; });
  if (entry.model) change(entry, [&] { unload(entry, lock, stop); });
}

void ModelPool::add(ModelSource source) {
  const Lock lock(mutex_);
  for (const Entry& entry : entries_) {
    if (entry.source.answers_to(source.names.front())) return;
  }
  entries_.push_back({.source = std::move(source)});
}

std::vector<ModelPool::Status> ModelPool::list() {
  // Made first, so that its leases never end while the mutex is held.
  std::vector<Status> statuses;
  const Lock lock(mutex_);
  statuses.reserve(entries_.size());
  for (Entry& entry : entries_) statuses.push_back(status_of(entry));
  return statuses;
}

ModelPool::Status ModelPool::status(std::string_view name) {
  const Lock lock(mutex_);
  return status_of(find(name));
}

ModelPool::Status ModelPool::status_of(Entry& entry) {
  Status status{.source = entry.source, .is_loading = !entry.model && changing_ == &entry};
  if (const auto expiry = entry.expiry()) {
    status.seconds_left = std::chrono::duration<double>(*expiry - Clock::now()).count();
  }
  if (entry.is_ready()) status.model = lease(entry, false);
  return status;
}

std::optional<ModelPool::Clock::time_point> ModelPool::Entry::expiry() const {
  if (!model || idle_seconds < 0) return std::nullopt;
  const std::chrono::duration<double> idle(std::min(idle_seconds, 1e9));
  return (users > 0 ? Clock::now() : last_use) + std::chrono::duration_cast<Clock::duration>(idle);
}

ModelPool::Entry& ModelPool::find(std::string_view name) {
  std::vector<Entry*> loaded;
  for (Entry& entry : entries_) {
    if (entry.source.answers_to(name)) return entry;
    if (entry.model) loaded.push_back(&entry);
  }
  if (options_.has_default) return entries_.front();
  if (name.empty() && loaded.size() == 1) return *loaded.front();
  require(!name.empty(), "model is required; /v1/models lists the names");
  fail(ErrorKind::NotFound, "model \"{:.200}\" was not found; /v1/models lists the names", name);
}

ModelLease ModelPool::lease(Entry& entry, bool is_use) {
  // Counted only once it exists: a failed allocation runs the deleter, with the mutex still held.
  const auto counted = std::make_shared<bool>(false);
  const auto release = [this, &entry, counted, is_use](const ServedModel* /*model*/) {
    if (!*counted) return;
    const Lock lock(mutex_);
    entry.users -= is_use;
    if (is_use) entry.last_use = Clock::now();
    if (--entry.leases == 0 || entry.users == 0) changed_.notify_all();
  };
  ModelLease lease(entry.model.get(), release);
  *counted = true;
  ++entry.leases;
  entry.users += is_use;
  return lease;
}

ModelPool::Entry* ModelPool::next_to_unload(const Entry& wanted) {
  const auto rank = [](const Entry& entry) { return std::pair(entry.users > 0, entry.last_use); };
  Entry* least_needed = nullptr;
  size_t count = 1;
  size_t bytes = wanted.source.bytes;
  for (Entry& entry : entries_) {
    if (!entry.model) continue;
    ++count;
    bytes += entry.source.bytes;
    if (least_needed == nullptr || rank(entry) < rank(*least_needed)) least_needed = &entry;
  }
  return count > options_.max_models || bytes > max_bytes_ ? least_needed : nullptr;
}

void ModelPool::load(Entry& entry, Lock& lock, const std::stop_token& stop) {
  const std::string& name = entry.source.names.front();
  require(entry.source.bytes <= options_.max_bytes.value_or(SIZE_MAX),
          "{} has {} MiB of weights, more than the limit of {} MiB (--models-memory)", name,
          (entry.source.bytes >> 20) + 1, max_bytes_ >> 20);
  while (Entry* other = next_to_unload(entry)) unload(*other, lock, stop);

  log(LogLevel::Info, "event=loading model={}", Value(name).text());
  lock.unlock();
  std::unique_ptr<ServedModel> model;
  try {
    model = options_.load(entry.source);
  } catch (const std::bad_alloc&) {
    lock.lock();
    throw;
  } catch (const std::exception& error) {
    lock.lock();
    fail(ErrorKind::System, "cannot load {}: {}", name, error.what());
  }
  lock.lock();
  entry.source.bytes = model->file_bytes();
  entry.model = std::move(model);
  entry.idle_seconds = options_.idle_seconds;
  entry.last_use = Clock::now();
}

void ModelPool::unload(Entry& entry, Lock& lock, const std::stop_token& stop) {
  entry.is_leaving = true;
  wait(lock, stop, [&] { return entry.leases == 0; });
  std::unique_ptr<ServedModel> model = std::move(entry.model);
  lock.unlock();
  model.reset();
  lock.lock();
  entry.is_leaving = false;
  log(LogLevel::Info, "event=unloaded model={}", Value(entry.source.names.front()).text());
}

void ModelPool::unload_idle_models(const std::stop_token& stop) {
  const auto first_to_expire = [this] {
    std::pair<Clock::time_point, Entry*> first(Clock::time_point::max(), nullptr);
    for (Entry& entry : entries_) {
      const bool is_idle = entry.users == 0 && changing_ == nullptr;
      const auto expiry = is_idle ? entry.expiry() : std::nullopt;
      if (expiry && *expiry < first.first) first = {*expiry, &entry};
    }
    return first;
  };
  Lock lock(mutex_);
  while (!stop.stop_requested()) {
    const auto first = first_to_expire();
    const auto has_news = [&] { return first_to_expire() != first; };
    if (changed_.wait_until(lock, stop, first.first, has_news) || stop.stop_requested()) continue;
    try {
      change(*first.second, [&] { unload(*first.second, lock, stop); });
    } catch (const std::exception&) {
      // The pool is closing, or memory ran out; the next round sees which.
    }
  }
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
