// Structured output: a grammar says which tokens may come next.
#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "text/tokenizer.h"

namespace myna {

namespace grammar {
class Automaton;
class TokenIndex;
struct Compiled;
}  // namespace grammar

struct GrammarLimits {
  size_t text_bytes = size_t{16} << 20;
  size_t rules = 1'000'000;
  int nesting = 512;
  int schema_nesting = 128;
  size_t schema_properties = 50'000;
  size_t schema_enum_values = 100'000;
  std::chrono::milliseconds compile_time = std::chrono::seconds(30);
};

struct SchemaOptions {
  /// A line break with its indent, between two JSON tokens. There is none before or after the whole
  /// value.
  int max_whitespace = 64;
  /// Lets an object that lists its properties have others too where the schema is silent. Valid,
  /// but seldom what the schema's author wants from a model.
  bool open_objects = false;
};

/// Rules that a GBNF text may use without defining them.
struct ExternalRules {
  struct Schema {
    std::string name;
    const Json* schema;
    /// The document that `schema` lies in, where its references resolve. By default, itself.
    const Json* root = nullptr;
    /// If present, the rule is the schema's strings, with no quotes or escapes, in which this
    /// delimiter does not occur.
    std::optional<std::string> bare_until;
  };
  /// Any text, even none, in which the delimiter does not occur.
  struct TextWithout {
    std::string name;
    std::string delimiter;
  };

  std::vector<Schema> schemas;
  std::vector<TextWithout> texts;
  SchemaOptions schema_options;
};

/// Does not change once compiled, and is cheap to copy; threads can share it.
class Grammar {
 public:
  Grammar() = default;

  /// The schema's keywords that output may break, each as "#/properties/tags/uniqueItems", after
  /// the name of its rule if it is an external one.
  const std::vector<std::string>& unenforced() const;

 private:
  friend class GrammarCompiler;
  friend class GrammarMatcher;
  explicit Grammar(std::shared_ptr<const grammar::Compiled> compiled)
      : compiled_(std::move(compiled)) {}

  std::shared_ptr<const grammar::Compiled> compiled_;
};

/// Make one for each tokenizer, since it indexes the vocabulary; threads can share it. A grammar
/// that is malformed or that nothing satisfies is an error that names the place.
class GrammarCompiler {
 public:
  explicit GrammarCompiler(std::shared_ptr<const Tokenizer> tokenizer, GrammarLimits limits = {});

  Grammar from_schema(const Json& schema, const SchemaOptions& options = {}) const;

  /// The whole output must match.
  Grammar from_regex(std::string_view pattern) const;

  /// Starts at the rule `root`. A special token is allowed only where the grammar names it, as
  /// `<name>` or `<[id]>`; a token named so counts as itself and no longer as its text.
  Grammar from_gbnf(std::string_view text, const ExternalRules& external = {}) const;

 private:
  std::shared_ptr<const grammar::TokenIndex> index_;
  GrammarLimits limits_;
};

/// Follows one output through a grammar, on one thread at a time.
class GrammarMatcher {
 public:
  /// Stands for all that has been accepted.
  using Position = uint32_t;

  explicit GrammarMatcher(const Grammar& grammar);
  ~GrammarMatcher();
  GrammarMatcher(GrammarMatcher&&) noexcept;
  GrammarMatcher& operator=(GrammarMatcher&&) noexcept;

  /// Token t is bit t % 64 of word t / 64; valid until the next call. The tokens that end
  /// generation are among them once the output is complete. An error if there would be none.
  std::span<const uint64_t> allowed_tokens();

  /// False, and no change, if the token is not allowed.
  bool accept(Token token);

  /// Likewise for text that was generated before the grammar took over. It may end inside a
  /// character, and may hold the names of tokens that the grammar names.
  bool accept_text(std::string_view text);

  bool is_complete();

  Position position() const { return position_; }
  /// Goes back to a position of this matcher, as after rejected draft tokens.
  void rewind(Position position) { position_ = position; }

 private:
  bool move_to(int32_t state);

  std::shared_ptr<const grammar::Compiled> compiled_;
  std::unique_ptr<grammar::Automaton> automaton_;
  std::vector<int32_t> states_;  ///< By position.
  Position position_ = 0;
};

}  // namespace myna
