// Small tokenizers for tests.
#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "checkpoint/checkpoint.h"
#include "support/errors.h"
#include "support/files.h"
#include "text/tokenizer.h"

namespace myna::testing {

using TokenList = std::vector<Token>;

inline std::shared_ptr<const Tokenizer> load_folder_tokenizer(const TemporaryFolder& folder) {
  return load_tokenizer({.kind = Checkpoint::Kind::HuggingFace, .path = folder.path()});
}

inline std::shared_ptr<const Tokenizer> load_json_tokenizer(std::string_view json) {
  const TemporaryFolder folder;
  folder.write("tokenizer.json", json);
  return load_folder_tokenizer(folder);
}

inline TokenList encode_text(const Tokenizer& tokenizer, std::string text) {
  return tokenizer.encode({std::move(text)}, {.add_special = false});
}

/// A tokenizer.json in the manner of SentencePiece. Byte b is token 100 + b.
inline std::string spaced_tokenizer_json(bool normalized_specials = false) {
  std::string bytes;
  for (int byte = 0; byte < 256; ++byte)
    bytes += fmt::format(R"(,"<0x{:02X}>":{})", byte, 100 + byte);
  return fmt::format(
      R"({{
    "added_tokens": [{{"id": 1, "content": "<s>", "special": true, "normalized": {0}}},
                     {{"id": 2, "content": "</s>", "special": true, "normalized": {0}}},
                     {{"id": 9, "content": "<think>", "special": false, "normalized": false}}],
    "normalizer": {{"type": "Sequence", "normalizers": [{{"type": "NFKC"}},
      {{"type": "Prepend", "prepend": "▁"}},
      {{"type": "Replace", "pattern": {{"String": " "}}, "content": "▁"}}]}},
    "post_processor": {{"type": "TemplateProcessing",
      "single": [{{"SpecialToken": {{"id": "<s>"}}}}, {{"Sequence": {{"id": "A"}}}}],
      "special_tokens": {{"<s>": {{"ids": [1]}}}}}},
    "decoder": {{"type": "Sequence", "decoders": [
      {{"type": "Replace", "pattern": {{"String": "▁"}}, "content": " "}}, {{"type": "ByteFallback"}},
      {{"type": "Fuse"}}, {{"type": "Strip", "content": " ", "start": 1, "stop": 0}}]}},
    "model": {{"type": "BPE", "byte_fallback": true, "unk_token": "<unk>", "merges": ["a b", "▁ ab"],
      "vocab": {{"<unk>": 0, "<s>": 1, "</s>": 2, "▁": 3, "a": 4, "b": 5, "ab": 6, "▁ab": 7 {1}}}}}}})",
      normalized_specials, bytes);
}

}  // namespace myna::testing
