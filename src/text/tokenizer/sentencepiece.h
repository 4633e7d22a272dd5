// Reads SentencePiece's model file, a Protocol Buffers message.
#pragma once

#include <filesystem>

#include "text/tokenizer/conventions.h"

namespace myna::tokenizing {

/// Fills the vocabulary, the kind of model and the special tokens.
SentencePieceOptions read_sentencepiece(const std::filesystem::path& path, Definition& definition);

}  // namespace myna::tokenizing
