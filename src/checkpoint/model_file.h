// What the readers of all weight files share: mapping, errors, and tensors that stay in place.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "base/error.h"
#include "base/file.h"
#include "formats/tensor.h"

namespace myna {

using TensorMap = std::map<std::string, Tensor, std::less<>>;
using SharedFile = std::shared_ptr<const MappedFile>;

/// Refuses, by name, what failed downloads leave behind: empty files, Git LFS pointers, web pages.
SharedFile map_model_file(const std::filesystem::path& path);

/// Runs `action`, and puts `context` before the message of an error in it.
template <class Action>
auto with_context(std::string_view context, Action action) {
  try {
    return action();
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", context, error.what());
  }
}

/// Refuses rows that are not whole blocks, and sizes past 2^63.
uint64_t checked_tensor_bytes(TensorType type, const Shape& shape);

/// Rows that lie back to back from `start`, inside the file.
std::shared_ptr<const TensorData> mapped_rows(SharedFile file, const std::byte* start,
                                              size_t row_bytes);

}  // namespace myna
