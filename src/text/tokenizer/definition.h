// What every source of a tokenizer is read into. It mirrors tokenizer.json.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "text/tokenizer/json_node.h"
#include "text/tokenizer/vocabulary.h"

namespace myna {
struct Metadata;
}

namespace myna::tokenizing {

/// A token that is found by its name, before the text is cut into words.
struct AddedToken {
  Token id = 0;
  bool single_word = false;
  bool strip_left = false;
  bool strip_right = false;
  bool normalized = false;  ///< Sought in the normalized text.
  bool verbatim = false;    ///< Its own name is not normalized for that search.
};

struct ModelOptions {
  enum class Kind { Bpe, Unigram, WordPiece, WordLevel, ScoredList };

  Kind kind = Kind::Bpe;
  std::optional<Token> unknown;
  std::string continuation_prefix;
  std::string end_of_word_suffix;
  bool byte_fallback = false;
  bool fuse_unknown = false;
  bool ignore_merges = false;   ///< A word that is a token is not built up from merges.
  bool merge_by_score = false;  ///< Any two tokens that spell a third merge, best score first.
  int64_t max_word_characters = 100;
};

struct Merge {
  Token left, right, merged;
};

struct Definition {
  Vocabulary vocabulary;
  std::vector<Merge> merges;  ///< In the order of their rank.
  ModelOptions model;
  /// Of two entries for one token, the later counts.
  std::vector<AddedToken> added_tokens;
  /// Steps in the syntax of tokenizer.json.
  std::vector<JsonNode> normalizers, pre_tokenizers, decoders;
  /// What goes around a text.
  std::vector<Token> prefix, suffix;
  SpecialTokens special;

  /// The token with this id, which must exist.
  Token token(const JsonNode& id) const;

  /// Appends the "normalizer", "pre_tokenizer" and "decoder" of a description.
  void add_steps(const JsonNode& description);
  void add_steps(std::string_view description);

  /// Reads the "model" of a description, apart from its vocabulary and merges.
  void set_model_options(const JsonNode& options);
  void set_post_processor(const JsonNode& processor);

  /// Adds a token given by its name or as an object. One that the vocabulary lacks gets `id`, or
  /// else the next free id.
  Token add_token(const JsonNode& token, std::optional<int64_t> id, bool special);

  void add_merge(std::string_view left, std::string_view right);
  /// From the spelling "left right".
  void add_merge(std::string_view pair);

  void add_end_of_generation(int64_t id);
};

// The sources. Each of these gives nothing where there is no tokenizer.
std::optional<Definition> read_folder(const std::filesystem::path& folder);
std::optional<Definition> read_gguf(const Metadata& metadata);

Definition read_tokenizer_json(const std::filesystem::path& path);
/// Fills the vocabulary from a file like vocab.json.
void read_vocabulary_json(const std::filesystem::path& path, Vocabulary& vocabulary);

}  // namespace myna::tokenizing
