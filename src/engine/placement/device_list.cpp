#include "engine/placement/device_list.h"

#include <algorithm>
#include <cctype>
#include <numeric>

#include "base/error.h"
#include "base/log.h"
#include "engine/placement/layout.h"
#include "engine/working_memory.h"
#include "text/tokenizer/pattern.h"

namespace myna {
namespace {

std::string in_lower_case(std::string_view text) {
  std::string lower;
  for (const unsigned char letter : text) lower += static_cast<char>(std::tolower(letter));
  return lower;
}

tokenizing::Pattern compile_tensor_pattern(const std::string& expression) {
  try {
    return tokenizing::Pattern(expression);
  } catch (const Error&) {
    fail("-ot: \"{}\" is not a regular expression", expression);
  }
}

}  // namespace

std::unique_ptr<Device> open_devices(std::string_view names, PlacementOptions& placement) {
  const DeviceOptions options{placement.threads};
  size_t comma = names.find(',');
  std::unique_ptr<Device> first = open_device(names.substr(0, comma), options);
  placement.may_add_gpus = in_lower_case(names) == "auto";
  while (comma != std::string_view::npos) {
    names.remove_prefix(comma + 1);
    comma = names.find(',');
    placement.more_devices.push_back(open_device(names.substr(0, comma), options));
  }
  return first;
}

std::unique_ptr<Device> open_gpu_like(const Device& gpu, int index) {
  const std::string name = gpu.name();
  try {
    return open_device(
        fmt::format("{}{}", name.substr(0, name.find_first_of("0123456789")), index));
  } catch (const Error& error) {
    log(LogLevel::Debug, "no further GPU: {}", error.what());
    return nullptr;
  }
}

DeviceList::DeviceList(Device& first, const PlacementOptions& options) : options_(options) {
  holders_.push_back(add(first));
  for (const auto& device : options.more_devices) holders_.push_back(add(*device));
  while (holders_.size() < options.shares.size() && add_gpu()) continue;
  if (options.shares.size() > holders_.size()) {
    log(LogLevel::Warning, "-ts has {} shares, but only {} can be used: there are no more devices",
        options.shares.size(), holders_.size());
  }
}

int DeviceList::add(Device& device) {
  entries_.push_back({&device, device.name(), device.free_memory()});
  return size() - 1;
}

int DeviceList::count_sharers(int index) const {
  const auto is_same = [&](const Entry& other) { return other.name == entries_[index].name; };
  return static_cast<int>(std::count_if(entries_.begin(), entries_.end(), is_same));
}

std::vector<double> DeviceList::shares() const {
  std::vector<double> shares = options_.shares;
  shares.resize(holders_.size());
  if (std::accumulate(shares.begin(), shares.end(), 0.) <= 0) shares.clear();
  return shares;
}

bool DeviceList::has_gpus() const {
  return std::none_of(holders_.begin(), holders_.end(),
                      [&](int holder) { return is_host((*this)[holder]); });
}

bool DeviceList::add_gpu() {
  // Vulkan also lists integrated and software devices, so it adds them only for a share of -ts.
  const bool is_wanted =
      entries_[0].name.starts_with("cuda") || holders_.size() < options_.shares.size();
  if (!options_.may_add_gpus || !has_gpus() || !is_wanted) return false;
  std::shared_ptr<Device> gpu = open_gpu_like((*this)[0], static_cast<int>(holders_.size()));
  if (!gpu) return false;
  const int known = find(gpu->name());
  holders_.push_back(known >= 0 ? known : add(*opened_.emplace_back(std::move(gpu))));
  return true;
}

int DeviceList::find(const std::string& name) const {
  for (int i = 0; i < size(); ++i) {
    if (entries_[i].name == name || entries_[i].name == name + "0") return i;
  }
  return -1;
}

int DeviceList::find_or_open(const std::string& name) {
  const int known = find(name);
  return known >= 0 ? known : add(*opened_.emplace_back(open_device(name, {options_.threads})));
}

int DeviceList::first_host() const { return find("cpu") >= 0 ? find("cpu") : find("reference"); }

int DeviceList::cpu() { return first_host() >= 0 ? first_host() : find_or_open("cpu"); }

std::vector<int> DeviceList::pin_tensors(const Program& program) {
  std::vector<int> pins(program.weights.size(), Layout::with_its_layer);
  for (const auto& [expression, given_name] : options_.tensor_places) {
    const std::string name = in_lower_case(given_name);
    int device = 0;
    try {
      // llama.cpp also has buffer types such as CPU_REPACK and CUDA_Host.
      device = name.starts_with("cpu") || name.ends_with("_host") ? cpu() : find_or_open(name);
    } catch (const Error& error) {
      log(LogLevel::Warning, "-ot {}={} is left out: {}", expression, given_name, error.what());
      continue;
    }
    const tokenizing::Pattern pattern = compile_tensor_pattern(expression);
    tokenizing::Pattern::Searcher searcher(pattern);
    bool is_found = false;
    for (size_t i = 0; i < pins.size(); ++i) {
      const std::string& tensor = program.weights[i].name;
      if (tensor.empty() || searcher.find_all(tensor).empty()) continue;
      is_found = true;
      if (pins[i] == Layout::with_its_layer) pins[i] = device;
    }
    if (!is_found) log(LogLevel::Warning, "-ot {} matches no tensor of this model", expression);
  }
  return pins;
}

}  // namespace myna
