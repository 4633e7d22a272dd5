// Times one test as llama-bench does: random tokens, no sampling, and logits brought to the host.
#pragma once

#include <string>
#include <vector>

#include "engine/runner.h"

namespace myna {

/// The counts are those of each sequence. The depth is filled before the clock starts.
struct BenchTest {
  int prompt = 0;
  int generated = 0;
  int depth = 0;
  int sequences = 1;

  int length() const { return depth + prompt + generated; }
  int64_t timed_tokens() const { return int64_t{prompt + generated} * sequences; }
  /// As "pp512" or "tg128 @ d4096 x8".
  std::string name() const;
};

struct MeasureOptions {
  int repetitions = 5;
  bool warm_up = true;
  bool profile = false;
  int candidates = 0;
};

struct Measurement {
  std::vector<int64_t> nanoseconds;    ///< For each repetition.
  std::vector<OperationTime> profile;  ///< Of one more, which is not among those.
};

/// A depth is slow to fill, so it is kept for the tests that follow at the same one.
class TestTimer {
 public:
  TestTimer(Runner& runner, const MeasureOptions& options) : runner_(runner), options_(options) {}

  /// A test at some depth needs room for twice its sequences.
  Measurement measure(const BenchTest& test);

 private:
  Runner& runner_;
  MeasureOptions options_;
  std::vector<SequenceState> at_depth_;
};

}  // namespace myna
