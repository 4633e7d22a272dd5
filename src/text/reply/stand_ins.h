// Puts into a conversation, as text, the tools, calls and results that its template would drop.
#pragma once

#include "text/reply/dialect.h"

namespace myna::reply {

/// `calls` is an array of OpenAI tool calls. Their names and arguments are marked as a user's text.
MarkedText write_calls(const CallSyntax& syntax, const Json& calls);

MarkedText render_with_stand_ins(const Dialect& dialect, const Json& messages, ChatOptions options);

}  // namespace myna::reply
