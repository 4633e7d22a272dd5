#include "backends/cuda/small_transfers.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace myna::cuda {
namespace {

Launch copy_of_rows(Floats from, int rows, int width, void* to, const Hardware& hardware) {
  return launch_of(CopyLines{.x = {reinterpret_cast<const std::byte*>(from.data), from.stride * 4},
                             .rows = rows,
                             .length = width,
                             .output_length = width,
                             .element_bytes = 4,
                             .output = static_cast<std::byte*>(to)},
                   hardware);
}

}  // namespace

void SmallTransfers::add_launches(const Graph& graph, const BatchShape& shape, std::byte* given,
                                  const Hardware& hardware, LoweredStep& lowered) const {
  std::vector<Launch>& launches = lowered.launches;
  if (shape.embedding_floats > 0 && static_cast<size_t>(shape.embedding_floats) <= most_floats) {
    launches.insert(launches.begin() + 1,
                    copy_of_rows({given_floats()}, 1, shape.embedding_floats, given, hardware));
  }
  // A step with candidates may be followed by the next before the host has read its results.
  if (shape.candidates > 0) return;
  size_t taken = 0;
  for (size_t i = 0; i < graph.results.size(); ++i) {
    const Node& node = graph.nodes[graph.results[i]];
    const size_t count = shape.rows(node.rows) * node.width();
    Floats& result = lowered.results[i];
    if (result.data == nullptr || taken + count > most_floats) continue;
    float* target = result_floats() + std::exchange(taken, taken + count);
    launches.push_back(
        copy_of_rows(result, shape.rows(node.rows), width_of(node), target, hardware));
    result = {target, node.width()};
  }
}

bool SmallTransfers::offer(std::span<const float> given) const {
  if (given.size() > most_floats) return false;
  std::copy(given.begin(), given.end(), given_floats());
  return true;
}

bool SmallTransfers::is_on_host(const Floats& result) const {
  const std::less<const float*> before;
  return !before(result.data, result_floats()) &&
         before(result.data, result_floats() + most_floats);
}

}  // namespace myna::cuda
