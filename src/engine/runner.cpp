#include "engine/runner.h"

#include <algorithm>

#include "backends/split/split_plan.h"
#include "base/error.h"
#include "engine/embedding.h"

namespace myna {

Runner::Runner(const Model& model, Device& device, const EngineOptions& options)
    : Runner(model, fit_model(model, device, options), options) {}

Runner::Runner(const Model& model, const Fit& fit, const EngineOptions& options)
    : size_(fit.size),
      micro_batch_(fit.micro_batch),
      stages_(fit.stages),
      layout_(state_layout(fit)),
      vocabulary_size_(model.vocabulary_size),
      embedder_(model.embedder),
      main_entry_(model.program.find_entry(model.embedder ? "embed" : "generate")),
      encode_entry_(model.program.find_entry("encode")),
      draft_entry_(model.program.find_entry("draft")),
      plan_(compile_fit(model, fit, options)),
      store_(model.program, limits(), *plan_) {}

void Runner::fill_batch(std::span<const Piece> pieces, int candidates) {
  batch_.sequences.resize(pieces.size());
  batch_.tokens.clear();
  batch_.outputs.clear();
  batch_.spans.clear();
  batch_.draws.clear();
  batch_.candidates = candidates;
  for (size_t i = 0; i < pieces.size(); ++i) {
    const Piece& piece = pieces[i];
    SequenceStep& step = batch_.sequences[i];
    step.position = piece.state->position() + piece.skipped;
    step.count = static_cast<int>(piece.tokens.size());
    piece.state->describe(step);
    for (const TokenSpan& span : piece.spans) {
      batch_.spans.push_back({static_cast<int>(batch_.tokens.size()) + span.first, span.count});
    }
    batch_.tokens.insert(batch_.tokens.end(), piece.tokens.begin(), piece.tokens.end());
    const int end = static_cast<int>(batch_.tokens.size());
    for (int index = end - piece.outputs; index < end; ++index) batch_.outputs.push_back(index);
    for (int row = 0; candidates > 0 && row < piece.outputs; ++row) {
      batch_.draws.push_back(row == 0 ? piece.draw : Draw{});
    }
  }
}

StepResults Runner::run_entry(int entry, std::span<const Piece> pieces, int candidates) {
  fill_batch(pieces, candidates);
  return plan_->run(entry, batch_);
}

SplitPlan& Runner::pipeline() { return dynamic_cast<SplitPlan&>(*plan_); }

void Runner::submit(std::span<const Piece> pieces, int candidates) {
  fill_batch(pieces, candidates);
  pipeline().submit(main_entry_, batch_);
}

StepResults Runner::collect() { return pipeline().collect(); }

StepResults Runner::run(std::span<const Piece> pieces, int candidates) {
  if (main_entry_ < 0) fail(ErrorKind::Unsupported, "this model does not generate text");
  return run_entry(main_entry_, pieces, candidates);
}

StepResults Runner::run_draft_head(std::span<const Piece> pieces, int candidates) {
  return run_entry(draft_entry_, pieces, candidates);
}

StepResults Runner::advance(std::span<const Piece> pieces, int candidates) {
  for (const Piece& piece : pieces) {
    const int count = static_cast<int>(piece.tokens.size());
    require(piece.state->position() + count <= limits().max_positions,
            "{} tokens exceed the context of {}", piece.state->position() + count,
            limits().max_positions);
    if (!piece.state->reserve(count)) {
      fail(ErrorKind::OutOfMemory, "the sequences need more state than the context (-c) gives");
    }
  }
  StepResults results = run(pieces, candidates);
  for (const Piece& piece : pieces) piece.state->commit(static_cast<int>(piece.tokens.size()));
  return results;
}

void Runner::evaluate(SequenceState& state, std::span<const Token> tokens, int first_output,
                      const LogitsReader& read) {
  if (embedder_) fail(ErrorKind::Unsupported, "this model gives embeddings, and no logits");
  const int total = static_cast<int>(tokens.size());
  for (int done = 0; done < total;) {
    const int first = std::max(done, first_output);
    // A pipeline's micro-batches are the steps that one device would take, which on a GPU decide
    // the last bits.
    const PlanOptions& micro = micro_batch_;
    int end = done;
    for (int i = 0; i < limits().max_tokens / micro.max_tokens; ++i)
      end = std::min({total, end + micro.max_tokens, std::max(end, first) + micro.max_outputs});
    const Piece piece{&state, tokens.subspan(done, end - done), std::max(end - first, 0)};
    const StepResults results = advance({&piece, 1});
    for (int row = 0; row < piece.outputs; ++row) {
      const auto width = static_cast<size_t>(vocabulary_size_);
      read(first + row, results.values[0].subspan(row * width, width));
    }
    done = end;
  }
}

std::vector<float> Runner::embed(std::span<const Token> tokens, std::optional<bool> normalises) {
  if (!embedder_) fail(ErrorKind::Unsupported, "this model was not loaded for embeddings");
  const int total = static_cast<int>(tokens.size());
  const int step = embedder_->is_bidirectional ? total : limits().max_tokens;
  EmbeddingPool pool(*embedder_, total);
  SequenceState state = new_sequence();
  for (int done = 0; done < total; done += step) {
    const int count = std::min(step, total - done);
    const Piece piece{&state, tokens.subspan(done, count), 0, pool.spans(done, count)};
    pool.absorb(advance({&piece, 1}).values[0]);
  }
  return pool.finish(normalises.value_or(embedder_->normalises));
}

void Runner::encode(SequenceState& state, std::span<const Token> tokens) {
  const Piece piece{&state, tokens, 0};
  run_entry(encode_entry_, {&piece, 1}, 0);
}

}  // namespace myna
