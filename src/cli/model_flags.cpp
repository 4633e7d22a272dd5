#include "cli/model_flags.h"

#include <chrono>
#include <cstdio>

#include "base/error.h"
#include "base/terminal.h"

namespace myna {
namespace {

/// Redraws one line on a terminal; in a log, adds a line now and then.
class DownloadMeter {
 public:
  void operator()(const DownloadProgress& progress) {
    const auto now = std::chrono::steady_clock::now();
    const bool finished = progress.done_bytes == progress.total_bytes;
    const auto pause = std::chrono::milliseconds(redraws_ ? 100 : 5000);
    if (progress.file == file_ && (finished_ || (!finished && now - shown_ < pause))) return;
    file_ = progress.file;
    finished_ = finished;
    shown_ = now;
    fmt::print(stderr, "{}{}: {:.1f} of {:.1f} MB{}", redraws_ ? "\r\x1b[K" : "", printable(file_),
               progress.done_bytes / 1e6, progress.total_bytes / 1e6,
               redraws_ && !finished ? "" : "\n");
  }

 private:
  bool redraws_ = is_terminal(stderr);
  std::string file_;
  bool finished_ = false;
  std::chrono::steady_clock::time_point shown_;
};

}  // namespace

void ModelFlags::declare(CommandLine& line) {
  line.heading("Model");
  line.positional("MODEL", name, "A GGUF file, a Hugging Face folder, or owner/name[:QUANT]");
  line.option("-m, --model MODEL", name, "The same as MODEL").env("LLAMA_ARG_MODEL");
  line.option("-hf, -hfr, --hf-repo NAME", name, "A hub name").env("LLAMA_ARG_HF_REPO");
  declare_loading(line);
}

void ModelFlags::declare_loading(CommandLine& line) {
  line.option("-hff, --hf-file FILE", hub.file, "An exact file of the hub repository")
      .env("LLAMA_ARG_HF_FILE");
  line.option("-hft, --hf-token TOKEN", hub.token, "The hub's access token (default: $HF_TOKEN)");
  line.flag("--offline", hub.offline, "Download nothing").env("LLAMA_ARG_OFFLINE");
  line.on_value(
      "--architectures DIR",
      [this](const std::string& folder) { options.architecture_folders.emplace_back(folder); },
      "A folder of your own architecture files");
  line.option("--architecture NAME", options.architecture,
              "Use this architecture, whatever the checkpoint calls itself");
}

std::filesystem::path ModelFlags::locate() const {
  require(!name.empty(), "no model was named: give a GGUF file, a folder or a hub name with -m");
  HubOptions with_progress = hub;
  with_progress.on_progress = DownloadMeter();
  return locate_model(name, with_progress);
}

}  // namespace myna
