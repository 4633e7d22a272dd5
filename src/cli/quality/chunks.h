// A text cut into chunks of equal length, each of which a model reads from an empty state.
#pragma once

#include <optional>

#include "cli/engine_flags.h"
#include "engine/runner.h"

namespace myna::quality {

struct Chunks {
  int length = 0;
  std::vector<Token> tokens;

  int count() const { return static_cast<int>(tokens.size() / length); }
  std::span<const Token> operator[](size_t index) const {
    return std::span(tokens).subspan(index * length, length);
  }
};

struct ChunkFlags {
  ModelFlags model;
  EngineFlags engine;
  std::string text_file;
  int first_chunk = 0;
  int most_chunks = -1;
  bool parses_special = false;

  /// The model's and the engine's flags, -f and --chunks. The length of a chunk is -c.
  void declare(CommandLine& line);
  Chunks read_text(const LoadedModel& loaded) const;
};

/// Throws unless the model can predict the tokens of such chunks.
void check_chunks(const Chunks& chunks, const LoadedModel& loaded);

/// The chunk as the model reads it: with BOS in place of its first token, if texts begin so.
std::vector<Token> with_begin_token(std::span<const Token> chunk, const LoadedModel& loaded);

/// For one sequence of a chunk's length.
EngineOptions chunk_engine_options(const EngineFlags& engine, const Chunks& chunks);

}  // namespace myna::quality
