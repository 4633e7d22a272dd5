// The header of one GGUF file, parsed but not yet compared with the data after it.
#pragma once

#include <span>

#include "checkpoint/metadata.h"
#include "formats/shape.h"

namespace myna::gguf {

inline constexpr std::string_view magic = "GGUF";
inline constexpr uint64_t default_alignment = 32;
inline constexpr size_t max_rank = 4;

constexpr uint64_t pad(uint64_t size, uint64_t alignment) {
  return (size + alignment - 1) / alignment * alignment;
}

struct TensorInfo {
  std::string name;
  Shape shape;  ///< In PyTorch's order, the reverse of the file's.
  uint32_t type_id = 0;
  uint64_t offset = 0;
};

struct Header {
  Metadata metadata;
  std::vector<TensorInfo> tensors;
  uint64_t alignment = default_alignment;
  uint64_t data_start = 0;
};

Header parse_header(std::span<const std::byte> file);

/// Calls `action` with a zero of the C++ type that stores a number of this type.
template <class Action>
auto with_stored_number(MetadataType type, Action action) {
  switch (type) {
    case MetadataType::I8: return action(int8_t{});
    case MetadataType::U16: return action(uint16_t{});
    case MetadataType::I16: return action(int16_t{});
    case MetadataType::U32: return action(uint32_t{});
    case MetadataType::I32: return action(int32_t{});
    case MetadataType::U64:
    case MetadataType::I64: return action(int64_t{});
    case MetadataType::F32: return action(float{});
    case MetadataType::F64: return action(double{});
    default: return action(uint8_t{});
  }
}

}  // namespace myna::gguf
