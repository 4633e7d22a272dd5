// Loads models when they are asked for, and unloads them when they are idle or their room is
// needed.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string_view>
#include <thread>
#include <vector>

#include "server/model_source.h"
#include "server/served_model.h"

namespace myna::server {

/// Keeps its model loaded. None may outlive the pool.
using ModelLease = std::shared_ptr<const ServedModel>;

struct PoolOptions {
  std::vector<ModelSource> sources;
  /// The first source answers to every name that no other has.
  bool has_default = false;
  size_t max_models = 4;
  /// Of the weight files of the loaded models. Absent: the memory that is free at the start, which
  /// a model may exceed while it is the only one.
  std::optional<size_t> max_bytes;
  double idle_seconds = -1;  ///< After which a model is unloaded. Negative: never.
  std::function<std::unique_ptr<ServedModel>(const ModelSource&)> load;
};

/// Any thread may call any member.
class ModelPool {
 public:
  struct Status {
    ModelSource source;
    ModelLease model;  ///< Null unless it is loaded. Holding it is not a use of the model.
    bool is_loading = false;
    std::optional<double> seconds_left;  ///< Until it is unloaded for being idle.
  };

  explicit ModelPool(PoolOptions options);

  /// Waits for the load, and for room if other models are busy. `idle_seconds` replaces the option
  /// of that name until the model is unloaded.
  ModelLease acquire(std::string_view name, const std::stop_token& stop = {},
                     std::optional<double> idle_seconds = {});
  /// Waits for the requests that use the model.
  void unload(std::string_view name, const std::stop_token& stop);
  /// Does nothing if a model has the source's first name already.
  void add(ModelSource source);
  Status status(std::string_view name);
  std::vector<Status> list();

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  struct Entry {
    ModelSource source;
    std::unique_ptr<ServedModel> model;
    bool is_leaving = false;  ///< Takes no new leases, so that steady traffic cannot keep it.
    int leases = 0;
    int users = 0;  ///< The leases from `acquire`.
    Clock::time_point last_use;
    double idle_seconds = -1;

    bool is_ready() const { return model && !is_leaving; }
    std::optional<Clock::time_point> expiry() const;
  };

  Entry& find(std::string_view name);
  Status status_of(Entry& entry);
  ModelLease lease(Entry& entry, bool is_use);
  Entry* next_to_unload(const Entry& wanted);
  void load(Entry& entry, Lock& lock, const std::stop_token& stop);
  void unload(Entry& entry, Lock& lock, const std::stop_token& stop);
  void unload_idle_models(const std::stop_token& stop);
  void wait(Lock& lock, const std::stop_token& stop, const std::function<bool()>& condition);
  /// Runs a load or an unload while no other is under way.
  void change(Entry& entry, const std::function<void()>& work);

  const PoolOptions options_;
  const size_t max_bytes_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<Entry> entries_;
  const Entry* changing_ = nullptr;
  std::jthread janitor_;
};

}  // namespace myna::server
