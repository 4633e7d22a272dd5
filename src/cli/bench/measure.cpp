#include "cli/bench/measure.h"

#include <chrono>
#include <random>

#include "base/error.h"

namespace myna {
namespace {

using Sequences = std::vector<SequenceState>;

/// Feeds random tokens to a set of sequences.
class Workload {
 public:
  Workload(Runner& runner, int candidates)
      : runner_(runner), candidates_(candidates), tokens_(runner.limits().max_tokens) {}

  Sequences start(int count) {
    Sequences sequences;
    sequences.reserve(count);
    for (int i = 0; i < count; ++i) sequences.push_back(runner_.new_sequence());
    return sequences;
  }

  /// One sequence after another, in steps that are as full as can be.
  void read_prompts(Sequences& sequences, int length) {
    for (SequenceState& sequence : sequences) {
      for (int left = length; left > 0;) {
        const int count = std::min(left, static_cast<int>(tokens_.size() - filled_));
        left -= count;
        add(sequence, count, left == 0);
        if (filled_ == tokens_.size()) step();
      }
    }
    if (filled_ > 0) step();
  }

  void generate(Sequences& sequences, int length) {
    for (int i = 0; i < length; ++i) {
      for (SequenceState& sequence : sequences) add(sequence, 1, true);
      step();
    }
  }

 private:
  void add(SequenceState& sequence, int count, bool wants_logits) {
    const std::span<Token> tokens = std::span(tokens_).subspan(filled_, count);
    for (Token& token : tokens) token = static_cast<Token>(random_() % runner_.vocabulary_size());
    pieces_.push_back({&sequence, tokens, wants_logits});
    filled_ += count;
  }

  void step() {
    runner_.advance(pieces_, candidates_);
    pieces_.clear();
    filled_ = 0;
  }

  Runner& runner_;
  int candidates_;
  std::minstd_rand random_;
  std::vector<Token> tokens_;
  size_t filled_ = 0;
  std::vector<Piece> pieces_;
};

Sequences fork_all(const Sequences& sequences) {
  Sequences forks;
  for (const SequenceState& sequence : sequences) {
    std::optional<SequenceState> fork = sequence.fork(sequence.position());
    if (!fork) fail(ErrorKind::Internal, "the plan has too few slots for this test");
    forks.push_back(std::move(*fork));
  }
  return forks;
}

}  // namespace

std::string BenchTest::name() const {
  std::string text = prompt > 0 ? fmt::format("pp{}", prompt) : "";
  if (generated > 0) text += fmt::format("{}tg{}", prompt > 0 ? "+" : "", generated);
  if (depth > 0) text += fmt::format(" @ d{}", depth);
  if (sequences > 1) text += fmt::format(" x{}", sequences);
  return text;
}

Measurement TestTimer::measure(const BenchTest& test) {
  if (runner_.has_encoder())
    fail(ErrorKind::Unsupported, "bench cannot time a model with an encoder");
  Workload work(runner_, options_.candidates);
  if (test.depth == 0 || std::ssize(at_depth_) != test.sequences ||
      at_depth_[0].position() != test.depth) {
    at_depth_.clear();
  }
  if (options_.warm_up) {
    Sequences sequences = work.start(test.sequences);
    work.read_prompts(sequences, test.prompt);
    work.generate(sequences, std::min(test.generated, 1));
  }
  if (at_depth_.empty()) {
    at_depth_ = work.start(test.sequences);
    work.read_prompts(at_depth_, test.depth);
  }

  const auto repeat = [&] {
    Sequences sequences = fork_all(at_depth_);
    const auto start = std::chrono::steady_clock::now();
    work.read_prompts(sequences, test.prompt);
    work.generate(sequences, test.generated);
    return std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
  };
  Measurement measurement;
  for (int i = 0; i < options_.repetitions; ++i) measurement.nanoseconds.push_back(repeat());
  if (options_.profile) {
    runner_.plan().start_profile();
    repeat();
    measurement.profile = runner_.plan().finish_profile();
  }
  return measurement;
}

}  // namespace myna
