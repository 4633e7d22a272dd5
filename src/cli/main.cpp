// Chooses the command, and turns what it throws into a message and an exit status.
#include <cstdio>
#include <filesystem>
#include <new>

#include "base/error.h"
#include "base/file_watch.h"
#include "base/log.h"
#include "base/memory_reserve.h"
#include "cli/commands.h"
#include "cli/devices.h"

namespace myna {
namespace {

struct Command {
  std::string_view name;
  int (*run)(CommandLine&);
  std::string_view summary;
};

constexpr Command commands[] = {
    {"run", run_command, "Chat with a model, or answer one prompt"},
    {"plan", plan_command, "Predict the context, memory and speed of a model"},
    {"decide", decide_command, "Answer typed questions about a state with probabilities"},
    {"bench", bench_command, "Time prompts and generation"},
    {"info", info_command, "Describe a model"},
    {"tokenize", tokenize_command, "Print the tokens of a text"},
    {"pull", pull_command, "Download a model and print its local path"},
    {"convert", convert_command, "Write a model as a GGUF file, of any type or size"},
    {"quantize", quantize_command, "The same, with the arguments of llama-quantize"},
    {"imatrix", imatrix_command, "Measure an importance matrix for quantizing"},
    {"perplexity", perplexity_command, "Score a text, or compare a model with its original"},
    {"devices", devices_command, "List the devices, with their free memory"},
    {"selftest", selftest_command, "Check a device against the reference back end"},
    {"verify", verify_command, "Compare a model with transformers"},
    {"registry", registry_command, "List the supported architectures, or start a new one"},
    {"serve", serve_command, "Answer the APIs of OpenAI, Anthropic, Ollama and llama-server"},
};

void print_commands(std::FILE* stream) {
  fmt::print(stream, "Usage: myna COMMAND [OPTIONS]\n\nCommands:\n");
  for (const Command& command : commands) {
    fmt::print(stream, "  {:<12}{}\n", command.name, command.summary);
  }
  fmt::print(stream, "\n`myna COMMAND --help` describes a command's options.\n");
}

int dispatch(const std::filesystem::path& program, std::vector<std::string> words) {
  if (!words.empty() && words[0] == "--version") {
    fmt::print("myna {}\n", MYNA_VERSION);
    return 0;
  }
  // Process managers that only know llama.cpp start the server by this name.
  if (program.filename() == "llama-server") words.insert(words.begin(), "serve");
  if (words.empty() || words[0] == "-h" || words[0] == "--help" || words[0] == "help") {
    print_commands(words.empty() ? stderr : stdout);
    return words.empty() ? 1 : 0;
  }
  for (const Command& command : commands) {
    if (command.name != words[0]) continue;
    CommandLine line("myna " + words[0], std::string(command.summary),
                     {words.begin() + 1, words.end()});
    return command.run(line);
  }
  fail("unknown command \"{}\"; `myna --help` lists the commands", words[0]);
}

}  // namespace
}  // namespace myna

int main(int count, char** words) {
  using myna::LogLevel;
  if (count == 0) return 1;
  myna::explain_lost_pages();
  myna::hold_memory_reserve();
  try {
    const int status = myna::dispatch(words[0], {words + 1, words + count});
    myna::require(std::fflush(stdout) == 0, "cannot write to standard output");
    return status;
  } catch (const myna::CommandLine::HelpShown&) {
    return 0;
  } catch (const std::bad_alloc&) {
    myna::log(LogLevel::Error, "out of memory");
  } catch (const std::exception& error) {
    myna::log(LogLevel::Error, "{}", error.what());
  }
  return 1;
}
