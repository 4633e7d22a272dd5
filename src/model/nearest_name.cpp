#include "model/nearest_name.h"

#include <algorithm>
#include <cctype>
#include <numeric>

namespace myna {

size_t name_distance(std::string_view name, std::string_view other) {
  constexpr size_t longest_compared = 128;
  name = name.substr(0, longest_compared);
  other = other.substr(0, longest_compared);
  std::vector<size_t> costs(other.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const unsigned char letter : name) {
    size_t diagonal = costs[0]++;
    for (size_t i = 0; i < other.size(); ++i) {
      const bool same = std::tolower(letter) == std::tolower(static_cast<unsigned char>(other[i]));
      const size_t cost = std::min({diagonal + (same ? 0 : 1), costs[i] + 1, costs[i + 1] + 1});
      diagonal = costs[i + 1];
      costs[i + 1] = cost;
    }
  }
  return costs.back();
}

std::string nearest_name(std::string_view name, const std::vector<std::string>& candidates) {
  const auto nearest = std::min_element(
      candidates.begin(), candidates.end(), [&](const std::string& a, const std::string& b) {
        return std::pair(name_distance(name, a), a) < std::pair(name_distance(name, b), b);
      });
  return nearest == candidates.end() ? "" : *nearest;
}

}  // namespace myna
