// Numbers at any address.
#pragma once

#include <bit>
#include <cstring>

namespace myna::formats {

static_assert(std::endian::native == std::endian::little, "model files are little-endian");

template <class Number>
Number load(const void* bytes) {
  Number number;
  std::memcpy(&number, bytes, sizeof number);
  return number;
}

template <class Number>
void store(void* bytes, Number number) {
  std::memcpy(bytes, &number, sizeof number);
}

}  // namespace myna::formats
