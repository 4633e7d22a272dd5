#include "text/reply/dialect.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "text/reply/argument_rules.h"

namespace myna::reply {
namespace {

constexpr size_t kept_grammars = 8;

bool is_within(std::string_view part, std::string_view whole) {
  return !part.empty() && whole.find(part) != std::string_view::npos;
}

std::string calls_rule(Gbnf& gbnf, const CallSyntax& syntax, const std::vector<Tool>& tools,
                       bool parallel, std::set<std::string>& unenforced) {
  std::vector<std::string> calls;
  for (const Tool& tool : tools) {
    const std::string arguments = ArgumentRules(gbnf, syntax, tool, unenforced).arguments();
    const Slots slots{.name = Gbnf::text(tool.name)};
    for (const CallForm& form : syntax.forms) {
      calls.push_back(fmt::format("{} {} {}", gbnf.pattern(form.head, slots), arguments,
                                  gbnf.pattern(form.tail, slots)));
    }
  }
  const std::string call = gbnf.rule(Gbnf::one_of(calls));
  const std::string more = fmt::format("({} {})*", gbnf.pattern(syntax.separator), call);
  return fmt::format("{} {} {} {}", gbnf.pattern(syntax.open), call,
                     parallel && syntax.is_parallel ? more : "", gbnf.pattern(syntax.close));
}

}  // namespace

Dialect::Dialect(ChatTemplate chat_template, std::shared_ptr<const Tokenizer> tokenizer,
                 const std::vector<std::filesystem::path>& architecture_folders)
    : chat_template_(std::move(chat_template)),
      tokenizer_(std::move(tokenizer)),
      recognition_(recognise(chat_template_, architecture_folders)) {
  const std::vector<std::string_view> literals = literals_of(format());
  std::set<std::string_view> turns{first_literal(format().reasoning_close)};
  for (const CallSyntax& syntax : format().calls) {
    for (const CallForm& form : syntax.forms) {
      if (has_marker(form)) turns.insert(first_literal(form.first_head));
    }
  }
  for (Token token = 0; token < tokenizer_->size(); ++token) {
    const std::string_view piece = tokenizer_->piece(token);
    const auto holds_piece = [&](std::string_view literal) { return is_within(piece, literal); };
    const auto is_in_piece = [&](std::string_view turn) { return is_within(turn, piece); };
    if (tokenizer_->is_special(token) &&
        std::any_of(literals.begin(), literals.end(), holds_piece)) {
      marker_tokens_.push_back(token);
    }
    if (std::any_of(turns.begin(), turns.end(), is_in_piece)) turning_tokens_.push_back(token);
  }
}

const std::vector<Token>& Dialect::sorted_tokens() const {
  std::call_once(sorting_, [this] {
    std::vector<std::pair<std::string_view, Token>> pieces;
    for (Token token = 0; token < tokenizer_->size(); ++token) {
      if (!tokenizer_->piece(token).empty()) pieces.emplace_back(tokenizer_->piece(token), token);
    }
    std::sort(pieces.begin(), pieces.end());
    for (const auto& piece : pieces) sorted_tokens_.push_back(piece.second);
  });
  return sorted_tokens_;
}

std::vector<Token> Dialect::encode(const Pattern& marker) const {
  return tokenizer_->encode({spell(marker)}, {.add_special = false});
}

CallGrammar Dialect::call_grammar(const std::vector<Tool>& tools, bool parallel,
                                  const GrammarCompiler& compiler) const {
  std::string key = parallel ? "several" : "one";
  for (const Tool& tool : tools) key += Gbnf::text(tool.name) + dump_json(*tool.schema);
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [known, grammar] : grammars_) {
      if (known == key) return grammar;
    }
  }

  Gbnf gbnf(*tokenizer_, marker_tokens_);
  std::set<std::string> unenforced;
  std::vector<std::string> syntaxes;
  for (const CallSyntax& syntax : format().calls) {
    syntaxes.push_back(calls_rule(gbnf, syntax, tools, parallel, unenforced));
  }
  gbnf.define("root", fmt::format("space {} space", Gbnf::one_of(syntaxes)));
  CallGrammar made{gbnf.compile(compiler)};
  for (std::string& keyword : gbnf.unenforced(made.grammar)) unenforced.insert(std::move(keyword));
  made.unenforced.assign(unenforced.begin(), unenforced.end());

  const std::lock_guard lock(mutex_);
  grammars_.emplace_front(std::move(key), made);
  if (grammars_.size() > kept_grammars) grammars_.pop_back();
  return made;
}

}  // namespace myna::reply
