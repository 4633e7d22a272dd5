// What is known about one model's replies: its format, and how much of it the template writes.
#pragma once

#include <deque>
#include <filesystem>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "text/chat_template.h"
#include "text/grammar.h"
#include "text/reply/format.h"

namespace myna::reply {

/// What trying out a template showed.
struct Recognition {
  Format format;  ///< Always has calls.
  bool has_reasoning = false;
  bool has_own_calls = false;
  // Whether the template shows these, in a way that suits the format.
  bool shows_tools = false;
  bool shows_calls = false;
  bool shows_results = false;
  bool shows_system = false;
};

/// The variables by which templates turn reasoning on or off.
const Json& thinking_switch(bool on);

Recognition recognise(const ChatTemplate& chat_template,
                      const std::vector<std::filesystem::path>& architecture_folders);

struct CallGrammar {
  Grammar grammar;
  std::vector<std::string> unenforced;
};

/// Threads can share it.
class Dialect {
 public:
  Dialect(ChatTemplate chat_template, std::shared_ptr<const Tokenizer> tokenizer,
          const std::vector<std::filesystem::path>& architecture_folders);

  const ChatTemplate& chat_template() const { return chat_template_; }
  const Tokenizer& tokenizer() const { return *tokenizer_; }
  const Recognition& recognition() const { return recognition_; }
  const Format& format() const { return recognition_.format; }
  const std::vector<Token>& marker_tokens() const { return marker_tokens_; }
  /// Those that hold all of a marker that opens calls or closes reasoning.
  const std::vector<Token>& turning_tokens() const { return turning_tokens_; }
  /// Every token that has text, in the order of the texts.
  const std::vector<Token>& sorted_tokens() const;
  std::vector<Token> encode(const Pattern& marker) const;

  /// Agents send the same tools with every turn, so the last few grammars are kept.
  CallGrammar call_grammar(const std::vector<Tool>& tools, bool parallel,
                           const GrammarCompiler& compiler) const;

 private:
  ChatTemplate chat_template_;
  std::shared_ptr<const Tokenizer> tokenizer_;
  Recognition recognition_;
  std::vector<Token> marker_tokens_;
  std::vector<Token> turning_tokens_;

  mutable std::once_flag sorting_;
  mutable std::vector<Token> sorted_tokens_;
  mutable std::mutex mutex_;
  mutable std::deque<std::pair<std::string, CallGrammar>> grammars_;
};

}  // namespace myna::reply
