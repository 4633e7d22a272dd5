// One client's socket, from accept to close. A part of server.cpp; runs on the network thread.
#pragma once

#include "server/http/request_parser.h"

#include <boost/asio/awaitable.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/http/status.hpp>

namespace myna::http {

namespace asio = boost::asio;
using asio::ip::tcp;
using Protocol = asio::generic::stream_protocol;
using Socket = Protocol::socket;
using Task = asio::awaitable<void>;

inline std::chrono::steady_clock::duration to_duration(double seconds) {
  return std::chrono::duration_cast<std::chrono::steady_clock::duration>(
      std::chrono::duration<double>(seconds));
}

/// What the connections of a server have in common.
struct Site {
  Options options;
  Handler* handler = nullptr;
  std::function<void(std::shared_ptr<Exchange>)> start_handler;
  size_t total_body_bytes = 0;
  bool draining = false;
};

class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Socket socket, Site& site)
      : socket_(std::move(socket)),
        site_(site),
        deadline_(socket_.get_executor()),
        doorbell_(socket_.get_executor()) {}

  /// A socket that fails, closes or times out ends this with an exception.
  Task serve(bool is_one_too_many) {
    socket_.non_blocking(true);
    beast::error_code is_not_tcp;
    socket_.set_option(tcp::no_delay(true), is_not_tcp);
    while (reusable_ && !site_.draining) {
      close_after(site_.options.idle_seconds);
      idle_ = true;
      if (input_.size() == 0) co_await receive();
      idle_ = false;

      RequestParser parser(site_.options, site_.total_body_bytes);
      std::optional<Response> refusal;
      try {
        co_await read_request(parser, is_one_too_many);
        co_await answer(parser);
      } catch (const Refusal& reason) {
        refusal = site_.handler->refuse(parser.request, reason);
      }
      if (refusal) co_await refuse(*refusal);
    }
  }

  void close() {
    if (exchange_) exchange_->abandon();
    beast::error_code ignored;
    socket_.close(ignored);
    doorbell_.cancel();
  }

  void close_if_idle() {
    if (idle_) close();
  }

  /// A client that has been answered must expect this, and connects again.
  void close_if_kept_alive() {
    if (has_answered_) close_if_idle();
  }

  void stop_handler() {
    if (exchange_) exchange_->stop();
  }

 private:
  static constexpr size_t small_read = 4096;  // All that an idle connection holds.
  static constexpr size_t large_read = 65536;

  Task read_request(RequestParser& parser, bool is_one_too_many) {
    close_after(site_.options.read_seconds);
    while (!parser.is_header_done()) {
      if (!parser.advance(input_)) co_await receive();
    }
    wants_head_only_ = parser.request.method == "HEAD";
    if (is_one_too_many) {
      throw Refusal(503, fmt::format("the limit of {} connections is reached (--max-connections)",
                                     site_.options.max_connections));
    }
    site_.handler->screen(parser.request);
    parser.check_declared_length();
    if (lower_case(parser.request.header("expect").value_or("")) == "100-continue") {
      co_await send("HTTP/1.1 100 Continue\r\n\r\n");
    }
    while (!parser.is_done()) {
      if (parser.advance(input_)) continue;
      close_after(site_.options.read_seconds);
      co_await receive(large_read);
    }
  }

  Task answer(RequestParser& parser) {
    // HTTP/1.0 has no chunks: the end of the connection is the end of a stream.
    chunked_ = parser.version >= 11;
    reusable_ = chunked_ && parser.keep_alive();
    exchange_ = std::make_shared<Exchange>(std::move(parser.request),
                                           site_.options.max_unsent_bytes, make_wake());
    site_.start_handler(exchange_);
    watch_for_disconnect();

    for (bool finished = false; !finished;) {
      const Exchange::Output output = exchange_->take();
      const std::string bytes = frame(output);
      finished = output.finished;
      if (!bytes.empty()) {
        co_await send(bytes);
      } else if (!finished) {
        co_await wait_for_handler();
      }
    }
    exchange_.reset();
    has_answered_ = true;
    socket_.cancel();
    input_.shrink_to_fit();
  }

  /// Closing with input unread resets the connection, and a client that is still sending would
  /// never see the response. So its input is discarded for a while.
  Task refuse(const Response& response) {
    reusable_ = false;
    const std::string bytes = head_and_body(response, false);
    co_await send(bytes);
    socket_.shutdown(Socket::shutdown_send);
    close_after(5);
    idle_ = true;
    for (;;) {
      input_.clear();
      co_await receive(large_read);
    }
  }

  std::string head_and_body(const Response& response, bool streamed) const {
    const auto status = beast::http::int_to_status(response.status);
    std::string text =
        fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\n", response.status,
                    std::string_view(beast::http::obsolete_reason(status)), response.content_type);
    // The parser lets no line break into a value that is sent back.
    for (const auto& [name, value] : response.headers) text += name + ": " + value + "\r\n";
    if (!reusable_ || site_.draining) text += "Connection: close\r\n";
    if (!streamed) text += fmt::format("Content-Length: {}\r\n", response.body.size());
    if (streamed && chunked_) text += "Transfer-Encoding: chunked\r\n";
    text += "\r\n";
    if (!wants_head_only_) text += response.body;
    return text;
  }

  std::string frame(const Exchange::Output& output) const {
    std::string text = output.head ? head_and_body(*output.head, output.streamed) : "";
    if (!output.streamed || !chunked_) return text + output.bytes;
    if (!output.bytes.empty()) {
      text += fmt::format("{:x}\r\n{}\r\n", output.bytes.size(), output.bytes);
    }
    if (output.finished) text += "0\r\n\r\n";
    return text;
  }

  Task receive(size_t size = small_read) {
    const auto space = input_.prepare(size);
    const size_t received = co_await socket_.async_read_some(space, asio::use_awaitable);
    input_.commit(received);
  }

  Task send(std::string_view bytes) {
    while (!bytes.empty()) {
      close_after(site_.options.write_seconds);
      const asio::const_buffer buffer(bytes.data(), bytes.size());
      const size_t sent = co_await socket_.async_write_some(buffer, asio::use_awaitable);
      bytes.remove_prefix(sent);
    }
  }

  Task wait_for_handler() {
    if (!socket_.is_open()) throw beast::system_error(asio::error::connection_aborted);
    deadline_.expires_at(asio::steady_timer::time_point::max());
    doorbell_.expires_at(asio::steady_timer::time_point::max());
    beast::error_code rung;
    auto token = asio::redirect_error(asio::use_awaitable, rung);
    co_await doorbell_.async_wait(token);
  }

  std::function<void()> make_wake() {
    return [executor = socket_.get_executor(), weak = weak_from_this()] {
      asio::post(executor, [weak] {
        if (const auto self = weak.lock()) self->doorbell_.cancel();
      });
    };
  }

  void close_after(double seconds) {
    deadline_.expires_after(to_duration(seconds));
    deadline_.async_wait([weak = weak_from_this()](beast::error_code cancelled) {
      const auto self = weak.lock();
      if (!cancelled && self && self->deadline_.expiry() <= std::chrono::steady_clock::now()) {
        self->close();
      }
    });
  }

  /// Only a read shows that a client has left. What it finds instead is the next request.
  void watch_for_disconnect() {
    socket_.async_wait(Socket::wait_read,
                       [self = shared_from_this(), watched = exchange_](beast::error_code error) {
                         if (self->exchange_ != watched) return;
                         beast::flat_buffer& input = self->input_;
                         if (!error)
                           input.commit(self->socket_.read_some(input.prepare(small_read), error));
                         if (error && error != asio::error::would_block) {
                           self->close();
                         } else if (input.size() < large_read) {
                           self->watch_for_disconnect();
                         }
                       });
  }

  Socket socket_;
  Site& site_;
  asio::steady_timer deadline_;
  asio::steady_timer doorbell_;  ///< Never expires; cancelled to wake `wait_for_handler`.
  beast::flat_buffer input_;
  std::shared_ptr<Exchange> exchange_;
  bool idle_ = true;
  bool has_answered_ = false;
  bool reusable_ = true;
  bool chunked_ = true;
  bool wants_head_only_ = false;
};

}  // namespace myna::http
