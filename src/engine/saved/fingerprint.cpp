#include "engine/saved/fingerprint.h"

#include <algorithm>
#include <chrono>
#include <map>

#include "checkpoint/digest.h"

namespace myna {
namespace {

/// Reading every weight would take as long as loading it. The times of the files catch an edit
/// that these rows miss.
void add_sampled_rows(Digest& digest, const Tensor& tensor) {
  digest.add_text(format_of(tensor.type).name);
  for (const int64_t length : tensor.shape) digest.add_integer(length);
  if (tensor.row_count() == 0) return;
  std::vector<std::byte> scratch;
  for (const int64_t row : {int64_t{0}, tensor.row_count() / 2}) {
    digest.add_bytes({tensor.data->rows(row, 1, scratch), tensor.row_bytes()});
    tensor.data->release(row, 1);
  }
}

void add_file_times(Digest& digest, const std::filesystem::path& path) {
  std::error_code ignored;
  std::map<std::string, std::filesystem::path> files = {{"", path}};
  for (const auto& entry : std::filesystem::directory_iterator(path, ignored)) {
    const std::filesystem::path extension = entry.path().extension();
    if (extension != ".safetensors" && extension != ".bin") continue;
    files[entry.path().filename().string()] = entry.path();
  }
  for (const auto& [name, file] : files) {
    if (!std::filesystem::is_regular_file(file, ignored)) continue;
    const auto time = std::chrono::file_clock::to_sys(last_write_time(file, ignored));
    digest.add_integer(std::chrono::nanoseconds(time.time_since_epoch()).count());
  }
}

void add_operation(Digest& digest, const Node& node) {
  digest.add_text(operation_name(node.operation)).add_integer(node.width());
  for (const ValueId input : node.inputs) digest.add_integer(input);
  const auto add_expression = [&](const Expression& expression) {
    for (const Instruction& step : expression) {
      digest.add_text(function_name(step.function)).add_real(step.real).add_integer(step.integer);
    }
  };
  if (const auto* map = node.as<op::Map>()) add_expression(map->expression);
  if (const auto* experts = node.as<op::Experts>()) add_expression(experts->activation);
  if (const auto* view = node.as<op::View>()) digest.add_integer(view->offset);
  if (const auto* norm = node.as<op::Norm>()) {
    digest.add_real(norm->epsilon).add_integer(norm->centered);
  }
  if (const auto* rope = node.as<op::Rope>()) {
    digest.add_integer(rope->pairs == op::Rope::Pairs::Halves).add_integer(rope->offset);
  }
  if (const auto* attention = node.as<op::Attention>()) {
    digest.add_real(attention->scale).add_real(attention->soft_cap).add_integer(attention->window);
  }
}

}  // namespace

std::string state_fingerprint(const LoadedModel& loaded, const PlanOptions& options,
                              std::string_view device, std::string_view split) {
  const Program& program = loaded.model.program;
  Digest digest;
  digest.add_text(device.substr(0, device.find_first_of(":0123456789"))).add_integer(page_tokens);
  if (!split.empty()) digest.add_text(split);
  for (const Cache& cache : program.caches) {
    digest.add_text(format_of(cache_type(cache, options)).name);
    digest.add_integer(cache.pool).add_integer(cache.stride);
  }
  for (const Graph& graph : program.entries) {
    for (const Node& node : graph.nodes) add_operation(digest, node);
  }
  for (const NamedTensor& weight : program.weights) add_sampled_rows(digest, weight.tensor);
  add_file_times(digest, loaded.path);
  return digest.name();
}

}  // namespace myna
