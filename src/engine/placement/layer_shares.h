// Deals a run of layers to devices, in order. Each gives the device of every layer.
#pragma once

#include <span>
#include <vector>

namespace myna {

/// By count, as llama.cpp's --tensor-split does. At least one share must be positive.
std::vector<int> deal_by_shares(int layers, std::span<const double> shares);

/// So that the largest ratio of a device's costs to its capacity is least.
std::vector<int> deal_by_costs(std::span<const double> costs, std::span<const double> capacities);

}  // namespace myna
