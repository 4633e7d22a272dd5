// `myna run`: answers one prompt, or chats on a terminal.
#include <utility>

#include "base/interrupt.h"
#include "base/log.h"
#include "base/terminal.h"
#include "cli/commands.h"
#include "cli/run/conversation.h"
#include "cli/run/line_editor.h"

namespace myna {
namespace {

constexpr int interrupted_status = 130;
constexpr std::string_view chat_commands =
    "/clear starts again, /regen writes the last reply again, and /exit or Ctrl-D leaves.\n"
    "Ctrl-C stops a reply. End a line with \\ to go on in the next.\n";

/// Reasoning goes to standard error, so that a script gets the answer alone.
class ReplyPrinter {
 public:
  void print(std::string_view text, std::FILE* stream = stdout) {
    if (text.empty()) return;
    if (stream != open_line_) end_line();
    const bool is_dim = stream == stderr && is_terminal(stderr);
    fmt::print(stream, "{}{}{}", is_dim ? "\x1b[2m" : "", printable_on(stream, text),
               is_dim ? "\x1b[0m" : "");
    require(std::fflush(stream) == 0, "cannot write the reply");
    open_line_ = text.ends_with('\n') ? nullptr : stream;
  }

  void print(const std::vector<ReplyDelta>& deltas) {
    for (const ReplyDelta& delta : deltas) {
      print(delta.text, delta.kind == ReplyDelta::Kind::Reasoning ? stderr : stdout);
    }
  }

  void end_line() {
    if (open_line_ == nullptr) return;
    std::fputc('\n', open_line_);
    std::fflush(std::exchange(open_line_, nullptr));
  }

 private:
  std::FILE* open_line_ = nullptr;
};

FinishEvent stream_reply(Generation generation, Conversation& conversation, ReplyPrinter& printer) {
  const InterruptGuard interrupts;
  while (true) {
    if (interrupts.was_interrupted()) generation.cancel();
    std::optional<Event> event = generation.wait_for(std::chrono::milliseconds(20));
    if (!event) continue;
    if (const auto* token = std::get_if<TokenEvent>(&*event)) {
      printer.print(conversation.hear(token->text, false));
    } else if (auto* finish = std::get_if<FinishEvent>(&*event)) {
      if (!finish->error) printer.print(conversation.hear("", true));
      printer.end_line();
      return std::move(*finish);
    }
  }
}

std::string describe_speed(const Timings& timings, const Program& program) {
  const int computed = timings.prompt_tokens - timings.cached_tokens;
  std::string text = fmt::format("prompt: {} tokens", timings.prompt_tokens);
  if (timings.cached_tokens > 0) text += fmt::format(" ({} cached)", timings.cached_tokens);
  if (timings.generated_tokens > 0) {
    text += fmt::format(", {:.1f} tokens/s", computed / timings.prompt_seconds);
  }
  text += fmt::format(" | reply: {} tokens", timings.generated_tokens);
  if (timings.generation_seconds > 0) {
    // The first token comes from the prompt's last step.
    const int timed = timings.generated_tokens - 1;
    const double bytes = static_cast<double>(timed - timings.accepted_draft_tokens) *
                         weight_bytes_per_token(program, program.find_entry("generate"));
    text += fmt::format(", {:.1f} tokens/s, {:.1f} GB/s", timed / timings.generation_seconds,
                        bytes / timings.generation_seconds / 1e9);
  }
  if (timings.drafted_tokens > 0) {
    text += fmt::format(" | drafts: {} of {} tokens kept", timings.accepted_draft_tokens,
                        timings.drafted_tokens);
  }
  return text;
}

class RunSession {
 public:
  explicit RunSession(const RunSettings& settings)
      : settings_(settings),
        engine_(settings.engine.start(settings.model)),
        conversation_(settings, *engine_) {}

  /// False if Ctrl-C stopped the reply.
  bool answer(const std::string& text) {
    Generation generation = engine_->submit(conversation_.ask(text));
    const bool continues =
        !conversation_.is_chat() && engine_->loaded().model.program.find_entry("encode") < 0;
    ReplyPrinter printer;
    if (continues && settings_.shows_prompt.value_or(is_terminal(stdout))) printer.print(text);
    const FinishEvent finish = stream_reply(std::move(generation), conversation_, printer);
    if (finish.error) throw Error(*finish.error);
    report(finish);
    return finish.reason != FinishReason::Cancelled;
  }

  void chat() {
    if (is_terminal(stdin)) {
      fmt::print(stderr, "{}{}\n", conversation_.is_chat() ? "" : "The model continues your text. ",
                 chat_commands);
    }
    LineEditor editor;
    while (const std::optional<std::string> text = editor.read_message()) {
      if (*text == "/exit" || *text == "/quit" || *text == "/bye") return;
      try {
        if (obey(*text) && settings_.single_turn) return;
      } catch (const Error& error) {
        // A person can try something else; a script should not go on as if it had its reply.
        if (!is_terminal(stdin)) throw;
        log(LogLevel::Error, "{}", error.what());
      }
    }
    if (is_terminal(stdin)) fmt::print(stderr, "\n");
  }

 private:
  /// True if the model replied.
  bool obey(const std::string& text) {
    if (text == "/clear") {
      conversation_.clear();
    } else if (text == "/help" || text == "/?") {
      fmt::print(stderr, "{}", chat_commands);
    } else if (!text.empty()) {
      answer(text == "/regen" ? conversation_.take_last_turn() : text);
      return true;
    }
    return false;
  }

  void report(const FinishEvent& finish) const {
    if (finish.reason == FinishReason::ContextFull) {
      log(LogLevel::Warning, "the context of {} tokens is full: raise -c, or add --context-shift",
          engine_->context_length());
    }
    if (!settings_.shows_timings) return;
    const std::string speed = describe_speed(finish.timings, engine_->loaded().model.program);
    fmt::print(stderr, "[{}]\n{}", speed, settings_.is_interactive ? "\n" : "");
  }

  const RunSettings& settings_;
  std::unique_ptr<Engine> engine_;
  Conversation conversation_;
};

}  // namespace

int run_command(CommandLine& line) {
  RunSettings settings = read_run_settings(line);
  if (!settings.engine.lead_ranks(settings.model)) return 0;
  RunSession session(settings);
  if (settings.prompt) {
    const bool finished = session.answer(*settings.prompt);
    if (!settings.is_interactive || settings.single_turn) return finished ? 0 : interrupted_status;
  }
  session.chat();
  return 0;
}

}  // namespace myna
