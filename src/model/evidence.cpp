#include "model/evidence.h"

#include <nlohmann/json.hpp>

#include <cmath>
#include <random>
#include <sstream>

#include "base/embedded.h"
#include "base/error.h"
#include "base/file.h"
#include "model/bind_model.h"

namespace myna {

EmbeddedFiles built_in_evidence();

namespace {

constexpr int evidence_version = 1;
constexpr int64_t max_sample_elements = 1 << 22;
/// A table of integers routes tokens to experts, and every sample has this many.
constexpr int64_t fewest_sample_experts = 4;

/// Tensors are listed under keys such as "floats 48 32".
Sample parse_sample(const Json& json) {
  Sample sample{json.at("name"), {.json = std::make_shared<Json>(json.at("config"))}};
  for (const auto& [key, names] : json.at("tensors").items()) {
    std::istringstream words(key);
    std::string kind;
    words >> kind;
    Shape shape;
    for (int64_t length = 0; words >> length;) shape.push_back(length);
    require(element_count(shape) <= max_sample_elements, "a sample's tensor is too large: {}", key);
    for (const Json& name : names) sample.tensors.push_back({name, shape, kind == "integers"});
  }
  return sample;
}

Evidence parse_evidence(std::string_view text, const std::string& path, const std::string& hash) {
  const Json json = parse_json(text, path);
  try {
    require(json.at("version") == evidence_version, "{} was written by a later myna", path);
    Evidence evidence{.is_stale = json.at("hash") != hash};
    for (const auto& [name, entry] : json.at("classes").items()) {
      evidence.classes[name] = {entry.at("reference"), entry.at("cases"), entry.at("gguf"),
                                entry.at("largest_error"), entry.at("real_weights")};
    }
    for (const Json& sample : json.at("samples")) evidence.samples.push_back(parse_sample(sample));
    return evidence;
  } catch (const Json::exception& error) {
    fail("{} is malformed: {}", path, error.what());
  }
}

Tensor random_tensor(const Sample::Entry& entry, std::mt19937& generator) {
  const int64_t count = element_count(entry.shape);
  const int64_t row = entry.shape.empty() ? 1 : entry.shape.back();
  if (entry.holds_integers) {
    std::vector<int64_t> values(count);
    for (int64_t i = 0; i < count; ++i) values[i] = (i / row + i % row) % fewest_sample_experts;
    return tensor_from_integers(entry.shape, values);
  }
  const bool is_matrix = entry.shape.size() > 1;
  const bool is_scale = !is_matrix && entry.name.find("bias") == std::string::npos;
  std::normal_distribution<float> normal(is_scale ? 1 : 0, is_matrix ? 1 / std::sqrt(row) : 0.2);
  std::vector<float> values(count);
  for (float& value : values) value = normal(generator);
  return tensor_from_floats(entry.shape, values);
}

}  // namespace

std::optional<Evidence> find_evidence(const Architecture& architecture,
                                      const std::vector<std::filesystem::path>& folders) {
  const std::string name = fmt::format("evidence/{}.json", architecture.name);
  std::optional<Evidence> best;
  const auto consider = [&](std::string_view text, const std::string& path) {
    Evidence evidence = parse_evidence(text, path, architecture.hash);
    if (!best || (best->is_stale && !evidence.is_stale)) best = std::move(evidence);
  };
  for (const std::filesystem::path& folder : folders) {
    if (exists(folder / name)) consider(read_file(folder / name), folder / name);
  }
  for (const EmbeddedFile& file : built_in_evidence()) {
    if (file.name == name) consider(file.content, "architectures/" + name);
  }
  return best;
}

Model sample_model(const Registry& registry, const Architecture& architecture, const Sample& sample,
                   const ModelOptions& options) {
  Checkpoint checkpoint{.kind = Checkpoint::Kind::HuggingFace};
  std::mt19937 generator;  // NOLINT(bugprone-random-generator-seed): a sample never changes.
  for (const Sample::Entry& entry : sample.tensors) {
    checkpoint.tensors[entry.name] = random_tensor(entry, generator);
  }
  return bind_model({registry, checkpoint, sample.config}, architecture, options);
}

}  // namespace myna
