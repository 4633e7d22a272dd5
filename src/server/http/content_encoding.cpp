#include "server/http/content_encoding.h"

#include <fmt/core.h>
#include <zstd.h>

#include <memory>
#include <new>
#include <vector>

namespace myna::http {
namespace {

/// RFC 9659 allows HTTP no larger window than 8 MiB.
constexpr int largest_window_bits = 23;

std::string decompress_zstd(std::string_view bytes, size_t max_bytes) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                     ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_DCtx_setParameter(context.get(), ZSTD_d_windowLogMax, largest_window_bits);
  std::string text;
  std::vector<char> buffer(ZSTD_DStreamOutSize());
  ZSTD_inBuffer input{bytes.data(), bytes.size(), 0};
  for (size_t awaited = 1; awaited != 0 || input.pos < input.size;) {
    ZSTD_outBuffer output{buffer.data(), buffer.size(), 0};
    awaited = ZSTD_decompressStream(context.get(), &output, &input);
    const bool is_cut_short = awaited != 0 && input.pos == input.size && output.pos < output.size;
    if (ZSTD_isError(awaited) || is_cut_short) throw Refusal(400, "the body is not valid zstd");
    if (output.pos > max_bytes - text.size()) {
      throw Refusal(413, fmt::format("the body expands beyond the limit of {} bytes", max_bytes));
    }
    text.append(buffer.data(), output.pos);
  }
  return text;
}

}  // namespace

std::optional<std::string> decoded_body(const Request& request, size_t max_bytes) {
  const std::string_view encoding = request.header("content-encoding").value_or("identity");
  if (encoding == "identity") return {};
  if (encoding != "zstd") throw Refusal(415, "the Content-Encoding of a body may only be zstd");
  return decompress_zstd(request.body, max_bytes);
}

}  // namespace myna::http
