// Places the buffers of a step, so that those that are never live together share memory. A step is
// lowered twice: first to learn the buffers' lives, and then, after `place`, with their addresses.
#pragma once

#include <cstddef>
#include <vector>

namespace myna::cuda {

class Workspace {
 public:
  /// The next buffer, which lives from the launch numbered `launch`.
  int add(size_t bytes, int launch);
  void keep_until(int buffer, int launch);
  /// Before `rewind`, some address that is not null and that nothing may read.
  std::byte* address(int buffer) const;

  /// Gives the bytes that the step needs.
  size_t place();
  /// Starts the second pass, in which `add` gives the same buffers again.
  void rewind(std::byte* memory);

 private:
  struct Buffer {
    size_t bytes;
    int first, last;
    size_t offset = 0;
  };

  std::vector<Buffer> buffers_;
  int next_ = 0;
  std::byte* memory_ = nullptr;
};

}  // namespace myna::cuda
