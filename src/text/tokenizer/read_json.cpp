// Reads tokenizer.json and vocab.json. They reach tens of megabytes and lie on the start-up path,
// so simdjson streams the vocabulary and merges straight into their tables.
#include <simdjson.h>

#include <cmath>
#include <new>

#include "base/error.h"
#include "base/file.h"
#include "text/tokenizer/definition.h"

namespace myna::tokenizing {
namespace {

namespace ondemand = simdjson::ondemand;

template <class Read>
void stream_json_file(const std::filesystem::path& path, Read read) {
  std::string text = read_file(path);
  const size_t length = text.size();
  text.append(simdjson::SIMDJSON_PADDING, ' ');
  try {
    ondemand::parser parser;
    // simdjson does not check its buffer for strings, but asks for it again in `iterate`. Where
    // memory is short, its larger index fails here first, and that it does report.
    if (parser.allocate(length) == simdjson::MEMALLOC) throw std::bad_alloc();
    ondemand::document document = parser.iterate(text.data(), length, text.size());
    read(document);
  } catch (const simdjson::simdjson_error& error) {
    if (error.error() == simdjson::MEMALLOC) throw std::bad_alloc();
    fail("{} is malformed: {}", path.string(), error.what());
  }
}

void read_names(ondemand::object names, Vocabulary& vocabulary) {
  for (ondemand::field field : names) {
    const std::string_view name = field.unescaped_key();
    vocabulary.set(field.value().get_int64(), name);
  }
}

/// The `tokenizers` library divides a number's digits by a power of ten, which can be off in the
/// last place. That decides between spellings of a run of one character, so it is done here too.
double read_score(ondemand::value& value) {
  const std::string_view text = value.raw_json_token();
  const double exact = value.get_double();
  uint64_t digits = 0;
  double divisor = 0;
  for (const char byte : text) {
    if (byte == 'e' || byte == 'E' || digits >= UINT64_MAX / 10 || divisor > 1e21) return exact;
    if (byte == '.') divisor = 1;
    if (byte < '0' || byte > '9') continue;
    digits = 10 * digits + (byte - '0');
    divisor *= 10;
  }
  return divisor == 0 ? exact : std::copysign(static_cast<double>(digits) / divisor, exact);
}

void read_scored_names(ondemand::array entries, Vocabulary& vocabulary) {
  for (ondemand::array entry : entries) {
    const Token token = vocabulary.size();
    for (ondemand::value part : entry) {
      if (token == vocabulary.size()) {
        vocabulary.set(token, part.get_string());
      } else {
        vocabulary.set_score(token, read_score(part));
      }
    }
  }
}

void read_merges(ondemand::array merges, Definition& definition) {
  for (ondemand::value merge : merges) {
    if (merge.type() == ondemand::json_type::string) {
      definition.add_merge(merge.get_string());
      continue;
    }
    std::string_view sides[2];
    size_t count = 0;
    for (ondemand::value side : merge.get_array()) sides[count++ % 2] = side.get_string();
    require(count == 2, "a merge has {} parts instead of 2", count);
    definition.add_merge(sides[0], sides[1]);
  }
}

void append_member(std::string& members, std::string_view key, std::string_view json) {
  members += fmt::format("{}{}:{}", members.empty() ? "" : ",", JsonNode::quote(key), json);
}

/// Fills the vocabulary, and gives the text of the model without it and without the merges.
std::string read_model(ondemand::object model, Vocabulary& vocabulary) {
  std::string members;
  for (ondemand::field field : model) {
    const std::string_view key = field.unescaped_key();
    ondemand::value& value = field.value();
    if (key == "vocab" && value.type() == ondemand::json_type::array) {
      read_scored_names(value.get_array(), vocabulary);
    } else if (key == "vocab") {
      read_names(value.get_object(), vocabulary);
    } else if (key != "merges") {
      append_member(members, key, simdjson::to_json_string(value));
    }
  }
  return "{" + members + "}";
}

}  // namespace

Definition read_tokenizer_json(const std::filesystem::path& path) {
  Definition definition;
  JsonNode description;
  stream_json_file(path, [&](ondemand::document& document) {
    std::string members;
    for (ondemand::field field : document.get_object()) {
      const std::string_view key = field.unescaped_key();
      if (key == "model") {
        append_member(members, key, read_model(field.value().get_object(), definition.vocabulary));
      } else {
        append_member(members, key, simdjson::to_json_string(field.value()));
      }
    }
    require(definition.vocabulary.size() > 0, "{} has no vocabulary", path.string());
    description = JsonNode::parse("{" + members + "}", path.string());
    definition.set_model_options(description["model"]);

    // A second pass, because the merges may precede the vocabulary that they refer to.
    document.rewind();
    auto merges = document["model"]["merges"];
    if (merges.error() != simdjson::NO_SUCH_FIELD) read_merges(merges.get_array(), definition);
  });
  for (const JsonNode& token : description["added_tokens"].items()) {
    definition.add_token(token, token["id"].integer(), false);
  }
  definition.add_steps(description);
  definition.set_post_processor(description["post_processor"]);
  return definition;
}

void read_vocabulary_json(const std::filesystem::path& path, Vocabulary& vocabulary) {
  stream_json_file(
      path, [&](ondemand::document& document) { read_names(document.get_object(), vocabulary); });
}

}  // namespace myna::tokenizing
