// Beast's parser, filling in a Request within the limits on size. A part of server.cpp.
#pragma once

#include <fmt/core.h>

// Asio 1.81 uses std::exchange without including this.
#include <utility>

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/basic_parser.hpp>

#include "server/http/server.h"

namespace myna::http {

namespace beast = boost::beast;

class RequestParser final : public beast::http::basic_parser<true> {
 public:
  /// `total_body_bytes` counts this body with the others for as long as the parser lives.
  RequestParser(const Options& options, size_t& total_body_bytes)
      : options_(options), total_body_bytes_(total_body_bytes) {
    // The checks below replace Beast's, to name the limit.
    header_limit(UINT32_MAX);
    body_limit(UINT64_MAX);
  }
  ~RequestParser() override { total_body_bytes_ -= body_bytes_; }

  Request request;
  int version = 11;

  /// Parses what it can, pausing after the head. False if it needs more input to go on.
  bool advance(beast::flat_buffer& input) {
    if (input.size() == 0) return false;
    const bool in_head = !is_header_done();
    beast::error_code error;
    const size_t used = put(input.data(), error);
    input.consume(used);
    const bool needs_more = error == beast::http::error::need_more;
    if (error && !needs_more) throw Refusal(400, "the request is not HTTP: " + error.message());

    if (in_head) head_bytes_ += used;
    // The lines that frame a chunked body are held to the same limit.
    const size_t held = (in_head ? head_bytes_ : 0) + (needs_more ? input.size() : 0);
    check(431, held, options_.max_header_bytes, "bytes of headers", "--max-header-bytes");
    return !needs_more;
  }

  void check_declared_length() const { check_body(content_length().value_or(0)); }

 private:
  using Text = beast::string_view;
  using Code = beast::error_code;

  static void check(int status, size_t value, size_t limit, const char* what, const char* flag) {
    if (value <= limit) return;
    throw Refusal(
        status, fmt::format("{} {} are more than the limit of {} ({})", value, what, limit, flag));
  }

  void check_body(size_t size) const {
    check(413, size, options_.max_body_bytes, "bytes of body", "--max-body-bytes");
  }

  void on_request_impl(beast::http::verb /*verb*/, Text method, Text target, int http_version,
                       Code& /*error*/) override {
    request.method = method;
    request.set_target(target);
    version = http_version;
  }

  void on_field_impl(beast::http::field /*field*/, Text name, Text value,
                     Code& /*error*/) override {
    if (is_header_done()) return;  // A trailer comes too late to be screened.
    check(431, request.headers.size() + 1, options_.max_headers, "headers", "--max-headers");
    request.headers.emplace_back(lower_case(name), value);
  }

  size_t on_body_impl(Text bytes, Code& /*error*/) override {
    check_body(body_bytes_ + bytes.size());
    check(503, total_body_bytes_ + bytes.size(), options_.max_total_body_bytes,
          "bytes of bodies over all connections", "--max-total-body-bytes");
    request.body += bytes;
    body_bytes_ += bytes.size();
    total_body_bytes_ += bytes.size();
    return bytes.size();
  }

  size_t on_chunk_body_impl(uint64_t /*remaining*/, Text bytes, Code& error) override {
    return on_body_impl(bytes, error);
  }

  void on_response_impl(int, Text, int, Code&) override {}
  void on_header_impl(Code&) override {}
  void on_body_init_impl(const boost::optional<uint64_t>&, Code&) override {}
  void on_chunk_header_impl(uint64_t, Text, Code&) override {}
  void on_finish_impl(Code&) override {}

  const Options& options_;
  size_t& total_body_bytes_;
  size_t head_bytes_ = 0;
  size_t body_bytes_ = 0;
};

}  // namespace myna::http
