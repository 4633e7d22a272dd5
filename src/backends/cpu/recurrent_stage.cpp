// The delta rule and the selective scan. A task is one band of one sequence's state.
#include <algorithm>

#include "backends/cpu/stage.h"

namespace myna::cpu {
namespace {

/// Consecutive columns of the result, which share their keys or their b and c.
struct BandColumns {
  int first;
  int count;
};

/// Cuts each run of `run` columns into bands.
std::vector<BandColumns> cut_into_bands(int64_t width, int run) {
  std::vector<BandColumns> bands;
  for (int first = 0; first < width; first += bands.back().count) {
    bands.push_back({first, std::min(band_columns, run - first % run)});
  }
  return bands;
}

TokenRows token_rows(const Operand& operand, int token, int64_t column) {
  return {operand.row(token) + column, operand.float_stride()};
}

/// `advance(band, index, first_token)` takes the band through its sequence's tokens.
template <class Advance>
Stage make_band_stage(const StageContext& context, ValueId value, int slot, int depth,
                      const std::vector<BandColumns>& bands, Advance advance) {
  const auto run = [=, out = context.operand(Buffer{value}), &frame = context.frame,
                    &state = context.state, &pool = context.machine.pool] {
    const int count = static_cast<int>(bands.size());
    pool.for_ranges(count * static_cast<int>(frame.batch->sequences.size()), count,
                    [&](int begin, int end, int) {
                      for (int task = begin; task < end; ++task) {
                        const SequenceStep& sequence = frame.batch->sequences[task / count];
                        const int token = frame.first_token[task / count];
                        const BandColumns columns = bands[task % count];
                        float* own = reinterpret_cast<float*>(state.slot(slot, sequence.slot)) +
                                     int64_t{columns.first} * depth;
                        if (sequence.position == 0) std::fill_n(own, columns.count * depth, 0.F);
                        advance(Band{own, depth, columns.count, sequence.count,
                                     out.row(token) + columns.first, out.float_stride()},
                                task % count, token);
                      }
                    });
  };
  return {std::string(operation_name(context.graph.nodes[value].operation)), run};
}

}  // namespace

Stage make_delta_rule_stage(const StageContext& context, ValueId value) {
  using enum op::DeltaRule::Inputs;
  const Node& node = context.graph.nodes[value];
  const int size = static_cast<int>(node.shape[1]);
  const int key_heads = static_cast<int>(context.input(node, Key).shape[0]);
  const int depth = static_cast<int>(context.input(node, Key).shape[1]);
  const std::vector<BandColumns> bands = cut_into_bands(node.width(), size);
  const auto advance = [=, kernel = context.machine.kernels.delta_rule,
                        query = context.operand(node, Query), key = context.operand(node, Key),
                        values = context.operand(node, Value), decay = context.operand(node, Decay),
                        beta = context.operand(node, Beta)](const Band& band, int index,
                                                            int token) {
    const int head = bands[index].first / size;
    const int first_key = head % key_heads * depth;
    kernel({band, token_rows(query, token, first_key), token_rows(key, token, first_key),
            token_rows(values, token, bands[index].first), token_rows(decay, token, head),
            token_rows(beta, token, head)});
  };
  return make_band_stage(context, value, node.as<op::DeltaRule>()->slot, depth, bands, advance);
}

Stage make_scan_stage(const StageContext& context, ValueId value) {
  using enum op::SelectiveScan::Inputs;
  const Node& node = context.graph.nodes[value];
  const int group_width = static_cast<int>(node.width() / context.input(node, B).shape[0]);
  const int depth = static_cast<int>(context.input(node, B).shape[1]);
  const int rate_rows = static_cast<int>(context.input(node, A).shape[1]);
  const std::vector<BandColumns> bands = cut_into_bands(node.width(), group_width);

  std::vector<int> heads(node.width());
  for (size_t column = 0; column < heads.size(); ++column)
    heads[column] = static_cast<int>(column / node.shape[1]);
  const float* a = context.operand(node, A).row(0);
  std::vector<float> rates(bands.size() * rate_rows * band_columns);
  for (size_t i = 0; i < rates.size(); ++i) {
    const BandColumns band = bands[i / band_columns / rate_rows];
    const int column = static_cast<int>(i % band_columns);
    if (column < band.count)
      rates[i] = a[heads[band.first + column] * rate_rows + i / band_columns % rate_rows];
  }

  const auto advance = [=, kernel = context.machine.kernels.selective_scan,
                        x = context.operand(node, X), step = context.operand(node, Step),
                        b = context.operand(node, B),
                        c = context.operand(node, C)](const Band& band, int index, int token) {
    const int first = bands[index].first;
    const int group = first / group_width * depth;
    kernel({band, token_rows(x, token, first), token_rows(step, token, 0),
            token_rows(b, token, group), token_rows(c, token, group), &heads[first],
            &rates[index * rate_rows * band_columns], rate_rows == 1});
  };
  return make_band_stage(context, value, node.as<op::SelectiveScan>()->slot, depth, bands, advance);
}

}  // namespace myna::cpu
