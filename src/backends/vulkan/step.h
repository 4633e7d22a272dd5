// One dispatch of a shader.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace myna::vulkan {

/// A number as a shader takes it: a float's bits, or else an integer of 32 bits.
struct Word {
  template <class Number>
  Word(Number
           number) {  // NOLINT(google-explicit-constructor): lists of these read as plain numbers.
    if constexpr (std::is_floating_point_v<Number>) {
      bits = std::bit_cast<uint32_t>(static_cast<float>(number));
    } else {
      bits = static_cast<uint32_t>(number);
    }
  }
  uint32_t bits;
};

/// A shader with its specialisation constants.
struct Kernel {
  /// `shapes` are the constants from number 1.
  Kernel(std::string_view name, const std::vector<Word>& shapes, Word threads = 256)
      : shader(name) {
    set(0, {threads}).set(1, shapes);
  }

  Kernel& set(uint32_t first_id, const std::vector<Word>& words) {
    for (const Word word : words) constants.emplace_back(first_id++, word.bits);
    return *this;
  }
  /// For a shader that defines WHOLE_SUBGROUPS.
  Kernel& fix_lanes(uint32_t count) {
    lanes = count;
    return set(31, {count});
  }
  uint32_t threads() const { return constants.front().second; }
  bool operator<(const Kernel& other) const {
    return shader != other.shader ? shader < other.shader : constants < other.constants;
  }

  std::string_view shader;
  std::vector<std::pair<uint32_t, uint32_t>> constants;
  uint32_t lanes = 0;
};

/// The push constants of shaders/common.glsl. Every device allows these 128 bytes.
struct Arguments {
  std::array<uint64_t, 13> buffers{};
  std::array<uint32_t, 5> counts{};
  uint32_t first_group = 0;
};
static_assert(sizeof(Arguments) == 128);

struct Step {
  Kernel kernel;
  Arguments arguments;
  size_t groups = 0;
  /// Steps of one wave are independent, and need no barrier between them.
  int wave = 0;
  /// Roughly how many multiplications it takes.
  double work = 0;
  /// Tells uses of one shader apart in a profile.
  std::string detail;
};

}  // namespace myna::vulkan
