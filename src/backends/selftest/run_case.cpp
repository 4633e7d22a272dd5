// Takes a case's sequences through a device, and compares results.
#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "backends/selftest/selftest.h"

namespace myna::selftest {
namespace {

constexpr int decoding_steps = 3;

/// How many tokens of each sequence go into each batch.
std::vector<std::vector<int>> cut_into_batches(const Case& test, Batching batching) {
  const std::vector<int>& lengths = test.lengths;
  std::vector<std::vector<int>> batches;
  if (batching != Batching::Mixed) {
    for (size_t i = 0; i < lengths.size(); ++i) {
      std::vector<int> counts(lengths.size());
      counts[i] = batching == Batching::Alone ? lengths[i] : 1;
      batches.insert(batches.end(), lengths[i] / counts[i], counts);
    }
    return batches;
  }
  batches.assign(decoding_steps + 2, std::vector<int>(lengths.size()));
  for (size_t i = 0; i < lengths.size(); ++i) {
    // The last sequence ends with a step of its own, the batch of one.
    const int steps = std::min(lengths[i], decoding_steps - (i + 1 == lengths.size() ? 0 : 1));
    const int each = std::max(test.drafted + (i % 2 == 0 ? 1 : 0), 1);
    const int prompt = lengths[i] - steps * each;
    batches[0][i] = i % 2 == 0 ? prompt / 9 : prompt;
    batches[1][i] = prompt - batches[0][i];
    for (int step = 0; step < steps; ++step) batches[2 + step][i] = each;
  }
  return batches;
}

class CaseRun {
 public:
  CaseRun(Device& device, const BuiltCase& test)
      : lengths_(test.lengths), positions_(lengths_.size()), program_(test.program) {
    rows_.resize(program_.entries[0].results.size());

    int pages = 0;
    for (const int length : lengths_) {
      tables_.emplace_back((length + page_tokens - 1) / page_tokens);
      std::iota(tables_.back().rbegin(), tables_.back().rend(), pages);
      pages += static_cast<int>(tables_.back().size());
    }
    const int tokens = std::accumulate(lengths_.begin(), lengths_.end(), 0);
    const int sequences = static_cast<int>(lengths_.size());
    plan_ = device.compile(program_,
                           {.max_tokens = tokens,
                            .max_outputs = tokens,
                            .max_sequences = sequences,
                            .max_positions = *std::max_element(lengths_.begin(), lengths_.end()),
                            .pages = std::vector<int>(program_.pools.size(), pages),
                            .slots = sequences,
                            .key_type = test.cache_type,
                            .value_type = test.cache_type});
    dirty_slots(sequences);
  }

  void step(const std::vector<int>& counts) {
    Batch batch;
    std::map<Rows, std::vector<Place>> places;
    for (int index = 0; index < std::ssize(counts); ++index) {
      if (counts[index] == 0) continue;
      batch.sequences.push_back({positions_[index],
                                 counts[index],
                                 static_cast<int>(counts.size()) - 1 - index,
                                 positions_[index] + counts[index],
                                 {program_.pools.size(), tables_[index]}});
      batch.spans.push_back({static_cast<int>(batch.tokens.size()), counts[index]});
      places[Rows::Spans].emplace_back(index, positions_[index]);
      for (int i = 0; i < counts[index]; ++i) {
        const int position = positions_[index]++;
        places[Rows::Tokens].emplace_back(index, position);
        if (position % 5 == 3 || position + decoding_steps >= lengths_[index]) {
          batch.outputs.push_back(static_cast<int>(batch.tokens.size()));
          places[Rows::Outputs].emplace_back(index, position);
        }
        batch.tokens.push_back((index * 31 + position * position / 7 + position) %
                               CaseBuilder::vocabulary);
      }
    }
    if (batch.tokens.empty()) return;

    const StepResults results = plan_->run(0, batch);
    const Graph& graph = program_.entries[0];
    for (size_t i = 0; i < rows_.size(); ++i) {
      const Node& node = graph.nodes[graph.results[i]];
      const float* row = results.values[i].data();
      for (const Place& place : places[node.rows]) {
        rows_[i][place].assign(row, row + node.width());
        row += node.width();
      }
    }
  }

  CaseResults results() const {
    CaseResults results(rows_.size());
    for (size_t i = 0; i < rows_.size(); ++i) {
      for (const auto& entry : rows_[i]) results[i].push_back(entry.second);
    }
    return results;
  }

 private:
  using Place = std::pair<int, int>;  ///< A sequence and a position.

  /// A sequence must not see what an earlier one left in its slot.
  void dirty_slots(int count) {
    const std::vector<std::byte> not_numbers(slot_bytes(program_), std::byte{0xff});
    for (int slot = 0; slot < count && !not_numbers.empty(); ++slot) {
      plan_->restore_state({StateBlock::slots, slot}, not_numbers);
    }
  }

  std::vector<int> lengths_;
  std::vector<int> positions_;
  std::vector<std::vector<int32_t>> tables_;
  const Program& program_;
  std::unique_ptr<Plan> plan_;
  std::vector<std::map<Place, std::vector<float>>> rows_;
};

double sum_of_squares(const std::vector<float>& row) {
  return std::accumulate(row.begin(), row.end(), 0.0,
                         [](double sum, double x) { return sum + x * x; });
}

}  // namespace

BuiltCase::BuiltCase(const Case& test) : Case(test) {
  CaseBuilder builder(program);
  builder.finish(build(builder));
}

CaseResults run_case(Device& device, const BuiltCase& test, Batching batching) {
  CaseRun run(device, test);
  for (const std::vector<int>& counts : cut_into_batches(test, batching)) run.step(counts);
  return run.results();
}

double worst_error(const CaseResults& actual, const CaseResults& expected) {
  double worst = 0;
  for (size_t result = 0; result < expected.size(); ++result) {
    const auto& rows = expected[result];
    double typical = 0;
    for (const auto& row : rows) typical += sum_of_squares(row) / rows.size();
    for (size_t i = 0; i < rows.size(); ++i) {
      std::vector<float> difference = actual[result][i];
      std::transform(difference.begin(), difference.end(), rows[i].begin(), difference.begin(),
                     std::minus());
      const double error =
          std::sqrt(sum_of_squares(difference) / std::max(sum_of_squares(rows[i]), typical));
      // This includes a result that is all zeros, which would check nothing.
      if (std::isnan(error)) return INFINITY;
      worst = std::max(worst, error);
    }
  }
  return worst;
}

double allowed_error(Precision precision) {
  return precision == Precision::Single ? 2e-5 : precision == Precision::Half ? 6e-3 : 3e-2;
}

}  // namespace myna::selftest
