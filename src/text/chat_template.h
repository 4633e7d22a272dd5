// Turns a conversation into the text that a model was trained on, as transformers does.
#pragma once

#include <ctime>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/json.h"
#include "text/jinja/limits.h"
#include "text/marked_text.h"

namespace myna {

struct Checkpoint;
class Tokenizer;

/// What a checkpoint says about chatting.
struct ChatTemplateSources {
  /// Jinja text by name. "default" is the usual one, and "tool_use" replaces it when there are
  /// tools. Empty for a base model.
  std::map<std::string, std::string> templates;
  /// The variables bos_token, eos_token and the like.
  std::map<std::string, std::string> special_tokens;
};

/// From GGUF metadata or the files of a folder. The tokenizer gives the tokens that they leave out.
ChatTemplateSources read_chat_template_sources(const Checkpoint& checkpoint,
                                               const Tokenizer& tokenizer);

struct ChatOptions {
  enum class Ending {
    GenerationPrompt,      ///< Opens a new assistant turn.
    ContinueFinalMessage,  ///< Stops inside the last message, for the model to go on with it.
    Closed,                ///< Stops after the last turn.
  };

  Ending ending = Ending::GenerationPrompt;
  /// An array of OpenAI tool definitions.
  const Json* tools = nullptr;
  /// An object of more variables, such as enable_thinking or documents.
  const Json* variables = nullptr;
  /// What strftime_now sees; the present by default.
  std::optional<std::time_t> now;
};

/// Does not change once made, so threads can share it. Copies are cheap.
class ChatTemplate {
 public:
  /// With no template among the sources, a plain transcript takes its place. A faulty one is
  /// reported by `render`, so that its model can still complete text.
  explicit ChatTemplate(const ChatTemplateSources& sources, const jinja::Limits& limits = {});

  /// Uses `source`, the text of a user's file, in place of the model's own templates. A faulty one
  /// is reported here.
  ChatTemplate(const ChatTemplateSources& sources, std::string_view source,
               const jinja::Limits& limits = {});

  /// True when the model has no template, and conversations become a plain transcript.
  bool is_fallback() const;
  /// The text that ends a reply in that transcript, where no token does: a base model would go on
  /// to write the person's next turn.
  std::optional<std::string> end_of_turn() const;

  /// The Jinja text that `render` uses.
  const std::string& source(bool with_tools = false) const;

  /// `messages` is an array in OpenAI's shape. Null fields count as absent, arguments of calls may
  /// be objects or JSON text, and reasoning may be named reasoning_content, reasoning or thinking.
  /// The result holds its own special tokens, BOS included: encode it with add_special = false.
  /// What the template raises or refuses is an InvalidInput error.
  MarkedText render(const Json& messages, const ChatOptions& options = {}) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace myna
