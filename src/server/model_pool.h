// Loads models when they are asked for, and unloads the least recently used to make room.
#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string_view>
#include <vector>

#include "server/model_source.h"
#include "server/served_model.h"

namespace myna::server {

/// Keeps its model loaded. None may outlive the pool.
using ModelLease = std::shared_ptr<const ServedModel>;

struct PoolOptions {
  std::vector<ModelSource> sources;
  size_t max_models = 4;
  size_t max_bytes = SIZE_MAX;  ///< Of the weight files of the loaded models.
  std::function<std::unique_ptr<Engine>(const std::string& location)> load;
};

/// Any thread may call any member.
class ModelPool {
 public:
  struct Status {
    ModelSource source;
    ModelLease model;  ///< Null unless it is loaded.
    bool is_loading = false;
  };

  explicit ModelPool(PoolOptions options);

  /// A sole model answers to any name. Waits for the load, and for room if other models are busy.
  ModelLease acquire(std::string_view name, const std::stop_token& stop = {});
  /// Waits for the requests that use the model.
  void unload(std::string_view name, const std::stop_token& stop);
  Status status(std::string_view name);
  std::vector<Status> list();

 private:
  struct Entry {
    ModelSource source;
    std::unique_ptr<ServedModel> model;
    bool is_leaving = false;  ///< Takes no new leases, so that steady traffic cannot keep it.
    int leases = 0;
    uint64_t last_use = 0;
  };
  using Lock = std::unique_lock<std::mutex>;

  Entry& find(std::string_view name);
  Status status_of(Entry& entry);
  ModelLease lease(Entry& entry);
  Entry* next_to_unload(const Entry& wanted);
  void load(Entry& entry, Lock& lock, const std::stop_token& stop);
  void unload(Entry& entry, Lock& lock, const std::stop_token& stop);
  void wait(Lock& lock, const std::stop_token& stop, const std::function<bool()>& condition);
  /// Runs a load or an unload while no other is under way.
  void change(Entry& entry, const std::function<void()>& work);

  const PoolOptions options_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<Entry> entries_;
  const Entry* changing_ = nullptr;
  uint64_t uses_ = 0;
};

}  // namespace myna::server
