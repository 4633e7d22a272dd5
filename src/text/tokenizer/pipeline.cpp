// The one tokenizer: added tokens, normalizer, pre-tokenizer, model and decoder, run in that order.
#include <algorithm>

#include "checkpoint/checkpoint.h"
#include "text/tokenizer.h"
#include "text/tokenizer/added_tokens.h"
#include "text/tokenizer/decoder.h"
#include "text/tokenizer/word_model.h"
#include "text/utf8.h"

namespace myna::tokenizing {
namespace {

MarkedText marked_part(const MarkedText& whole, Range range) {
  MarkedText part = {whole.text.substr(range.begin, range.end - range.begin)};
  auto literal = std::partition_point(whole.literal.begin(), whole.literal.end(),
                                      [&](Range other) { return other.end <= range.begin; });
  for (; literal != whole.literal.end() && literal->begin < range.end; ++literal) {
    part.literal.push_back({std::max(literal->begin, range.begin) - range.begin,
                            std::min(literal->end, range.end) - range.begin});
  }
  return part;
}

class Pipeline final : public Tokenizer {
 public:
  explicit Pipeline(Definition definition)
      : definition_(std::move(definition)),
        normalizer_(definition_.normalizers),
        raw_tokens_(definition_, nullptr),
        normalized_tokens_(definition_, &normalizer_),
        pre_tokenizer_(definition_.pre_tokenizers),
        model_(make_word_model(definition_)),
        decoder_(definition_.decoders) {
    piece_offsets_.reserve(size() + 1);
    for (Token token = 0; token < size(); ++token) {
      pieces_ += decode_alone(token, false);
      piece_offsets_.push_back(pieces_.size());
    }
  }

  std::vector<Token> encode(const MarkedText& text, const EncodeOptions& options) const override {
    std::vector<Token> tokens;
    for (const auto& part : raw_tokens_.split(text, options.parse_special)) {
      if (part.token) {
        tokens.push_back(*part.token);
      } else {
        encode_normalized(normalizer_.apply(marked_part(text, part.range)), part.range.begin == 0,
                          options, tokens);
      }
    }
    if (options.add_special) {
      const auto &prefix = definition_.prefix, &suffix = definition_.suffix;
      const bool has_begin = !prefix.empty() && !tokens.empty() && tokens[0] == prefix[0];
      tokens.insert(tokens.begin() + has_begin, prefix.begin() + has_begin, prefix.end());
      tokens.insert(tokens.end(), suffix.begin(), suffix.end());
    }
    return tokens;
  }

  std::string decode(std::span<const Token> tokens, bool keep_special) const override {
    std::vector<Token> shown;
    std::copy_if(tokens.begin(), tokens.end(), std::back_inserter(shown), [&](Token token) {
      return has_text(token) && (keep_special || !is_special(token));
    });
    std::string text;
    for (size_t index = 0; index < shown.size(); ++index) {
      text += decode_name(shown[index], index == 0, index + 1 == shown.size());
    }
    decoder_.decode_joined(text, {.first = true, .last = true});
    return utf8::repair(text);
  }

  std::string_view piece(Token token) const override {
    if (!vocabulary().contains(token)) return {};
    return std::string_view(pieces_).substr(piece_offsets_[token],
                                            piece_offsets_[token + 1] - piece_offsets_[token]);
  }

  std::string first_piece(Token token) const override { return decode_alone(token, true); }

  bool is_special(Token token) const override {
    return vocabulary().contains(token) && vocabulary().is_special(token);
  }

  int size() const override { return vocabulary().size(); }
  const SpecialTokens& special_tokens() const override { return definition_.special; }

 private:
  const Vocabulary& vocabulary() const { return definition_.vocabulary; }

  bool has_text(Token token) const {
    return vocabulary().contains(token) && vocabulary().kind(token) != TokenKind::Unused;
  }

  void encode_normalized(const MarkedText& text, bool starts_input, const EncodeOptions& options,
                         std::vector<Token>& tokens) const {
    for (const auto& [range, token] : normalized_tokens_.split(text, options.parse_special)) {
      if (token) {
        tokens.push_back(*token);
        continue;
      }
      const auto part = std::string_view(text.text).substr(range.begin, range.end - range.begin);
      model_->encode(pre_tokenizer_.apply(part, starts_input && range.begin == 0), tokens);
    }
  }

  std::string decode_name(Token token, bool first, bool last) const {
    std::string text(vocabulary().name(token));
    const bool added = is_special(token) || vocabulary().kind(token) == TokenKind::UserDefined;
    decoder_.decode_token(text, {first, last, added});
    return text;
  }

  std::string decode_alone(Token token, bool first) const {
    if (!has_text(token)) return {};
    if (is_special(token)) return std::string(vocabulary().name(token));
    std::string text = decode_name(token, first, false);
    decoder_.decode_joined(text, {.first = first});
    return text;
  }

  Definition definition_;
  Normalizer normalizer_;
  AddedTokenFinder raw_tokens_, normalized_tokens_;
  PreTokenizer pre_tokenizer_;
  std::unique_ptr<WordModel> model_;
  Decoder decoder_;
  std::string pieces_;
  std::vector<size_t> piece_offsets_ = {0};
};

}  // namespace
}  // namespace myna::tokenizing

namespace myna {

std::shared_ptr<const Tokenizer> load_tokenizer(const Checkpoint& checkpoint) {
  auto definition = checkpoint.kind == Checkpoint::Kind::Gguf
                        ? tokenizing::read_gguf(checkpoint.metadata)
                        : tokenizing::read_folder(checkpoint.path);
  return definition ? std::make_shared<tokenizing::Pipeline>(std::move(*definition)) : nullptr;
}

}  // namespace myna
