// A cursor over untrusted little-endian bytes, which never leaves them.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "base/error.h"

namespace myna {

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

class ByteReader {
 public:
  explicit ByteReader(std::span<const std::byte> bytes, uint64_t position = 0) : bytes_(bytes) {
    take(position);
  }

  size_t position() const { return position_; }
  size_t remaining() const { return bytes_.size() - position_; }

  /// To be called before making room for `count` items of at least `item_bytes` each.
  void expect(uint64_t count, size_t item_bytes) const {
    if (count > remaining() / item_bytes) [[unlikely]] {
      fail("truncated or damaged: the data at byte {} runs past the end, at byte {}", position_,
           bytes_.size());
    }
  }

  std::span<const std::byte> take(uint64_t count, size_t item_bytes = 1) {
    expect(count, item_bytes);
    const auto taken = bytes_.subspan(position_, count * item_bytes);
    position_ += taken.size();
    return taken;
  }

  std::string_view text(uint64_t length) { return as_text(take(length)); }

  /// Up to a newline, which is passed over.
  std::string_view line() {
    const std::string_view found = text(as_text(bytes_.subspan(position_)).find('\n'));
    take(1);
    return found;
  }

  template <class Number>
  Number read() {
    Number number;
    std::memcpy(&number, take(sizeof number).data(), sizeof number);
    return number;
  }

 private:
  std::span<const std::byte> bytes_;
  size_t position_ = 0;
};

}  // namespace myna
