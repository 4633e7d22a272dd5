#include "engine/placement/layer_shares.h"

#include <algorithm>
#include <numeric>

namespace myna {
namespace {

/// Fills each device up to `load` of its capacity. Shorter than the costs if they do not fit.
std::vector<int> fill_devices(std::span<const double> costs, std::span<const double> capacities,
                              double load) {
  std::vector<int> devices;
  for (int device = 0; device < std::ssize(capacities); ++device) {
    double room = load * std::max(capacities[device], 1.);
    while (devices.size() < costs.size() && costs[devices.size()] <= room) {
      room -= costs[devices.size()];
      devices.push_back(device);
    }
  }
  return devices;
}

}  // namespace

std::vector<int> deal_by_shares(int layers, std::span<const double> shares) {
  std::vector<double> ends(shares.size());
  std::partial_sum(shares.begin(), shares.end(), ends.begin());
  std::vector<int> devices(layers);
  for (int layer = 0; layer < layers; ++layer) {
    const auto end = std::upper_bound(ends.begin(), ends.end() - 1, ends.back() * layer / layers);
    devices[layer] = static_cast<int>(end - ends.begin());
  }
  return devices;
}

std::vector<int> deal_by_costs(std::span<const double> costs, std::span<const double> capacities) {
  double too_low = 0, enough = 2 * std::accumulate(costs.begin(), costs.end(), 1.);
  for (int round = 0; round < 100; ++round) {
    const double load = (too_low + enough) / 2;
    (fill_devices(costs, capacities, load).size() == costs.size() ? enough : too_low) = load;
  }
  return fill_devices(costs, capacities, enough);
}

}  // namespace myna
