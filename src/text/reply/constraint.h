// Holds a reply to its request. Reasoning and prose are free, and a grammar takes over where the
// calls or a structured answer begin.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "text/reply/dialect.h"
#include "text/reply/reader.h"

namespace myna::reply {

/// One way for an answer to go: some fixed tokens, and then a grammar or the reasoning.
struct Course {
  std::vector<Token> lead;
  std::optional<Grammar> grammar;
  std::string written;  ///< What the prompt already holds of the grammar's text.
};

struct Plan {
  std::shared_ptr<const Dialect> dialect;
  std::shared_ptr<Json> tools;  ///< What `reading` points into.
  ReadingRules reading;
  std::vector<std::string> unenforced;

  std::optional<Grammar> calls;
  bool forbids_calls = false;
  int reasoning_budget = -1;
  /// Empty where the answer is free.
  std::vector<Course> at_start, after_reasoning;
};

class Constraint {
 public:
  explicit Constraint(std::shared_ptr<const Plan> plan);

  std::span<const uint64_t> allowed_tokens();
  void accept(Token token);

 private:
  struct Walk {
    std::span<const Token> lead;
    std::optional<GrammarMatcher> matcher;
  };

  void start_walks(const std::vector<Course>& courses);
  void advance_walks(Token token);
  bool is_answer_held() const { return !plan_->after_reasoning.empty(); }
  bool is_over_budget() const;

  /// Bans the tokens that leave free text and go on with what is not allowed there.
  void ban_bad_turns(const Reader& reader, std::span<const Token> sorted, size_t depth);
  void ban_if_bad_turn(Token token);
  void ban(Token token);

  std::shared_ptr<const Plan> plan_;
  const Tokenizer& tokenizer_;
  Reader reader_;
  std::string text_;
  int reasoning_tokens_ = 0;
  std::vector<Token> closing_;
  /// While there are any, a token must continue one of them.
  std::vector<Walk> walks_;
  std::optional<GrammarMatcher> trial_matcher_;
  std::vector<uint64_t> mask_;
};

}  // namespace myna::reply
