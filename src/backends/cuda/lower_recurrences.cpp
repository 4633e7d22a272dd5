// The operations that carry a slot from token to token.
#include "backends/cuda/lowering.h"

namespace myna::cuda {
namespace {

Slots<float> float_slots(const Lowering& lowering, int index) {
  const Slots<std::byte> slots = lowering.state.slots(index);
  return {reinterpret_cast<float*>(slots.data), slots.stride / 4};
}

HeadScalar head_scalar(Lowering& lowering, ValueId value) {
  if (lowering.is_done(value)) return {lowering.floats(value)};
  const HeadScalarMatch match = match_head_scalar(lowering.index, value);
  return {lowering.floats(match.x), match.kind, lowering.floats(match.bias).data,
          lowering.floats(match.factor).data};
}

void set_keys(Lowering& lowering, Recurrence& recurrence, ValueId queries, ValueId keys) {
  recurrence.state_size = length_of(lowering.node(keys));
  recurrence.key_heads = lines_of(lowering.node(keys));
  if (recurrence.state_size > Recurrence::longest_in_registers) {
    lowering.compute(queries);
    lowering.compute(keys);
  }
  const HeadSource query = head_source(lowering, queries, recurrence.state_size, false);
  const HeadSource key = head_source(lowering, keys, recurrence.state_size, false);
  recurrence.queries = query.x;
  recurrence.query_norm = query.norm;
  recurrence.keys = key.x;
  recurrence.key_norm = key.norm;
}

}  // namespace

void lower_history(Lowering& lowering, ValueId value) {
  const Node& node = lowering.node(value);
  History history{lowering.step,
                  lowering.bytes(node.inputs[0]),
                  lowering.width(node.inputs[0]),
                  static_cast<int>(node.shape[0]) - 1,
                  element_bytes(node),
                  lowering.state.slots(node.as<op::History>()->slot),
                  lowering.define(value)};
  lowering.emit(history);
  history.keeps = true;
  lowering.emit(history);
}

void lower_convolution(Lowering& lowering, ValueId value, const Gating& gating) {
  const Node& node = lowering.node(value);
  lowering.mark_done(value);
  lowering.emit(Convolution{lowering.step, lowering.floats(node.inputs[0]),
                            lowering.floats(node.inputs[1]).data, width_of(node),
                            length_of(lowering.node(node.inputs[1])), gating.activation,
                            float_slots(lowering, node.as<op::CausalConvolution>()->slot),
                            lowering.define_floats(gating.target).data});
}

void lower_recurrence(Lowering& lowering, ValueId value) {
  const Node& node = lowering.node(value);
  const std::vector<ValueId>& inputs = node.inputs;
  Recurrence recurrence{.step = lowering.step, .heads = lines_of(node), .size = length_of(node)};
  if (const auto* delta = node.as<op::DeltaRule>()) {
    recurrence.is_delta_rule = true;
    set_keys(lowering, recurrence, inputs[op::DeltaRule::Query], inputs[op::DeltaRule::Key]);
    recurrence.values = lowering.floats(inputs[op::DeltaRule::Value]);
    recurrence.decay = head_scalar(lowering, inputs[op::DeltaRule::Decay]);
    recurrence.beta = head_scalar(lowering, inputs[op::DeltaRule::Beta]);
    recurrence.slots = float_slots(lowering, delta->slot);
  } else {
    set_keys(lowering, recurrence, inputs[op::SelectiveScan::C], inputs[op::SelectiveScan::B]);
    recurrence.values = lowering.floats(inputs[op::SelectiveScan::X]);
    recurrence.decay = head_scalar(lowering, inputs[op::SelectiveScan::Step]);
    recurrence.rates = lowering.floats(inputs[op::SelectiveScan::A]).data;
    recurrence.rates_in_head = length_of(lowering.node(inputs[op::SelectiveScan::A]));
    recurrence.slots = float_slots(lowering, node.as<op::SelectiveScan>()->slot);
  }
  recurrence.output = lowering.define_floats(value).data;
  if (lowering.is_exact || !suits_chunks(recurrence, lowering.hardware)) {
    return recurrence.state_size > Recurrence::longest_in_registers
               ? lowering.emit(LongRecurrence{recurrence})
               : lowering.emit(recurrence);
  }
  std::byte* records = lowering.scratch<std::byte>(chunk_record_bytes(recurrence));
  for (const bool prepares : {true, false})
    lowering.emit(ChunkedRecurrence{recurrence, records, prepares});
}

}  // namespace myna::cuda
