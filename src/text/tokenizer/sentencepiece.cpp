#include "text/tokenizer/sentencepiece.h"

#include <cstring>

#include "base/error.h"
#include "base/file.h"

namespace myna::tokenizing {
namespace {

struct ProtoField {
  uint64_t number = 0;
  uint64_t integer = 0;
  std::string_view bytes;  ///< Of a string, a message or a fixed-width number.
};

uint64_t take_varint(std::string_view& rest) {
  uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    require(!rest.empty() && shift < 64, "a number is cut short");
    const auto byte = static_cast<unsigned char>(rest[0]);
    rest.remove_prefix(1);
    value |= uint64_t{byte & 0x7Fu} << shift;
    if (byte < 0x80) return value;
  }
}

template <class Visit>
void for_each_field(std::string_view message, Visit visit) {
  enum WireType { Varint = 0, Fixed64 = 1, Delimited = 2, Fixed32 = 5 };
  while (!message.empty()) {
    const uint64_t tag = take_varint(message), wire = tag & 7;
    ProtoField field = {.number = tag >> 3};
    if (wire == Varint) {
      field.integer = take_varint(message);
    } else {
      require(wire == Fixed64 || wire == Delimited || wire == Fixed32, "a field has no known type");
      const uint64_t length = wire == Delimited ? take_varint(message) : wire == Fixed64 ? 8 : 4;
      require(length <= message.size(), "a field is cut short");
      field.bytes = message.substr(0, length);
      message.remove_prefix(length);
    }
    visit(field);
  }
}

void read_piece(std::string_view message, Definition& definition) {
  enum Field { Name = 1, Score = 2, Kind = 3 };
  std::string_view name;
  float score = 0;
  uint64_t kind = 1;
  for_each_field(message, [&](const ProtoField& field) {
    if (field.number == Name) name = field.bytes;
    if (field.number == Score && field.bytes.size() == 4)
      std::memcpy(&score, field.bytes.data(), 4);
    if (field.number == Kind) kind = field.integer;
  });
  require(kind >= 1 && kind <= 6, "a piece has the unknown type {}", kind);
  const Token token = definition.vocabulary.size();
  definition.vocabulary.set(token, name, static_cast<TokenKind>(kind), score);
  if (definition.vocabulary.is_special(token)) definition.added_tokens.push_back({.id = token});
  if (definition.vocabulary.kind(token) == TokenKind::Unknown) definition.special.unknown = token;
  if (definition.vocabulary.kind(token) == TokenKind::UserDefined) {
    definition.added_tokens.push_back({.id = token, .normalized = true, .verbatim = true});
  }
}

void read_trainer_settings(std::string_view message, Definition& definition) {
  enum Field { ModelType = 3, SpaceAsSuffix = 24 };
  enum Type { Unigram = 1, Bpe = 2 };
  for_each_field(message, [&](const ProtoField& field) {
    require(field.number != SpaceAsSuffix || !field.integer, "it puts spaces after words");
    if (field.number != ModelType) return;
    require(field.integer == Unigram || field.integer == Bpe, "it is neither Unigram nor BPE");
    if (field.integer == Bpe) definition.model.kind = ModelOptions::Kind::Bpe;
  });
}

void read_normalizer_settings(std::string_view message, SentencePieceOptions& options) {
  enum Field { CharacterMap = 2, AddPrefix = 3, RemoveExtraSpaces = 4, EscapeSpaces = 5 };
  for_each_field(message, [&](const ProtoField& field) {
    require(field.number != EscapeSpaces || field.integer, "it does not escape spaces");
    if (field.number == CharacterMap) options.character_map = field.bytes;
    if (field.number == RemoveExtraSpaces) options.remove_extra_spaces = field.integer;
    if (field.number == AddPrefix && !field.integer) {
      options.prefix = SentencePieceOptions::Prefix::Never;
    }
  });
}

}  // namespace

SentencePieceOptions read_sentencepiece(const std::filesystem::path& path, Definition& definition) {
  enum Field { Piece = 1, Trainer = 2, Normalizer = 3 };
  const std::string bytes = read_file(path);
  SentencePieceOptions options = {.remove_extra_spaces = true};
  definition.model.kind = ModelOptions::Kind::Unigram;
  try {
    bool complete = false;
    for_each_field(bytes, [&](const ProtoField& field) {
      if (field.number == Piece) read_piece(field.bytes, definition);
      if (field.number == Trainer) read_trainer_settings(field.bytes, definition);
      if (field.number == Normalizer) read_normalizer_settings(field.bytes, options);
      complete = complete || field.number == Normalizer;
    });
    require(complete && definition.vocabulary.size() > 0, "it lacks its pieces or settings");
  } catch (const Error& error) {
    fail("{} cannot be read as a SentencePiece model: {}", path.string(), error.what());
  }
  return options;
}

}  // namespace myna::tokenizing
