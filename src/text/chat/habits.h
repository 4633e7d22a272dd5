// Learns what a template reads by rendering small conversations with it.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "text/chat/conversation.h"

namespace myna::chat {

/// Renders messages and tools, both JSON text, unchanged. It gives "" if the template refuses.
using TrialRenderer = std::function<std::string(std::string_view messages, std::string_view tools)>;

Habits discover_habits(std::string_view source, const TrialRenderer& render);

}  // namespace myna::chat
