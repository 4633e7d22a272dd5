#include "engine/runner.h"

#include <algorithm>

#include "base/error.h"

namespace myna {

Runner::Runner(const Model& model, Device& device, const EngineOptions& options)
    : size_(size_plan(model, options, device.free_memory())),
      vocabulary_size_(model.vocabulary_size),
      generate_entry_(model.program.find_entry("generate")),
      encode_entry_(model.program.find_entry("encode")),
      plan_(device.compile(model.program, size_.plan)),
      store_(model.program, size_.plan, *plan_) {}

void Runner::fill_batch(std::span<const Piece> pieces) {
  batch_.sequences.resize(pieces.size());
  batch_.tokens.clear();
  batch_.outputs.clear();
  for (size_t i = 0; i < pieces.size(); ++i) {
    const Piece& piece = pieces[i];
    SequenceStep& step = batch_.sequences[i];
    step.position = piece.state->position();
    step.count = static_cast<int>(piece.tokens.size());
    piece.state->describe(step);
    batch_.tokens.insert(batch_.tokens.end(), piece.tokens.begin(), piece.tokens.end());
    const int end = static_cast<int>(batch_.tokens.size());
    for (int index = end - piece.outputs; index < end; ++index) batch_.outputs.push_back(index);
  }
}

StepResults Runner::run(std::span<const Piece> pieces, int candidates) {
  if (generate_entry_ < 0) fail(ErrorKind::Unsupported, "this model does not generate text");
  fill_batch(pieces);
  batch_.candidates = candidates;
  return plan_->run(generate_entry_, batch_);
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
  const int total = static_cast<int>(tokens.size());
  for (int done = 0; done < total;) {
    const int first = std::max(done, first_output);
    const int end = std::min({total, done + limits().max_tokens, first + limits().max_outputs});
    const Piece piece{&state, tokens.subspan(done, end - done), std::max(end - first, 0)};
    const StepResults results = advance({&piece, 1});
    for (int row = 0; row < piece.outputs; ++row) {
      const auto width = static_cast<size_t>(vocabulary_size_);
      read(first + row, results.values[0].subspan(row * width, width));
    }
    done = end;
  }
}

void Runner::encode(SequenceState& state, std::span<const Token> tokens) {
  const Piece piece{&state, tokens, 0};
  fill_batch({&piece, 1});
  batch_.candidates = 0;
  plan_->run(encode_entry_, batch_);
}

}  // namespace myna
