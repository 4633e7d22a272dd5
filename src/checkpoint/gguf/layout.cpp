// Type id 43 means F8_E4M3, but older files use it for MXFP8, which takes 33 bytes for every 32.
// The room that a tensor has tells them apart, unless wide padding hides the difference.
#include "checkpoint/gguf/layout.h"

#include <algorithm>

#include "base/log.h"
#include "checkpoint/model_file.h"

namespace myna::gguf {
namespace {

constexpr uint32_t ambiguous_id = 43;
/// Forks of llama.cpp give the ids from here upward layouts of their own.
constexpr uint32_t first_contested_id = 41;
constexpr int64_t f8_file_type = 42;

class DataLayout {
 public:
  DataLayout(const Header& header, uint64_t data_bytes)
      : alignment_(header.alignment), data_bytes_(data_bytes) {
    for (const TensorInfo& tensor : header.tensors) offsets_.push_back(tensor.offset);
    std::sort(offsets_.begin(), offsets_.end());
  }

  /// The bytes from a tensor's start to the next one's, or to the end.
  uint64_t room(const TensorInfo& tensor) const {
    const auto next = std::upper_bound(offsets_.begin(), offsets_.end(), tensor.offset);
    const uint64_t end = next == offsets_.end() ? data_bytes_ : *next;
    return end - std::min(end, tensor.offset);
  }

  /// Whether the tensor, as this type, would fill its room up to padding.
  bool fills_room(const TensorInfo& tensor, TensorType type) const {
    if ((tensor.shape.empty() ? 1 : tensor.shape.back()) % format_of(type).block_values)
      return false;
    const uint64_t size = checked_tensor_bytes(type, tensor.shape);
    return size <= room(tensor) && room(tensor) <= pad(size, alignment_);
  }

 private:
  uint64_t alignment_;
  uint64_t data_bytes_;
  std::vector<uint64_t> offsets_;
};

struct Readings {
  bool f8 = false;
  bool mx = false;
};

Readings readings_of(const TensorInfo& tensor, const DataLayout& layout) {
  return {layout.fills_room(tensor, TensorType::F8_E4M3),
          layout.fills_room(tensor, TensorType::MXFP8)};
}

bool declares_f8(const Header& header) {
  return header.metadata.integer("general.file_type") == f8_file_type;
}

/// What the rest of the file says about id 43.
Readings gather_evidence(const Header& header, const DataLayout& layout) {
  Readings evidence;
  for (const TensorInfo& tensor : header.tensors) {
    evidence.f8 |= tensor.type_id == static_cast<uint32_t>(TensorType::MXFP8);
    if (tensor.type_id != ambiguous_id || element_count(tensor.shape) == 0) continue;
    const Readings fits = readings_of(tensor, layout);
    evidence.f8 |= (fits.f8 && !fits.mx) || declares_f8(header);
    evidence.mx |= fits.mx && !fits.f8;
  }
  return evidence;
}

TensorType settle_id_43(Readings fits, Readings evidence, const CheckpointOptions& options) {
  require(fits.f8 || fits.mx,
          "its size fits neither meaning of type id 43 (F8_E4M3, MXFP8): the file is truncated, "
          "damaged, or from a fork with another type of that id");
  if (fits.f8 != fits.mx) return fits.f8 ? TensorType::F8_E4M3 : TensorType::MXFP8;
  if (evidence.f8 != evidence.mx) return evidence.f8 ? TensorType::F8_E4M3 : TensorType::MXFP8;
  require(options.type_43.has_value(),
          "type id 43 may mean F8_E4M3 or MXFP8, and the rest of the file {}: choose with "
          "--type-43 f8_e4m3 or --type-43 mxfp8",
          evidence.f8 ? "points both ways" : "does not tell");
  return *options.type_43;
}

void report_older_id(const TensorInfo& tensor, const Header& header) {
  const bool doubtful = declares_f8(header);
  log(doubtful ? LogLevel::Warning : LogLevel::Info, "reading {} (type id 43) as MXFP8{}",
      tensor.name, doubtful ? ", by its size, although the file type says F8_E4M3" : "");
}

void check_place(const TensorInfo& tensor, TensorType type, uint64_t data_bytes,
                 const DataLayout& layout) {
  const uint64_t size = checked_tensor_bytes(type, tensor.shape);
  require(tensor.offset <= data_bytes && size <= data_bytes - tensor.offset,
          "the file is truncated: {} bytes of {} (type id {}) at offset {} pass the end of the "
          "data, at {}",
          size, format_of(type).name, tensor.type_id, tensor.offset, data_bytes);
  if (size == 0) return;
  require(size <= layout.room(tensor), "its {} bytes of {} (type id {}) overlap the next tensor",
          size, format_of(type).name, tensor.type_id);
  require(tensor.type_id < first_contested_id || layout.fills_room(tensor, type),
          "it has {} bytes where {} takes {}: the file's writer may mean another type by id {}",
          layout.room(tensor), format_of(type).name, size, tensor.type_id);
}

}  // namespace

std::vector<TensorType> check_layout(const Header& header, uint64_t data_bytes,
                                     const CheckpointOptions& options) {
  const DataLayout layout(header, data_bytes);
  const Readings evidence = gather_evidence(header, layout);
  std::vector<TensorType> types;
  std::map<uint64_t, std::string_view> owners;
  for (const TensorInfo& tensor : header.tensors) {
    with_context("tensor " + tensor.name, [&] {
      require(tensor.offset % header.alignment == 0, "its offset {} is not aligned to {}",
              tensor.offset, header.alignment);
      auto type = tensor_type_with_id(tensor.type_id);
      if (!type) fail(ErrorKind::Unsupported, "type id {} is unknown or retired", tensor.type_id);
      const bool has_data = element_count(tensor.shape) != 0;
      if (tensor.type_id == ambiguous_id && has_data) {
        type = settle_id_43(readings_of(tensor, layout), evidence, options);
        if (type == TensorType::MXFP8) report_older_id(tensor, header);
      }
      check_place(tensor, *type, data_bytes, layout);
      if (has_data) {
        const auto [owner, is_first] = owners.emplace(tensor.offset, tensor.name);
        require(is_first, "it overlaps {}", owner->second);
      }
      types.push_back(*type);
    });
  }
  return types;
}

}  // namespace myna::gguf
