// Accepts connections, starts the handlers' threads, and drains on a signal.
#include "server/http/server.h"

#include "server/http/connection.h"

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/local/stream_protocol.hpp>
#include <boost/asio/signal_set.hpp>

#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <list>
#include <thread>

#include "base/descriptors.h"
#include "base/error.h"
#include "base/log.h"
#include "engine/retry.h"

namespace myna::http {

class Server::Listener {
 public:
  explicit Listener(const Options& options) {
    site_.options = options;
    site_.start_handler = [this](const auto& exchange) { start_handler(exchange); };
    raise_descriptor_limit();
    try {
      options.host.ends_with(".sock") ? listen_on_file(options.host) : listen_on_port(options);
    } catch (const beast::system_error& error) {
      const std::string port =
          options.host.ends_with(".sock") ? "" : fmt::format(" port {}", options.port);
      fail(ErrorKind::System, "cannot listen on {}{}: {}", options.host, port,
           error.code().message());
    }
  }

  std::string url;
  bool is_loopback = true;

  void run(Handler& handler) {
    site_.handler = &handler;
    wait_for_signal();
    asio::co_spawn(context_, accept_connections(), asio::detached);
    while (!context_.stopped()) {
      try {
        context_.run();
      } catch (const std::bad_alloc&) {
        // The connection that needed the memory ends at its timeout, and the others go on.
      }
    }
    signals_.remove(SIGINT);
    signals_.remove(SIGTERM);
  }

  void stop() {
    asio::post(context_, [this] { drain(); });
  }

 private:
  using Acceptor = asio::basic_socket_acceptor<Protocol>;

  void listen_on_port(const Options& options) {
    const auto entries = tcp::resolver(context_).resolve(options.host, std::to_string(options.port),
                                                         tcp::resolver::numeric_service);
    // Clients that try only one address of a name try IPv4.
    tcp::endpoint endpoint = *entries.begin();
    for (const auto& entry : entries) {
      if (!endpoint.address().is_v4() && entry.endpoint().address().is_v4()) endpoint = entry;
    }
    acceptor_ = Acceptor(context_, Protocol::endpoint(endpoint));
    const Protocol::endpoint bound = acceptor_.local_endpoint();
    std::memcpy(endpoint.data(), bound.data(), bound.size());
    const std::string address = endpoint.address().to_string();
    url = fmt::format("http://{}:{}", endpoint.address().is_v6() ? "[" + address + "]" : address,
                      endpoint.port());
    is_loopback = endpoint.address().is_loopback();
  }

  /// Takes the place of a socket that an earlier server left behind, and of no other file.
  void listen_on_file(const std::string& path) {
    const Protocol::endpoint endpoint = asio::local::stream_protocol::endpoint(path);
    beast::error_code answer;
    Socket(context_).connect(endpoint, answer);
    std::error_code ignored;
    if (answer == asio::error::connection_refused && std::filesystem::is_socket(path, ignored)) {
      std::filesystem::remove(path, ignored);
    }
    acceptor_ = Acceptor(context_, endpoint);
    url = "unix://" + path;
  }

  Task accept_connections() {
    asio::steady_timer pause(context_);
    beast::error_code error;
    auto token = asio::redirect_error(asio::use_awaitable, error);
    while (!site_.draining) {
      Socket socket(context_);
      co_await acceptor_.async_accept(socket, token);
      if (!error) {
        try {
          start_connection(std::move(socket));
        } catch (const std::bad_alloc&) {
          // The socket closes, and the next may have more luck.
        }
      } else {
        // Out of descriptors: the backlog holds the clients until some are free.
        for (const auto& connection : connections_) connection->close_if_kept_alive();
        pause.expires_after(to_duration(0.05));
        co_await pause.async_wait(token);
      }
    }
  }

  void start_connection(Socket socket) {
    const auto place = connections_.insert(connections_.end(),
                                           std::make_shared<Connection>(std::move(socket), site_));
    const bool is_one_too_many = connections_.size() > site_.options.max_connections;
    asio::co_spawn(context_, (*place)->serve(is_one_too_many),
                   [this, place](const std::exception_ptr& /*why*/) {
                     (*place)->close();
                     connections_.erase(place);
                     stop_if_drained();
                   });
  }

  void start_handler(const std::shared_ptr<Exchange>& exchange) {
    const auto place = handlers_.emplace(handlers_.end());
    try {
      *place = std::thread([this, place, exchange] {
        run_handler(*exchange);
        const auto clear_away = [this, place] {
          place->join();
          handlers_.erase(place);
          stop_if_drained();
        };
        retry_until_allocated([&] { asio::post(context_, clear_away); });
      });
    } catch (const std::exception&) {
      handlers_.erase(place);
      exchange->respond(site_.handler->refuse(
          exchange->request(), Refusal(503, "the system has no thread for another request")));
      exchange->finish();
    }
  }

  void run_handler(Exchange& exchange) const {
    try {
      site_.handler->handle(exchange);
    } catch (const std::exception& error) {
      retry_until_allocated([&] {
        log(LogLevel::Error, "a request failed: {}", error.what());
        if (!exchange.is_streaming()) exchange.respond({.status = 500});
      });
    }
    retry_until_allocated([&] { exchange.finish(); });
  }

  void wait_for_signal() {
    signals_.async_wait([this](beast::error_code error, int signal) {
      if (error) return;
      wait_for_signal();
      if (signal == SIGPIPE) return;  // The reader of the log has gone; serving goes on.
      if (site_.draining) std::_Exit(128 + signal);
      drain();
    });
  }

  void drain() {
    if (std::exchange(site_.draining, true)) return;
    log(LogLevel::Info, "stopping; open requests: {}", handlers_.size());
    acceptor_.close();
    for (const auto& connection : connections_) connection->close_if_idle();

    // The last of the time is kept for telling the clients that remain, and for exiting.
    const double total = site_.options.drain_seconds;
    const double reserve = std::min(1.0, total / 2);
    after(total - reserve, [this, reserve] {
      for (const auto& connection : connections_) connection->stop_handler();
      after(reserve * 0.8, [] {
        log(LogLevel::Warning, "exiting with requests still open (--drain-timeout)");
        std::_Exit(EXIT_SUCCESS);
      });
    });
    stop_if_drained();
  }

  void after(double seconds, std::function<void()> action) {
    drain_timer_.expires_after(to_duration(seconds));
    drain_timer_.async_wait([action = std::move(action)](beast::error_code cancelled) {
      if (!cancelled) action();
    });
  }

  void stop_if_drained() {
    if (site_.draining && connections_.empty() && handlers_.empty()) context_.stop();
  }

  Site site_;
  asio::io_context context_{1};
  Acceptor acceptor_{context_};
  asio::signal_set signals_{context_, SIGINT, SIGTERM, SIGPIPE};
  asio::steady_timer drain_timer_{context_};
  std::list<std::shared_ptr<Connection>> connections_;
  std::list<std::thread> handlers_;
};

Server::Server(const Options& options) : listener_(std::make_unique<Listener>(options)) {}
Server::~Server() = default;

std::string Server::url() const { return listener_->url; }
bool Server::is_loopback() const { return listener_->is_loopback; }
void Server::run(Handler& handler) { listener_->run(handler); }
void Server::stop() { listener_->stop(); }

}  // namespace myna::http
