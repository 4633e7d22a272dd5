// The devices that a model may use, numbered as the parts of its split. More are opened on demand.
#pragma once

#include <memory>
#include <vector>

#include "backends/device.h"
#include "engine/engine_options.h"

namespace myna {

/// Opens a list such as "cuda0,cuda1", gives the first device, and puts the rest in `placement`.
/// "auto" lets more GPUs join when they are needed.
std::unique_ptr<Device> open_devices(std::string_view names, PlacementOptions& placement);

/// The GPU with this index on the back end of `gpu`, or null if there is none.
std::unique_ptr<Device> open_gpu_like(const Device& gpu, int index);

class DeviceList {
 public:
  /// Both must outlive it.
  DeviceList(Device& first, const PlacementOptions& options);

  int size() const { return static_cast<int>(entries_.size()); }
  Device& operator[](int index) const { return *entries_[index].device; }
  /// As it was when the device joined.
  size_t free_memory(int index) const { return entries_[index].free_bytes; }
  /// Logical devices of one name have one memory between them.
  int count_sharers(int index) const;

  /// Those that the layers are dealt to.
  const std::vector<int>& holders() const { return holders_; }
  /// For each holder, or none if the options give no usable ones.
  std::vector<double> shares() const;
  /// Whether all the holders are GPUs.
  bool has_gpus() const;
  /// Makes the next GPU of the first one's kind a holder, if the options allow it and there is one.
  bool add_gpu();
  /// Opens it if need be.
  int cpu();
  /// The first that computes in this process's memory, or -1.
  int first_host() const;

  /// For each weight, the device that the options' patterns give it, or `Layout::with_its_layer`.
  std::vector<int> pin_tensors(const Program& program);

  const std::vector<std::shared_ptr<Device>>& opened() const { return opened_; }

 private:
  struct Entry {
    Device* device;
    std::string name;
    size_t free_bytes;
  };

  int add(Device& device);
  int find(const std::string& name) const;
  int find_or_open(const std::string& name);

  const PlacementOptions& options_;
  std::vector<Entry> entries_;
  std::vector<int> holders_;
  std::vector<std::shared_ptr<Device>> opened_;
};

}  // namespace myna
