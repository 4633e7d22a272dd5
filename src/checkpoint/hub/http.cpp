#include "checkpoint/hub/http.h"

#include <curl/curl.h>

#include <array>
#include <cctype>
#include <cstdlib>
#include <exception>

#include "base/error.h"
#include "base/system.h"

namespace myna::hub {
namespace {

constexpr long default_stall_seconds = 60;

struct Transfer {
  CURL* handle;
  const HttpRequest& request;
  std::exception_ptr error;  ///< Exceptions must not pass through libcurl.
};

int reply_status(CURL* handle) {
  long status = 0;
  curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
  return static_cast<int>(status);
}

size_t receive_body(char* data, size_t /*one*/, size_t size, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  const int status = reply_status(transfer.handle);
  if (status / 100 != 2) return 0;
  try {
    transfer.request.on_body(status, {data, size});
    return size;
  } catch (...) {
    transfer.error = std::current_exception();
    return 0;
  }
}

std::string reply_header(CURL* handle, const char* name) {
  curl_header* header = nullptr;
  return curl_easy_header(handle, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK ? header->value
                                                                                   : "";
}

bool may_pass(CURLcode code) {
  switch (code) {
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_URL_MALFORMAT:
    case CURLE_TOO_MANY_REDIRECTS:
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE: return false;
    default: return true;
  }
}

void configure_from_environment(CURL* handle) {
  for (const char* name : {"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"}) {
    if (const auto file = environment_variable(name))
      curl_easy_setopt(handle, CURLOPT_CAINFO, file->c_str());
  }
  if (const auto folder = environment_variable("SSL_CERT_DIR")) {
    curl_easy_setopt(handle, CURLOPT_CAPATH, folder->c_str());
  }
  const long asked = std::strtol(
      environment_variable("HF_HUB_DOWNLOAD_TIMEOUT").value_or("").c_str(), nullptr, 10);
  const long stall_seconds = asked > 0 ? asked : default_stall_seconds;
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, std::min(stall_seconds, 15L));
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, stall_seconds);
}

HttpReply describe_reply(CURL* handle, CURLcode code, std::string_view detail) {
  HttpReply reply{.status = reply_status(handle)};
  if (reply.status >= 400) {
    reply.worth_retrying = reply.status == 408 || reply.status == 429 || reply.status >= 500;
  } else if (code != CURLE_OK) {
    reply.transport_error = detail.empty() ? curl_easy_strerror(code) : detail;
    reply.worth_retrying = may_pass(code);
  }
  curl_off_t retry_after = 0;
  curl_easy_getinfo(handle, CURLINFO_RETRY_AFTER, &retry_after);
  reply.retry_after = std::chrono::seconds(retry_after);
  reply.link = reply_header(handle, "Link");
  reply.error_code = reply_header(handle, "X-Error-Code");
  reply.error_message = reply_header(handle, "X-Error-Message");
  return reply;
}

}  // namespace

HttpClient::HttpClient() : handle_(curl_easy_init(), curl_easy_cleanup) {
  if (!handle_) fail(ErrorKind::System, "cannot start libcurl");
}

HttpReply HttpClient::get(const HttpRequest& request) {
  CURL* handle = handle_.get();
  Transfer transfer{handle, request, nullptr};
  std::array<char, CURL_ERROR_SIZE> detail{};
  configure_from_environment(handle);
  curl_easy_setopt(handle, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(handle, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(handle, CURLOPT_MAXREDIRS, 10L);
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle, CURLOPT_USERAGENT, "myna");
  curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, 512L << 10);
  curl_easy_setopt(handle, CURLOPT_TIMEOUT, static_cast<long>(request.time_limit.count()));
  curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, detail.data());
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive_body);
  curl_easy_setopt(handle, CURLOPT_WRITEDATA, &transfer);
  if (request.first_byte) {
    curl_easy_setopt(handle, CURLOPT_RANGE, fmt::format("{}-", request.first_byte).c_str());
  }
  if (!request.token.empty()) {
    curl_easy_setopt(handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(handle, CURLOPT_XOAUTH2_BEARER, request.token.c_str());
  }
  const CURLcode code = curl_easy_perform(handle);
  HttpReply reply = describe_reply(handle, code, detail.data());
  curl_easy_reset(handle);
  if (transfer.error) std::rethrow_exception(transfer.error);
  return reply;
}

std::string encode_url_path(std::string_view path) {
  std::string encoded;
  for (const unsigned char letter : path) {
    const bool is_plain =
        std::isalnum(letter) || std::string_view("/-._~").find(letter) != path.npos;
    encoded += is_plain ? std::string(1, letter) : fmt::format("%{:02X}", letter);
  }
  return encoded;
}

}  // namespace myna::hub
