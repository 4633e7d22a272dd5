// The one request type that every API turns into, and the replies that answer it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/request.h"
#include "server/json_text.h"

namespace myna {
class ReplyPlan;
}

namespace myna::server {

/// Ends code where an editor wants no more of it.
struct LineLimits {
  int least_indent = 0;      ///< Of each line but the first.
  int max_milliseconds = 0;  ///< After this long, the line under way is the last. 0: no limit.
};

struct Job {
  std::vector<std::vector<Token>> prompts;
  int copies = 1;   ///< Replies to each prompt.
  Request request;  ///< All but the prompt and the constraint.
  LineLimits line_limits;
  std::optional<std::string> end_of_turn;  ///< A stop string that counts as the model's own end.
  int slot = 0;                            ///< Under which its tokens are noted, for /slots.
  std::function<std::shared_ptr<TokenConstraint>()> make_constraint;
  std::shared_ptr<const ReplyPlan> plan;  ///< Takes a chat's replies apart. Without it all is text.
};

/// A stretch of a reply that is of one kind.
struct Part {
  enum class Kind { Text, Reasoning, Call };

  Kind kind = Kind::Text;
  std::string text;  ///< For a call, its arguments as JSON.
  std::string call_name;
  std::string call_id;
  int call_index = 0;
};

/// What a reply holds so far.
struct Reply {
  size_t index = 0;
  size_t prompt_index = 0;
  std::vector<Part> parts;
  int calls = 0;
  std::vector<Token> tokens;
  int reasoning_tokens = 0;
  std::vector<ScoredToken> prompt_scores;  ///< From the prompt's second token on.
  std::vector<ScoredToken> scores;
  bool is_finished = false;
  FinishEvent finish;  ///< Until the end, only its timings mean something.

  std::string joined(Part::Kind kind) const;
  /// True if a limit ended it, and not the model or a stop string.
  bool is_cut_short() const;
  /// True if it has calls, and the last is whole.
  bool asks_for_tools() const;
  /// llama-server's `timings`.
  Object timings() const;
};

bool is_json_object(const std::string& text);
/// For the APIs that need arguments as an object: an empty one, where the text is unfinished.
Value arguments_object(const std::string& text);

}  // namespace myna::server
