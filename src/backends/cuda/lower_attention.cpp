// Attention and the paged caches. A write waits until something reads its cache, so that it can
// share a launch with the other writes, or be left to the attention kernel.
#include <algorithm>

#include "backends/cuda/lowering.h"

namespace myna::cuda {
namespace {

/// Runs what uses a cache before `user` does, except for a write just before it, which it gives.
ValueId take_last_write(Lowering& lowering, int cache, ValueId user) {
  const std::vector<ValueId>& users = lowering.index.cache_users(cache);
  const auto own = std::find(users.begin(), users.end(), user);
  const auto is_write = [&](ValueId value) {
    return lowering.node(value).as<op::CacheWrite>() != nullptr;
  };
  // Readers may run in any order between two writes.
  auto end = own;
  while (!is_write(user) && end != users.begin() && !is_write(end[-1])) --end;
  if (end == users.begin()) return no_value;
  std::for_each(users.begin(), end - 1, [&](ValueId earlier) { lowering.compute(earlier); });
  const ValueId last = end[-1];
  if (is_write(user) || lowering.is_done(last)) {
    lowering.compute(last);
    return no_value;
  }
  return last;
}

WriteHeads::Job write_job(Lowering& lowering, ValueId write) {
  const Node& node = lowering.node(write);
  const CacheView cache = lowering.state.cache(node.as<op::CacheWrite>()->cache);
  return {head_source(lowering, node.inputs[0], cache.size, true), cache};
}

/// The writes to an attention's caches that have yet to run, keys first.
WriteHeads pending_writes(Lowering& lowering, ValueId value) {
  const op::Attention& settings = *lowering.node(value).as<op::Attention>();
  const ValueId writes[] = {take_last_write(lowering, settings.keys, value),
                            settings.values == settings.keys
                                ? no_value
                                : take_last_write(lowering, settings.values, value)};
  // Computing an input may itself read the cache, and so run a write.
  for (const ValueId write : writes) {
    if (write != no_value) write_job(lowering, write);
  }
  WriteHeads pending{lowering.step};
  for (const ValueId write : writes) {
    if (write == no_value || lowering.is_done(write)) continue;
    pending.jobs[pending.count++] = write_job(lowering, write);
    lowering.mark_done(write);
  }
  return pending;
}

Attention describe_attention(Lowering& lowering, const Node& node) {
  using Inputs = op::Attention::Inputs;
  const op::Attention& settings = *node.as<op::Attention>();
  const ValueId bias = node.inputs[Inputs::Bias];
  return {.step = lowering.step,
          .keys = lowering.state.cache(settings.keys),
          .values = lowering.state.cache(settings.values),
          .heads = lines_of(node),
          .size = length_of(node),
          .causal = settings.mode == op::Attention::Mode::Causal,
          .cross = settings.mode == op::Attention::Mode::Cross,
          .window = settings.window,
          .scale = settings.scale,
          .soft_cap = settings.soft_cap,
          .sinks = lowering.floats(node.inputs[Inputs::Sinks]).data,
          .slopes = lowering.floats(node.inputs[Inputs::Slopes]).data,
          .bias = lowering.floats(bias),
          .bias_extent = bias == no_value ? 0 : length_of(lowering.node(bias)),
          .bias_origin = settings.bias_origin};
}

/// Runs the writes, with one more that makes F16 queries.
const uint16_t* write_with_queries(Lowering& lowering, const Attention& attention,
                                   const HeadSource& query, WriteHeads writes) {
  auto* queries = lowering.scratch<uint16_t>(int64_t{lowering.shape.tokens} * attention.heads *
                                             attention.keys.size);
  writes.jobs[writes.count++] = {
      query, {.heads = attention.heads, .size = attention.keys.size}, queries};
  lowering.emit(writes);
  return queries;
}

template <class Task>
void emit_split(Lowering& lowering, Task task) {
  task.partials = lowering.scratch<float>(partial_floats(task, lowering.hardware));
  task.counters = lowering.counters;
  lowering.emit(task);
}

bool can_decode(const Lowering& lowering, const Attention& attention, const HeadSource& query,
                const WriteHeads& writes) {
  const auto suits = [&](const HeadSource& source) {
    return is_aligned(source) && source.rotation.is_early;
  };
  return lowering.shape.is_shallow && writes.count == 2 && suits(query) &&
         suits(writes.jobs[0].source) && suits(writes.jobs[1].source) &&
         suits_decode_attention(attention, lowering.hardware);
}

}  // namespace

HeadSource head_source(Lowering& lowering, ValueId value, int size, bool rotates) {
  const GraphIndex& index = lowering.index;
  HeadSource source;
  const Node& rope = index.producer(value);
  if (rotates && rope.as<op::Rope>() && !lowering.is_done(value) && length_of(rope) == size &&
      rope.as<op::Rope>()->offset % 4 == 0 && lowering.width(rope.inputs[op::Rope::Cos]) % 4 == 0) {
    source.rotation = rotation_of(lowering, rope);
    value = rope.inputs[op::Rope::X];
  }
  if (!lowering.is_done(value) && is_plain_norm(index, value, size)) {
    source.norm = lowering.input_norm(index.producer(value));
    value = index.producer(value).inputs[op::Norm::X];
  }
  source.x = {lowering.floats(value), size};
  if (source.rotation.pairs > 0) {
    source.rotation.is_early = lowering.is_early(rope.inputs[op::Rope::Cos]) &&
                               lowering.is_early(rope.inputs[op::Rope::Sin]);
  }
  return source;
}

void lower_cache_write(Lowering& lowering, ValueId value) {
  take_last_write(lowering, lowering.node(value).as<op::CacheWrite>()->cache, value);
  lowering.emit(WriteHeads{lowering.step, {write_job(lowering, value)}, 1});
}

void lower_cache_read(Lowering& lowering, ValueId value) {
  const Node& node = lowering.node(value);
  const int cache = node.as<op::CacheRead>()->cache;
  if (const ValueId write = take_last_write(lowering, cache, value); write != no_value)
    lowering.compute(write);
  lowering.emit(ReadCache{lowering.step, lowering.state.cache(cache),
                          lowering.integers(node.inputs[0]), lowering.width(node.inputs[0]),
                          lowering.define_floats(value).data});
}

void lower_attention(Lowering& lowering, ValueId value, const Gating& gating) {
  const Node& node = lowering.node(value);
  const ValueId queries = node.inputs[op::Attention::Query];
  lowering.mark_done(value);
  Attention attention = describe_attention(lowering, node);
  const bool wide = suits_wide_attention(attention, lowering.hardware);
  const bool general = !wide && !suits_narrow_attention(attention, lowering.hardware);
  if (general) lowering.compute(queries);
  const HeadSource query = head_source(lowering, queries, attention.keys.size, true);
  attention.gate = lowering.floats(gating.gate);
  const WriteHeads writes = pending_writes(lowering, value);
  attention.output = general ? Output{lowering.define_floats(gating.target)}
                             : lowering.define_output(gating.target, false);
  if (!general && can_decode(lowering, attention, query, writes)) {
    return emit_split(
        lowering, DecodeAttention{attention, query, writes.jobs[0].source, writes.jobs[1].source});
  }
  if (!general) {
    const uint16_t* halves = write_with_queries(lowering, attention, query, writes);
    return wide ? lowering.emit(WideAttention{attention, halves})
                : emit_split(lowering, NarrowAttention{attention, halves});
  }
  if (writes.count > 0) lowering.emit(writes);
  lowering.emit(GeneralAttention{attention, query.x});
}

}  // namespace myna::cuda
