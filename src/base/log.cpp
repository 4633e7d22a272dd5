#include "base/log.h"

#include <poll.h>
#include <spdlog/logger.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/sinks/stdout_color_sinks.h>

#include <unistd.h>

#include <climits>
#include <string>

#include "base/error.h"
#include "base/service_log.h"

namespace myna {
namespace {

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("myna", std::make_shared<spdlog::sinks::stderr_color_sink_mt>());
    made.set_pattern("%^%l%$: %v");
    return made;
  }();
  return instance;
}

spdlog::level::level_enum to_spdlog(LogLevel level) {
  switch (level) {
    case LogLevel::Debug: return spdlog::level::debug;
    case LogLevel::Info: return spdlog::level::info;
    case LogLevel::Warning: return spdlog::level::warn;
    case LogLevel::Error: break;
  }
  return spdlog::level::err;
}

class UnblockingSink final : public spdlog::sinks::base_sink<std::mutex> {
  void sink_it_(const spdlog::details::log_msg& message) override {
    spdlog::memory_buf_t line;
    formatter_->format(message, line);
    // A pipe that is ready takes this much without waiting.
    if (line.size() > PIPE_BUF) line.resize(PIPE_BUF);
    line[line.size() - 1] = '\n';
    pollfd output{.fd = STDERR_FILENO, .events = POLLOUT};
    if (::poll(&output, 1, 0) == 1 && output.revents == POLLOUT) {
      [[maybe_unused]] const ssize_t written = ::write(output.fd, line.data(), line.size());
    }
  }
  void flush_() override {}
};

}  // namespace

void start_service_log(const std::filesystem::path& file) {
  std::vector<spdlog::sink_ptr> sinks = {std::make_shared<UnblockingSink>()};
  try {
    if (!file.empty()) sinks.push_back(std::make_shared<spdlog::sinks::basic_file_sink_mt>(file));
  } catch (const spdlog::spdlog_ex& error) {
    fail(ErrorKind::System, "cannot write the log: {}", error.what());
  }
  logger().sinks() = std::move(sinks);
  logger().set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l: %v", spdlog::pattern_time_type::utc);
  logger().flush_on(spdlog::level::debug);
  // The default handler would wait for standard error.
  logger().set_error_handler([](const std::string& /*cause*/) {});
}

void set_log_level(LogLevel level) { logger().set_level(to_spdlog(level)); }

void write_log(LogLevel level, fmt::string_view format, fmt::format_args arguments) {
  if (!logger().should_log(to_spdlog(level))) return;
  // Names from files and requests must not forge log lines or drive the terminal.
  std::string line;
  for (const char c : fmt::vformat(format, arguments)) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < 0x20 || byte == 0x7f) {
      line += fmt::format("\\x{:02x}", byte);
    } else {
      line += c;
    }
  }
  logger().log(to_spdlog(level), spdlog::string_view_t(line));
}

}  // namespace myna
