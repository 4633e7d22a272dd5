#include "formats/shape.h"

#include "base/error.h"

namespace myna {

int64_t element_count(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t length : shape) {
    if (length < 0 || __builtin_mul_overflow(count, length, &count)) {
      fail("the shape {} has no valid size", shape_text(shape));
    }
  }
  return count;
}

std::string shape_text(const Shape& shape) {
  std::string text;
  for (const int64_t length : shape) text += (text.empty() ? "" : ", ") + std::to_string(length);
  return "[" + text + "]";
}

}  // namespace myna
