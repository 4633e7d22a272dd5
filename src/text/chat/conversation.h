// Reshapes a request's messages and tools into what one template can read.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "text/jinja/value.h"

namespace myna::chat {

/// The shapes that a template reads. Whatever it reads properly is passed on as it came.
struct Habits {
  enum class Content { Text, Parts, Either };
  enum class Arguments { Objects, Text, Either };

  /// By role; Either for one that is not listed.
  std::map<std::string, Content, std::less<>> content;
  Arguments arguments = Arguments::Objects;
  bool knows_developer_role = true;
};

/// Changes that are made only once a template has refused a conversation. Each includes those
/// before it.
enum class Repair {
  None,
  FillAbsentFields,     ///< Content, the names of tool results, tools and their fields.
  DropSecondReasoning,  ///< gpt-oss takes the content of a call turn as its reasoning.
  ShortenCallIds,       ///< Mistral's templates insist on nine characters.
};

jinja::Value shape_messages(const jinja::Value& messages, const Habits& habits, Repair repair);
jinja::Value shape_tools(const jinja::Value& tools, Repair repair);

/// Removes the mark from a role or a like word, which a template may splice into a special token
/// as in '<|' + role + '|>'. Any other text stays marked, so it cannot name a token that way.
jinja::Value trust_known_word(const jinja::Value& value);

/// Appends to the text of the last message, which must have some.
void append_to_final_message(const jinja::Value& messages, std::string_view text);

}  // namespace myna::chat
