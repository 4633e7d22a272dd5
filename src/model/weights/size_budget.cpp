// A tensor adds to the KL divergence about in proportion to the squared error of its outputs, and
// the shares of different tensors add up. So each type is tried on a sample of each tensor's rows,
// and the bytes go, step by step, where they remove the most.
#include "model/weights/size_budget.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "checkpoint/gguf/header.h"
#include "formats/computed.h"
#include "model/weights/mixes.h"

namespace myna {
namespace {

constexpr int64_t sampled_values = 16384;
/// Only those that other engines read too.
constexpr auto budget_types = [] {
  using enum TensorType;
  return std::array{IQ1_S, IQ1_M,  IQ2_XXS, IQ2_XS, IQ2_S, Q2_K, IQ3_XXS, IQ3_S, IQ4_XS,
                    Q4_K,  IQ4_NL, Q5_K,    Q5_0,   Q5_1,  Q6_K, Q8_0,    F16};
}();

/// The divergence that all tensors of a role would add if their error were as large as their
/// output.
double role_sensitivity(TensorRole role) {
  switch (role) {
    case TensorRole::Output: return 4;
    case TensorRole::Embedding: return 0.4;
    case TensorRole::Query:
    case TensorRole::Key: return 0.6;
    case TensorRole::Value: return 3;
    case TensorRole::Gate: return 1.5;
    case TensorRole::Up:
    case TensorRole::Down: return 2.5;
    default: return 1.5;
  }
}

/// Some rows of a tensor, with the importance of each value.
struct RowSample {
  std::vector<float> values, weights;
  int64_t rows;

  explicit RowSample(const PlannedTensor& tensor) {
    const Tensor& source = tensor.source;
    const int64_t columns = source.row_length();
    rows = std::min(std::max<int64_t>(sampled_values / columns, 8), source.row_count());
    values.resize(rows * columns);
    weights.resize(values.size(), 1);
    for (int64_t i = 0; i < rows; ++i) {
      // A plain stride could meet the same place in every head.
      const int64_t stride = source.row_count() / rows, row = i * stride + i * 7919 % stride;
      decode_rows(source, row, 1, &values[i * columns]);
      if (tensor.importance.empty()) continue;
      const size_t first = row / matrix_rows(source) * columns % tensor.importance.size();
      std::copy_n(&tensor.importance[first], columns, &weights[i * columns]);
    }
    source.data->release(0, source.row_count());
  }

  /// The mean over the rows of their weighted squared distance from `others`.
  double distance(const std::vector<float>& others) const {
    double sum = 0;
    for (size_t i = 0; i < values.size(); ++i)
      sum += double{weights[i]} * (values[i] - others[i]) * (values[i] - others[i]);
    return sum / rows;
  }

  double error_as(TensorType type) const {
    const Format& format = format_of(type);
    std::vector<std::byte> bytes(format.bytes(std::ssize(values)));
    std::vector<float> decoded(values.size());
    format.encode(values.data(), weights.data(), std::ssize(values), bytes.data());
    format.decode(bytes.data(), std::ssize(values), decoded.data());
    return distance(decoded);
  }
};

struct TypeOffer {
  TensorType type;
  uint64_t bytes;
  double divergence;
};

/// `share` is the tensor's part of its role.
std::vector<TypeOffer> offers_for(const PlannedTensor& tensor, double share) {
  const RowSample sample(tensor);
  const double energy = sample.distance(std::vector<float>(sample.values.size()));
  // The output matrix's error is that of the logits, which adds half its variance.
  const bool gives_logits = tensor.role == TensorRole::Output && !tensor.importance.empty();
  const double sensitivity = gives_logits ? 0.5
                             : energy > 0 ? role_sensitivity(tensor.role) * share / energy
                                          : 0;
  std::vector<TypeOffer> offers;
  if (tensor.source.type != TensorType::SCALED_FP4)
    offers.push_back({tensor.source.type, planned_bytes(tensor, tensor.source.type), 0});
  for (const TensorType type : budget_types) {
    if (type_for_rows(type, tensor.source.row_length()) != type) continue;
    if (needs_importance(type) && tensor.importance.empty()) continue;
    offers.push_back({type, planned_bytes(tensor, type), sensitivity * sample.error_as(type)});
  }
  std::stable_sort(offers.begin(), offers.end(),
                   [](const TypeOffer& a, const TypeOffer& b) { return a.bytes < b.bytes; });
  return offers;
}

double share_of_role(const PlannedTensor& tensor, std::span<const PlannedTensor> tensors) {
  const auto peers = std::count_if(tensors.begin(), tensors.end(), [&](const PlannedTensor& other) {
    return other.role == tensor.role;
  });
  return 1.0 / static_cast<double>(peers);
}

struct Bidder {
  PlannedTensor* tensor;
  std::vector<TypeOffer> offers;
  size_t chosen = 0;
};

/// Takes the step that removes the most divergence for each byte, if any still fits.
bool take_best_step(std::vector<Bidder>& bidders, uint64_t& spare_bytes) {
  Bidder* best = nullptr;
  size_t best_offer = 0;
  double best_rate = 0;
  for (Bidder& bidder : bidders) {
    const TypeOffer& now = bidder.offers[bidder.chosen];
    for (size_t i = bidder.chosen + 1; i < bidder.offers.size(); ++i) {
      const uint64_t extra = bidder.offers[i].bytes - now.bytes;
      const double rate =
          (now.divergence - bidder.offers[i].divergence) / static_cast<double>(extra + 1);
      if (extra > spare_bytes || !(rate > best_rate)) continue;
      best = &bidder;
      best_offer = i;
      best_rate = rate;
    }
  }
  if (!best) return false;
  spare_bytes -= best->offers[best_offer].bytes - best->offers[best->chosen].bytes;
  best->chosen = best_offer;
  return true;
}

}  // namespace

uint64_t planned_bytes(const PlannedTensor& tensor, TensorType type) {
  return gguf::pad(format_of(type).bytes(element_count(tensor.source.shape)),
                   gguf::default_alignment);
}

void fit_to_size(std::span<PlannedTensor> tensors, uint64_t file_bytes, uint64_t other_bytes) {
  std::vector<Bidder> bidders;
  uint64_t least = other_bytes;
  bool has_importance = false;
  for (PlannedTensor& tensor : tensors) {
    if (!tensor.is_settled)
      bidders.push_back({&tensor, offers_for(tensor, share_of_role(tensor, tensors))});
    least += tensor.is_settled ? planned_bytes(tensor, tensor.type)
                               : bidders.back().offers.front().bytes;
    has_importance |= !tensor.importance.empty();
  }
  require(least <= file_bytes, "the model does not fit in {} bytes: it needs at least {}{}",
          file_bytes, least, has_importance ? "" : " without --imatrix");
  for (uint64_t spare_bytes = file_bytes - least; take_best_step(bidders, spare_bytes);) continue;
  for (const Bidder& bidder : bidders) bidder.tensor->type = bidder.offers[bidder.chosen].type;
}

}  // namespace myna
