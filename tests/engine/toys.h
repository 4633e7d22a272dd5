// Tiny models with random weights, one for each kind of state, and the means to watch them run.
#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <ostream>
#include <string>

#include "engine/engine.h"
#include "support/errors.h"

namespace myna::toys {

using Tokens = std::vector<Token>;

/// Token b is the byte b. The rest are special.
inline constexpr Token start_token = 256, end_token = 257, marker_token = 258;
inline constexpr int vocabulary = 260;
inline constexpr int window = 80;

enum class Kind { Attention, Windowed, Recurrent, Hybrid };
inline constexpr Kind all_kinds[] = {Kind::Attention, Kind::Windowed, Kind::Recurrent,
                                     Kind::Hybrid};
std::ostream& operator<<(std::ostream& stream, Kind kind);

struct Recipe {
  Kind kind = Kind::Attention;
  int seed = 1;
  /// Added to each weight, to make a model that agrees only in part with the one without it.
  float disturbance = 0;
  /// If present, the logits are those of a draft head and this much of the body's.
  std::optional<float> body_share;
};

std::shared_ptr<const Tokenizer> byte_tokenizer();
LoadedModel decoder(const Recipe& recipe = {});
LoadedModel embedder(Pooling pooling, bool is_bidirectional);
LoadedModel encoder_decoder();

/// The CPU, with a hook before each step.
class WatchedDevice : public Device {
 public:
  explicit WatchedDevice(int threads = 1) : cpu_(open_device("cpu", {threads})) {}

  /// Both run on the engine's thread, and are set before it starts.
  std::function<void(const Batch&)> before_step;
  std::function<void(const Batch&, std::span<float>)> change_results;
  bool gives_candidates = false;  ///< In place of rows, as a GPU does.

  std::string name() const override { return "cpu"; }
  std::string description() const override { return cpu_->description(); }
  size_t free_memory() const override { return size_t{4} << 30; }
  double measure_bandwidth() override { return cpu_->measure_bandwidth(); }
  std::unique_ptr<Plan> compile(const Program& program, const PlanOptions& options) override;

 private:
  std::unique_ptr<Device> cpu_;
};

/// Of ASCII letters, so that any of them can stand for text.
Tokens random_tokens(int count, int seed);
Tokens joined(Tokens first, const Tokens& second);

/// Seeded, of a fixed length, and with log-probabilities, so that replies compare bit for bit.
Request scored_request(Tokens prompt, int length, int seed = 7);

struct Reply {
  Tokens tokens;
  std::string text;
  std::vector<ScoredToken> scores;
  std::vector<ScoredToken> prompt_scores;
  FinishEvent finish;
};

Reply collect(Generation& generation);
Reply ask(Engine& engine, Request request);
/// From an engine that has done nothing else.
Reply ask_alone(const LoadedModel& model, Request request, EngineOptions options = {});

}  // namespace myna::toys
