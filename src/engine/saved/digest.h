// SHA-256, which names the files of a saved cache and guards their contents.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace myna {

class Digest {
 public:
  using Value = std::array<std::byte, 32>;

  Digest();
  Digest(const Digest& other);
  Digest& operator=(const Digest&) = delete;

  Digest& add_bytes(std::span<const std::byte> bytes);
  Digest& add_integer(int64_t value) { return add_bytes(std::as_bytes(std::span(&value, 1))); }
  Digest& add_real(double value) { return add_bytes(std::as_bytes(std::span(&value, 1))); }
  /// With its length, so that neighbouring texts cannot run together.
  Digest& add_text(std::string_view text);

  /// Of all that was added so far. More may be added afterwards.
  Value value() const;
  /// The first 128 bits of that, in hexadecimal.
  std::string name() const;

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace myna
