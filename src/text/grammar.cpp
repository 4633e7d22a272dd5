#include "text/grammar.h"

#include <map>

#include "base/error.h"
#include "text/grammar/automaton.h"
#include "text/grammar/gbnf.h"
#include "text/grammar/regex.h"
#include "text/grammar/schema/compiler.h"

namespace myna {
namespace {

/// `build` sets the root, and whatever else its notation has.
template <class Build>
std::shared_ptr<const grammar::Compiled> compile_grammar(
    const std::shared_ptr<const grammar::TokenIndex>& index, const GrammarLimits& limits,
    size_t text_bytes, Build build) {
  require(text_bytes <= limits.text_bytes,
          "the grammar has {} bytes, and the limit is {} (--max-grammar-bytes)", text_bytes,
          limits.text_bytes);
  index->tables();  // Here, and not on the thread that generates.
  auto compiled = std::make_shared<grammar::Compiled>();
  compiled->index = index;
  compiled->pool.set_deadline(grammar::Expressions::Clock::now() + limits.compile_time);
  build(*compiled);
  compiled->pool.set_deadline({});
  compiled->pool.keep_only({&compiled->root, 1});
  return compiled;
}

grammar::NamedRules compile_external_rules(const ExternalRules& external,
                                           const GrammarLimits& limits,
                                           grammar::Compiled& compiled) {
  using grammar::Spelling;
  grammar::NamedRules rules;
  for (const auto& [name, delimiter] : external.texts) {
    rules[name] = grammar::text_without(compiled.pool, delimiter);
  }
  std::map<std::pair<const Json*, Spelling>, grammar::SchemaCompiler> documents;
  for (const ExternalRules::Schema& rule : external.schemas) {
    const Json* root = rule.root ? rule.root : rule.schema;
    const Spelling spelling = rule.bare_until ? Spelling::Utf8 : Spelling::Json;
    try {
      grammar::SchemaCompiler& document =
          documents
              .try_emplace({root, spelling}, compiled.pool, *root, spelling,
                           external.schema_options, limits)
              .first->second;
      const grammar::SchemaLanguage result =
          rule.bare_until ? document.bare_strings(*rule.schema, *rule.bare_until)
                          : document.values(*rule.schema);
      rules[rule.name] = result.language;
      for (const std::string& place : result.unenforced) {
        compiled.unenforced.push_back(rule.name + place);
      }
    } catch (const Error& error) {
      fail(error.kind(), "{}: {}", rule.name, error.what());
    }
  }
  return rules;
}

}  // namespace

const std::vector<std::string>& Grammar::unenforced() const { return compiled_->unenforced; }

GrammarCompiler::GrammarCompiler(std::shared_ptr<const Tokenizer> tokenizer, GrammarLimits limits)
    : limits_(limits) {
  require(tokenizer != nullptr, "structured output needs a model with a tokenizer");
  index_ = std::make_shared<grammar::TokenIndex>(std::move(tokenizer));
}

Grammar GrammarCompiler::from_schema(const Json& schema, const SchemaOptions& options) const {
  return Grammar(compile_grammar(index_, limits_, 0, [&](grammar::Compiled& compiled) {
    grammar::SchemaLanguage result =
        grammar::SchemaCompiler(compiled.pool, schema, grammar::Spelling::Json, options, limits_)
            .values(schema);
    compiled.root = result.language;
    compiled.unenforced = std::move(result.unenforced);
  }));
}

Grammar GrammarCompiler::from_regex(std::string_view pattern) const {
  return Grammar(compile_grammar(index_, limits_, pattern.size(), [&](grammar::Compiled& compiled) {
    compiled.root =
        grammar::compile_regex(compiled.pool, pattern, {.max_nesting = limits_.nesting});
    require(compiled.pool.is_live(compiled.root), "regex: no text matches it");
  }));
}

Grammar GrammarCompiler::from_gbnf(std::string_view text, const ExternalRules& external) const {
  return Grammar(compile_grammar(index_, limits_, text.size(), [&](grammar::Compiled& compiled) {
    const grammar::NamedRules given = compile_external_rules(external, limits_, compiled);
    grammar::GbnfGrammar result =
        grammar::compile_gbnf(compiled.pool, text, given, *index_, limits_);
    compiled.root = result.root;
    compiled.named_tokens = std::move(result.named_tokens);
  }));
}

GrammarMatcher::GrammarMatcher(const Grammar& grammar)
    : compiled_(grammar.compiled_),
      automaton_(std::make_unique<grammar::Automaton>(*compiled_)),
      states_{compiled_->root} {}

GrammarMatcher::~GrammarMatcher() = default;
GrammarMatcher::GrammarMatcher(GrammarMatcher&&) noexcept = default;
GrammarMatcher& GrammarMatcher::operator=(GrammarMatcher&&) noexcept = default;

std::span<const uint64_t> GrammarMatcher::allowed_tokens() {
  automaton_->forget_if_large(states_);
  return automaton_->allowed_tokens(states_[position_]);
}

bool GrammarMatcher::accept(Token token) {
  return move_to(automaton_->after_token(states_[position_], token));
}

bool GrammarMatcher::accept_text(std::string_view text) {
  return move_to(automaton_->after_text(states_[position_], text));
}

bool GrammarMatcher::is_complete() { return automaton_->is_complete(states_[position_]); }

bool GrammarMatcher::move_to(int32_t state) {
  if (state == grammar::no_text) return false;
  if (state != states_[position_]) {
    position_ = static_cast<Position>(states_.size());
    states_.push_back(state);
  }
  return true;
}

}  // namespace myna
