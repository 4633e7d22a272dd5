// Turns what a person types into requests, and remembers the turns of a chat.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cli/run/settings.h"
#include "text/reply_format.h"

namespace myna {

/// Without a chat, each text stands alone and is continued as it is.
class Conversation {
 public:
  /// Both must outlive it.
  Conversation(const RunSettings& settings, const Engine& engine);
  ~Conversation();

  bool is_chat() const;
  /// Begins a turn, and gives its request. With `--context-shift`, old turns may be dropped for it.
  Request ask(const std::string& text);
  /// Takes more of the reply, and tells its reasoning from its answer. The last call ends the turn.
  std::vector<ReplyDelta> hear(std::string_view text, bool is_last);
  /// Forgets the last turn and gives its message. Throws if there is none.
  std::string take_last_turn();
  void clear() { turns_.clear(); }

 private:
  struct Turn {
    std::string text;
    std::string reasoning;
    std::string reply;
  };
  struct Rules;

  Request chat_request(const std::string& text);
  Request text_request(const std::string& text) const;

  const RunSettings& settings_;
  const Engine& engine_;
  std::unique_ptr<const Rules> rules_;
  std::vector<Turn> turns_;
  Turn current_;
  std::optional<ReplyParser> parser_;
};

}  // namespace myna
