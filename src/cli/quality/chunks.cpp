#include "cli/quality/chunks.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "base/text_file.h"

namespace myna::quality {

void ChunkFlags::declare(CommandLine& line) {
  engine.options.context_length = 512;
  model.declare(line);
  engine.declare(line);
  line.heading("Text");
  line.option("-f, --file FILE", text_file,
              "The text, which is read in chunks of -c tokens (default: 512)");
  line.option("--chunks N", most_chunks, "The most chunks to read (default: all)");
}

Chunks ChunkFlags::read_text(const LoadedModel& loaded) const {
  require(loaded.tokenizer != nullptr, "{} has no tokenizer", loaded.path.string());
  Chunks chunks{engine.options.context_length > 0 ? engine.options.context_length
                                                  : loaded.model.context_length};
  require(chunks.length >= 4, "a chunk (-c) needs at least 4 tokens");
  require(first_chunk >= 0 && most_chunks != 0, "that selects no chunks");
  std::string text = read_exact_text_file(text_file);
  if (text.ends_with('\n')) text.pop_back();  // As llama-perplexity does.
  const std::vector<Token> tokens =
      loaded.tokenizer->encode({text}, {.parse_special = parses_special});
  const int64_t available = std::ssize(tokens) / chunks.length - first_chunk;
  require(available > 0, "{} has {} tokens, too few for {} of {} (-c)", text_file, tokens.size(),
          first_chunk > 0 ? "that many chunks" : "one chunk", chunks.length);
  const int64_t count = most_chunks < 0 ? available : std::min<int64_t>(most_chunks, available);
  const auto first = tokens.begin() + int64_t{first_chunk} * chunks.length;
  chunks.tokens.assign(first, first + count * chunks.length);
  return chunks;
}

void check_chunks(const Chunks& chunks, const LoadedModel& loaded) {
  const Model& model = loaded.model;
  if (model.program.find_entry("generate") < 0 || model.program.find_entry("encode") >= 0) {
    fail(ErrorKind::Unsupported, "{} is not a decoder that continues a text", loaded.path.string());
  }
  require(std::all_of(chunks.tokens.begin(), chunks.tokens.end(),
                      [&](Token token) { return token >= 0 && token < model.vocabulary_size; }),
          "the text has tokens beyond the {} that {} knows", model.vocabulary_size,
          loaded.path.string());
  if (chunks.length <= model.context_length) return;
  require(!model.context_is_fixed, "chunks of {} tokens (-c) exceed the model's {} positions",
          chunks.length, model.context_length);
  log(LogLevel::Warning, "chunks of {} tokens exceed the {} that the model was trained for",
      chunks.length, model.context_length);
}

std::vector<Token> with_begin_token(std::span<const Token> chunk, const LoadedModel& loaded) {
  std::vector<Token> tokens(chunk.begin(), chunk.end());
  if (!loaded.tokenizer) return tokens;
  const std::vector<Token> added = loaded.tokenizer->encode({}, {});
  if (!added.empty() && added.front() == loaded.tokenizer->special_tokens().begin)
    tokens.front() = added.front();
  return tokens;
}

EngineOptions chunk_engine_options(const EngineFlags& engine, const Chunks& chunks) {
  EngineOptions options = engine.engine_options();
  options.context_length = chunks.length;
  options.max_sequences = 1;
  options.max_snapshots = 0;
  return options;
}

}  // namespace myna::quality
