// Replaces members of a plan's weights between its steps, which lets a stack serve as a cache.
#pragma once

#include <cstddef>
#include <span>

namespace myna {

/// A member is one index of a weight's first axis: an expert's matrix, or its bias. A weight is
/// named by its index in the program that was compiled, and must be an input of Experts nodes only.
class StackWriter {
 public:
  struct Copy {
    const std::byte* packed;  ///< Within what `allocate` gave.
    int weight;
    int member;
  };

  virtual ~StackWriter() = default;

  /// A multiple of 256.
  virtual size_t packed_bytes(int weight) = 0;
  /// Host memory from which the device copies at full speed. It lasts as long as the plan. This and
  /// `pack` may be called from several threads.
  virtual std::byte* allocate(size_t bytes) = 0;
  /// Converts the encoded rows of one member. The result suits any weight of that type and shape.
  virtual void pack(int weight, const std::byte* rows, std::byte* packed) = 0;

  /// Returns at once. The plan's next step sees the new members.
  virtual void start(std::span<const Copy> copies) = 0;
  /// Returns when the memory that the copies read may be changed.
  virtual void wait() = 0;
};

}  // namespace myna
