#include "text/tokenizer/decoder.h"

#include <charconv>

#include "base/error.h"
#include "text/tokenizer/characters.h"
#include "text/tokenizer/normalizer.h"
#include "text/tokenizer/pre_tokenizer.h"

namespace myna::tokenizing {
namespace {

using Place = Decoder::Place;

void decode_byte_token(std::string& name, Place) {
  if (name.size() != 6 || !name.starts_with("<0x") || name[5] != '>') return;
  unsigned char byte = 0;
  if (std::from_chars(&name[3], &name[5], byte, 16).ptr == &name[5]) name.assign(1, byte);
}

Decoder::Step replacing_step(const JsonNode& step) {
  if (step["pattern"]["Regex"]) {
    return [normalizer = Normalizer({&step, 1})](std::string& text, Place) {
      text = normalizer.apply({std::move(text)}).text;
    };
  }
  return [from = step["pattern"]["String"].text(), to = step["content"].text()](
             std::string& text, Place) { replace_all(text, from, to); };
}

Decoder::Step stripping_step(const JsonNode& step, bool joined) {
  return [content = step["content"].text(), start = step["start"].integer_or(0),
          stop = step["stop"].integer_or(0), joined](std::string& text, Place place) {
    if (content.empty()) return;
    const int64_t front = !joined || place.first ? start : 0;
    const int64_t back = !joined || place.last ? stop : 0;
    for (int64_t count = 0; count < front && text.starts_with(content); ++count) {
      text.erase(0, content.size());
    }
    for (int64_t count = 0; count < back && text.ends_with(content); ++count) {
      text.resize(text.size() - content.size());
    }
  };
}

Decoder::Step word_piece_step(const JsonNode& step) {
  return [prefix = step["prefix"].text_or("##"), cleanup = step["cleanup"].flag_or(true)](
             std::string& text, Place place) {
    if (!place.first) text = text.starts_with(prefix) ? text.substr(prefix.size()) : " " + text;
    if (!cleanup) return;
    for (const std::string_view spaced :
         {" .", " ?", " !", " ,", " n't", " 'm", " 's", " 've", " 're"}) {
      replace_all(text, spaced, spaced.substr(1));
    }
  };
}

Decoder::Step decoding_step(const JsonNode& step, bool joined) {
  const std::string type = step["type"].text();
  if (type == "ByteFallback") return decode_byte_token;
  if (type == "Replace") return replacing_step(step);
  if (type == "Strip") return stripping_step(step, joined);
  if (type == "WordPiece") return word_piece_step(step);
  if (type == "ByteLevel") {
    return [](std::string& text, Place place) {
      if (!place.added) restore_bytes(text);
    };
  }
  if (type == "Metaspace") {
    return [marker = step["replacement"].text(), prepends = prepend_scheme(step) != "never"](
               std::string& text, Place place) {
      replace_all(text, marker, place.first && prepends ? "" : " ");
    };
  }
  if (type == "BPEDecoder") {
    return [suffix = step["suffix"].text()](std::string& text, Place place) {
      replace_all(text, suffix, place.last ? "" : " ");
    };
  }
  fail(ErrorKind::Unsupported, "{}: the decoder '{}' is not supported", step.place(), type);
}

}  // namespace

Decoder::Decoder(std::span<const JsonNode> steps) {
  if (steps.empty()) {
    token_steps_.emplace_back([](std::string& text, Place place) {
      if (!place.first) text.insert(0, " ");
    });
  }
  bool joined = false;
  for (const JsonNode& step : steps) {
    const std::string type = step["type"].text();
    if (type != "Fuse") {
      (joined ? joined_steps_ : token_steps_).push_back(decoding_step(step, joined));
    }
    joined = joined || type == "Fuse" || type == "ByteLevel";
  }
}

void Decoder::decode_token(std::string& name, Place place) const {
  for (const Step& step : token_steps_) step(name, place);
}

void Decoder::decode_joined(std::string& text, Place place) const {
  for (const Step& step : joined_steps_) step(text, place);
}

}  // namespace myna::tokenizing
