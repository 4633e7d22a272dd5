#include "backends/cuda/lowering.h"

#include <algorithm>
#include <utility>

#include "base/error.h"

namespace myna::cuda {
namespace {

/// No pattern is this deep, and it bounds the recursion.
constexpr int deepest_demand = 100;

}  // namespace

LoweredStep lower_step(const LoweringContext& context, Workspace& workspace) {
  return Lowering(context, workspace).run();
}

Lowering::Lowering(const LoweringContext& context, Workspace& workspace)
    : LoweringContext(context), workspace_(workspace), places_(index.graph().nodes.size()) {}

LoweredStep Lowering::run() {
  const Graph& graph = index.graph();
  compute_shared_values();
  LoweredStep lowered;
  for (const ValueId result : graph.results) {
    lowered.results.push_back(rows(result) > 0 ? floats(result) : Floats{});
  }
  for (ValueId value = 0; value < std::ssize(graph.nodes); ++value) {
    if (node(value).as<op::CacheWrite>() || carries_slot(node(value))) compute(value);
  }
  if (shape.candidates > 0) {
    const ValueId logits = graph.results[0];
    select_largest(*this, {.x = std::exchange(lowered.results[0], {}),
                           .rows = rows(logits),
                           .length = width(logits),
                           .count = shape.candidates,
                           .candidates = candidates});
  }
  release_from(0);
  lowered.launches = std::move(launches_);
  return lowered;
}

void Lowering::compute_shared_values() {
  std::vector<int> depths(places_.size());
  for (ValueId value = 0; value < std::ssize(depths); ++value) {
    for (const ValueId input : node(value).inputs) {
      if (input != no_value && !is_done(input))
        depths[value] = std::max(depths[value], depths[input] + 1);
    }
    // Nothing absorbs a Map that has several readers, such as the residual stream.
    const bool is_shared = node(value).as<op::Map>() && index.readers(value).size() > 1;
    if ((is_shared || depths[value] > deepest_demand) && rows(value) > 0) compute(value);
  }
}

void Lowering::compute(ValueId value) {
  if (is_done(value)) return;
  mark_done(value);
  const size_t first = in_use_.size();
  dispatch(index.origin(value));
  places_[index.origin(value)].launches = launches_.size();
  release_from(first);
}

void Lowering::dispatch(ValueId value) {
  const Node& own = node(value);
  if (const auto* weight = own.as<op::Weight>())
    return define_at(value, {weights.plain(weight->index), 0});
  if (own.as<op::Map>()) return lower_map(*this, value);
  if (own.as<op::View>()) return lower_view(*this, value);
  if (own.as<op::Norm>()) return lower_norm(*this, value, {value});
  if (own.as<op::Linear>()) return lower_linear(*this, value);
  if (own.as<op::Experts>()) return lower_experts(*this, value, {value}, {});
  if (own.as<op::Attention>()) return lower_attention(*this, value, {value});
  if (own.as<op::CacheWrite>()) return lower_cache_write(*this, value);
  if (own.as<op::CacheRead>()) return lower_cache_read(*this, value);
  if (own.as<op::History>()) return lower_history(*this, value);
  if (own.as<op::CausalConvolution>()) return lower_convolution(*this, value, {value});
  if (own.as<op::SelectiveScan>() || own.as<op::DeltaRule>()) return lower_recurrence(*this, value);
  lower_primitive(*this, value);
}

int Lowering::add_buffer(size_t bytes) {
  use(workspace_.add(bytes, static_cast<int>(launches_.size())));
  return in_use_.back();
}

void Lowering::release_from(size_t first) {
  for (; in_use_.size() > first; in_use_.pop_back()) {
    if (in_use_.back() >= 0)
      workspace_.keep_until(in_use_.back(), static_cast<int>(launches_.size()) - 1);
  }
}

Bytes Lowering::bytes(ValueId value) {
  if (value == no_value) return {};
  compute(value);
  const Place& place = places_[index.origin(value)];
  if (place.plain.data == nullptr) {
    fail(ErrorKind::Internal, "the result of a fused {} is needed after all",
         operation_name(index.producer(value).operation));
  }
  use(place.plain_buffer);
  return place.plain;
}

Floats Lowering::floats(ValueId value) {
  const Bytes rows = bytes(value);
  return {reinterpret_cast<const float*>(rows.data), rows.stride / 4};
}

Integers Lowering::integers(ValueId value) {
  const Bytes rows = bytes(value);
  return {reinterpret_cast<const int64_t*>(rows.data), rows.stride / 8};
}

Floats Lowering::lines(ValueId value, int length) {
  const Floats x = floats(value);
  if (length == width(value)) return x;
  if (x.stride == width(value)) return {x.data, length};
  auto* copy = scratch<float>(int64_t{rows(value)} * width(value));
  emit(CopyLines{.x = bytes(value),
                 .rows = rows(value),
                 .length = width(value),
                 .output_length = width(value),
                 .element_bytes = 4,
                 .output = reinterpret_cast<std::byte*>(copy)});
  return {copy, length};
}

InputNorm Lowering::input_norm(const Node& norm) {
  return {true, norm.as<op::Norm>()->epsilon, floats(norm.inputs[op::Norm::Scale]).data};
}

NormedRows Lowering::normed_lines(ValueId value, int length) {
  if (is_done(value) || !is_plain_norm(index, value, length)) return {lines(value, length)};
  const Node& norm = index.producer(value);
  return {lines(norm.inputs[op::Norm::X], length), input_norm(norm)};
}

Staged Lowering::staged_lines(ValueId value, int length) {
  Place& place = places_[index.origin(value)];
  const bool whole_rows = length == width(value);
  if (whole_rows && index.readers(value).size() == 1 && !is_plain_norm(index, value, length)) {
    place.wants_staged = true;
    compute(value);
  }
  if (whole_rows && place.staged.data != nullptr) {
    use(place.staged_buffer);
    return place.staged;
  }
  const int count = rows(value) * (width(value) / length);
  const NormedRows input = normed_lines(value, length);
  if (whole_rows) define_staged(place, count, length);
  const Staged staged = whole_rows ? place.staged : scratch_staged(count, length);
  emit(StageRows{input.x, input.norm, count, length, staged});
  return staged;
}

Matrix Lowering::matrix(const Node& user, int input) const {
  return weights.matrix(node(user.inputs[input]).as<op::Weight>()->index,
                        has_plain_matrices(program, index.graph(), user));
}

std::byte* Lowering::define(ValueId value) {
  const int64_t row_bytes = node(value).width() * element_bytes(node(value));
  const int buffer = add_buffer(row_bytes * rows(value));
  define_at(value, {workspace_.address(buffer), row_bytes});
  places_[value].plain_buffer = buffer;
  return workspace_.address(buffer);
}

Strided<float> Lowering::define_floats(ValueId value) {
  return {reinterpret_cast<float*>(define(value)), width(value)};
}

Output Lowering::define_output(ValueId value, bool pads) {
  Place& place = places_[value];
  if (!place.wants_staged || (!pads && width(value) % block_columns != 0))
    return {define_floats(value)};
  define_staged(place, rows(value), width(value));
  return {.staged = place.staged};
}

void Lowering::define_staged(Place& place, int rows, int width) {
  place.staged = scratch_staged(rows, width);
  place.staged_buffer = in_use_.back();
}

Staged Lowering::scratch_staged(int rows, int width) {
  rows = round_up(rows, 8);
  return {scratch<uint16_t>(int64_t{rows} * round_up(width, block_columns)), rows};
}

void Lowering::alias(ValueId value, ValueId whole, int64_t offset_bytes) {
  const Bytes rows = bytes(whole);
  define_at(value, {rows.data + offset_bytes, rows.stride});
  places_[value].plain_buffer = places_[index.origin(whole)].plain_buffer;
}

void Lowering::define_at(ValueId value, Bytes rows) {
  places_[value].done = true;
  places_[value].plain = rows;
}

}  // namespace myna::cuda
