// What files leave unsaid and their readers are expected to know. The facts are in data/.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "text/tokenizer/definition.h"

namespace myna::tokenizing {

/// The entry of data/splitting.json with this name.
JsonNode find_splitting_rule(std::string_view name);
void apply_splitting_rule(const JsonNode& rule, bool add_prefix_space, Definition& definition);

/// The name of the rule that splits as this byte-level definition does.
std::optional<std::string> recognize_splitting_rule(const Definition& definition);

struct SentencePieceOptions {
  /// Which stretches of text get a space in front: all between added tokens, or only the first.
  enum class Prefix { Never, First, Always };

  std::string character_map;
  Prefix prefix = Prefix::Always;
  bool remove_extra_spaces = false;
};

/// Adds the steps, and sets the model's options apart from its kind.
void apply_sentencepiece_rules(const SentencePieceOptions& options, Definition& definition);

struct WordPieceOptions {
  bool lowercase = true;
  bool strip_accents = true;
  bool separate_ideographs = true;
};

void apply_word_piece_rules(const WordPieceOptions& options, Definition& definition);

/// The tokens that GGUF names by keys, each with the word in its key.
struct TokenRole {
  std::string_view gguf_name;
  std::optional<Token> SpecialTokens::*member;

  std::string key() const { return "tokenizer.ggml." + std::string(gguf_name) + "_token_id"; }
};

inline constexpr TokenRole token_roles[] = {{"bos", &SpecialTokens::begin},
                                            {"eos", &SpecialTokens::end},
                                            {"unknown", &SpecialTokens::unknown},
                                            {"padding", &SpecialTokens::padding},
                                            {"seperator", &SpecialTokens::separator},
                                            {"fim_pre", &SpecialTokens::fill_prefix},
                                            {"fim_suf", &SpecialTokens::fill_suffix},
                                            {"fim_mid", &SpecialTokens::fill_middle},
                                            {"fim_rep", &SpecialTokens::fill_repository},
                                            {"fim_sep", &SpecialTokens::fill_file_separator}};

/// Gives each role that is still open to the token with one of its usual names.
void find_roles_by_name(Definition& definition);

/// Makes the tokens with the usual names for the end of a turn end generation.
void find_ends_of_turn_by_name(Definition& definition);

}  // namespace myna::tokenizing
