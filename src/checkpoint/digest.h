// Hashes that name files and guard their contents.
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
  enum class Kind { Sha256, Sha1 };
  using Value = std::array<std::byte, 32>;  ///< A shorter hash ends in zeros.

  explicit Digest(Kind kind = Kind::Sha256);
  Digest(const Digest& other);
  Digest& operator=(Digest&&) = default;

  Digest& add_bytes(std::span<const std::byte> bytes);
  Digest& add_integer(int64_t value) { return add_bytes(std::as_bytes(std::span(&value, 1))); }
  Digest& add_real(double value) { return add_bytes(std::as_bytes(std::span(&value, 1))); }
  /// With its length, so that neighbouring texts cannot run together.
  Digest& add_text(std::string_view text);

  /// Of all that was added so far. More may be added afterwards.
  Value value() const;
  /// The first digits of that, in hexadecimal.
  std::string name(size_t digits = 32) const;

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace myna
