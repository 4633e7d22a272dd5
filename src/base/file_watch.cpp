#include "base/file_watch.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <csignal>
#include <cstdint>
#include <string_view>

namespace myna {
namespace {

/// A line of /proc/self/maps starts "BEGIN-END", and ends with the path if it maps a file.
std::string_view file_mapped_at(std::string_view line, uintptr_t address) {
  uintptr_t begin = 0;
  uintptr_t end = 0;
  const char* last = line.data() + line.size();
  const char* dash = std::from_chars(line.data(), last, begin, 16).ptr;
  if (dash != last) std::from_chars(dash + 1, last, end, 16);
  const size_t path = line.find('/');
  return address >= begin && address < end && path != std::string_view::npos ? line.substr(path)
                                                                             : "";
}

/// Allocates nothing and takes no lock, as a signal handler must not.
void report_lost_page(int signal, siginfo_t* fault, void* /*context*/) {
  const int maps = ::open("/proc/self/maps", O_RDONLY);
  std::array<char, 4352> line;
  size_t length = 0;
  for (char next = 0; ::read(maps, &next, 1) == 1;) {
    if (next != '\n') {
      if (length < line.size()) line[length++] = next;
      continue;
    }
    const auto file =
        file_mapped_at({line.data(), length}, reinterpret_cast<uintptr_t>(fault->si_addr));
    length = 0;
    if (file.empty()) continue;
    for (const std::string_view text : std::array<std::string_view, 3>{
             "error: ", file, " was cut short, or its disk failed, while it was in use\n"}) {
      [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, text.data(), text.size());
    }
    ::_exit(1);
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

class FileWatch::Watched {
 public:
  explicit Watched(std::filesystem::path file)
      : path(std::move(file)),
        descriptor_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
    ::fstat(descriptor_, &first_);
  }
  ~Watched() { ::close(descriptor_); }
  Watched(const Watched&) = delete;
  Watched& operator=(const Watched&) = delete;

  bool has_changed() const {
    struct stat now {};
    return ::fstat(descriptor_, &now) == 0 &&
           (now.st_size != first_.st_size || now.st_mtim.tv_sec != first_.st_mtim.tv_sec ||
            now.st_mtim.tv_nsec != first_.st_mtim.tv_nsec);
  }

  const std::filesystem::path path;

 private:
  int descriptor_;
  struct stat first_ {};
};

FileWatch::FileWatch(const std::vector<std::filesystem::path>& files) {
  for (const auto& file : files) files_.push_back(std::make_shared<const Watched>(file));
}

std::optional<std::filesystem::path> FileWatch::changed_file() const {
  for (const auto& file : files_) {
    if (file->has_changed()) return file->path;
  }
  return std::nullopt;
}

void explain_lost_pages() {
  struct sigaction action {};
  action.sa_sigaction = report_lost_page;
  action.sa_flags = SA_SIGINFO;
  ::sigaction(SIGBUS, &action, nullptr);
}

}  // namespace myna
