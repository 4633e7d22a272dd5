// Reasoning and tool calls: how a model writes them, taking its replies apart, and holding them to
// what a request demands. The formats are the files of architectures/replies.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "text/chat_template.h"
#include "text/grammar.h"
#include "text/tokenizer.h"

namespace myna {

namespace reply {
class Constraint;
class Dialect;
class Reader;
struct Plan;
}  // namespace reply

/// Text that was added to a reply. It is empty only where it opens a call.
struct ReplyDelta {
  enum class Kind { Text, Reasoning, Call };

  Kind kind = Kind::Text;
  bool opens_part = false;  ///< If false, it continues the delta before it.
  std::string name;         ///< Of the tool, where a call opens.
  std::string text;         ///< For a call, more of its arguments as JSON.
};

/// Takes one reply apart. The parts are the same however the text is cut, and no text makes it
/// fail: what is not a call of a listed tool stays text.
class ReplyParser {
 public:
  ReplyParser(ReplyParser&&) noexcept;
  ReplyParser& operator=(ReplyParser&&) noexcept;
  ~ReplyParser();

  /// The text must show the names of `ReplyFormat::marker_tokens`. Whole characters in give whole
  /// characters out.
  std::vector<ReplyDelta> push(std::string_view text);
  /// What was still held back when the reply ended.
  std::vector<ReplyDelta> finish();
  bool is_reasoning() const;

 private:
  friend class ReplyPlan;
  explicit ReplyParser(std::shared_ptr<const reply::Plan> plan);
  std::shared_ptr<const reply::Plan> plan_;
  std::unique_ptr<reply::Reader> reader_;
};

/// Follows one reply, with the meaning that the engine's `TokenConstraint` gives these members.
class ReplyConstraint {
 public:
  ReplyConstraint(ReplyConstraint&&) noexcept;
  ReplyConstraint& operator=(ReplyConstraint&&) noexcept;
  ~ReplyConstraint();

  /// Empty while every token is allowed.
  std::span<const uint64_t> allowed_tokens();
  void accept(Token token);

 private:
  friend class ReplyPlan;
  explicit ReplyConstraint(std::shared_ptr<const reply::Plan> plan);
  std::unique_ptr<reply::Constraint> constraint_;
};

struct ReplyOptions {
  enum class Calls { Allowed, Forbidden, Required };

  /// An array of OpenAI tool definitions.
  const Json* tools = nullptr;
  Calls calls = Calls::Allowed;
  std::string only_tool;  ///< If not empty, the one tool that may be called.
  bool parallel_calls = true;
  /// Holds calls to their schemas. Without it they are only parsed.
  const GrammarCompiler* grammars = nullptr;

  /// What the answer must match, after the reasoning and unless it is a call.
  std::optional<Grammar> answer;
  /// Reasoning is closed after this many tokens. 0 turns it off also where the template has no
  /// switch. -1: no limit.
  int reasoning_budget = -1;
  /// Gives the reasoning and its markers as text.
  bool reasoning_in_text = false;
};

/// What the replies to one request share. Copies are cheap, and threads can share it.
class ReplyPlan {
 public:
  ReplyParser make_parser() const;
  /// Absent if the reply is free.
  std::optional<ReplyConstraint> make_constraint() const;
  /// The keywords of the tools' schemas that arguments may break.
  const std::vector<std::string>& unenforced() const;

 private:
  friend class ReplyFormat;
  std::shared_ptr<const reply::Plan> plan_;
};

/// Make one for each model. Copies are cheap, and threads can share it.
class ReplyFormat {
 public:
  /// Chooses the format that the template writes, from the `replies` subfolders of the
  /// `architecture_folders` and then from those built in. A faulty file is an error.
  ReplyFormat(const ChatTemplate& chat_template, std::shared_ptr<const Tokenizer> tokenizer,
              const std::vector<std::filesystem::path>& architecture_folders = {});

  const std::string& name() const;
  /// Whether the template knows of reasoning.
  bool has_reasoning() const;
  /// False if the template has no known format for calls. `render` then explains one to the model.
  bool has_own_calls() const;
  /// The special tokens in the format's markers.
  const std::vector<Token>& marker_tokens() const;

  /// As `ChatTemplate::render`, but writes out the tools, calls and results that it would drop.
  MarkedText render(const Json& messages, const ChatOptions& options = {}) const;
  /// Goes on to the point where the answer's own first token is next, with no reasoning before it.
  MarkedText render_for_answer(const Json& messages) const;

  /// The prompt tells whether the reply starts inside its reasoning. A faulty schema or an unknown
  /// `only_tool` is an InvalidInput error.
  ReplyPlan plan(const MarkedText& prompt, const ReplyOptions& options = {}) const;

 private:
  std::shared_ptr<const reply::Dialect> dialect_;
};

}  // namespace myna
