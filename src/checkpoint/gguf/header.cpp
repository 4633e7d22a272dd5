#include "checkpoint/gguf/header.h"

#include <bit>

#include "base/log.h"
#include "checkpoint/byte_reader.h"
#include "checkpoint/model_file.h"

namespace myna::gguf {
namespace {

constexpr uint64_t max_keys = 1 << 16;
constexpr uint64_t max_tensors = 1 << 20;
constexpr uint64_t max_key_bytes = 65535;
constexpr uint64_t max_name_bytes = 1024;
constexpr uint64_t max_string_bytes = 256 << 20;
constexpr uint64_t max_metadata_bytes = 1 << 30;
constexpr uint64_t max_array_length = 1 << 24;
constexpr int max_array_depth = 8;

uint64_t read_count(ByteReader& reader, uint64_t limit, std::string_view what) {
  const auto count = reader.read<uint64_t>();
  reader.expect(count, 1);
  require(count <= limit, "{} is {}, above the limit of {}", what, count, limit);
  return count;
}

std::string_view read_string(ByteReader& reader, uint64_t limit = max_string_bytes) {
  return reader.text(read_count(reader, limit, "the length of a string"));
}

MetadataType read_value_type(ByteReader& reader) {
  const auto id = reader.read<uint32_t>();
  require(id <= static_cast<uint32_t>(MetadataType::F64), "unknown value type {}", id);
  return static_cast<MetadataType>(id);
}

template <class Stored>
auto read_number(ByteReader& reader, MetadataType type) {
  using Wide = std::conditional_t<std::is_integral_v<Stored>, int64_t, double>;
  const auto stored = reader.read<Stored>();
  return type == MetadataType::Bool ? Wide(stored != 0) : Wide(stored);
}

/// Gives nothing for an array of arrays, which no model uses and Metadata cannot hold.
std::optional<MetadataValue> read_array(ByteReader& reader, int depth) {
  require(depth <= max_array_depth, "arrays nest deeper than the limit of {}", max_array_depth);
  const MetadataType type = read_value_type(reader);
  const uint64_t count = read_count(reader, max_array_length, "the length of an array");
  if (type == MetadataType::Array) {
    for (uint64_t i = 0; i < count; ++i) read_array(reader, depth + 1);
    return std::nullopt;
  }
  if (type == MetadataType::String) {
    reader.expect(count, sizeof(uint64_t));
    std::vector<std::string> texts;
    texts.reserve(count);
    for (uint64_t i = 0; i < count; ++i) texts.emplace_back(read_string(reader));
    return MetadataValue{type, std::move(texts)};
  }
  return with_stored_number(type, [&]<class Stored>(Stored) {
    reader.expect(count, sizeof(Stored));
    std::vector<decltype(read_number<Stored>(reader, type))> numbers(count);
    for (auto& number : numbers) number = read_number<Stored>(reader, type);
    return MetadataValue{type, std::move(numbers)};
  });
}

std::optional<MetadataValue> read_value(ByteReader& reader) {
  const MetadataType type = read_value_type(reader);
  if (type == MetadataType::Array) return read_array(reader, 1);
  if (type == MetadataType::String) return MetadataValue{type, std::string(read_string(reader))};
  return with_stored_number(type, [&]<class Stored>(Stored) {
    return MetadataValue{type, read_number<Stored>(reader, type)};
  });
}

Metadata read_metadata(ByteReader& reader, uint64_t count) {
  Metadata metadata;
  for (uint64_t i = 0; i < count; ++i) {
    const std::string key(read_string(reader, max_key_bytes));
    require(!key.empty(), "metadata key number {} is empty", i + 1);
    require(!metadata.entries.contains(key), "the metadata key {} is repeated", key);
    if (auto value = with_context(key, [&] { return read_value(reader); })) {
      metadata.entries.emplace(key, std::move(*value));
    } else {
      log(LogLevel::Warning, "ignoring the metadata key {}, an array of arrays", key);
    }
    require(reader.position() <= max_metadata_bytes, "the metadata passes the limit of {} bytes",
            max_metadata_bytes);
  }
  return metadata;
}

TensorInfo read_tensor_info(ByteReader& reader) {
  TensorInfo info{.name = std::string(read_string(reader, max_name_bytes))};
  const auto rank = reader.read<uint32_t>();
  require(rank <= max_rank, "tensor {} has {} dimensions; GGUF allows {}", info.name, rank,
          max_rank);
  info.shape.resize(rank);
  for (size_t axis = rank; axis-- > 0;) info.shape[axis] = reader.read<int64_t>();
  info.type_id = reader.read<uint32_t>();
  info.offset = reader.read<uint64_t>();
  return info;
}

void check_signature(ByteReader& reader) {
  require(reader.text(magic.size()) == magic, "not a GGUF file: it does not begin with \"GGUF\"");
  const auto version = reader.read<uint32_t>();
  if (version != 0 && (version & 0xffff) == 0) {
    fail(ErrorKind::Unsupported, "this is a big-endian GGUF file; myna reads little-endian ones");
  }
  if (version != 2 && version != 3) {
    fail(ErrorKind::Unsupported, "GGUF version {} is not supported; myna reads 2 and 3", version);
  }
}

uint64_t declared_alignment(const Metadata& metadata) {
  const auto entry = metadata.entries.find("general.alignment");
  if (entry == metadata.entries.end()) return default_alignment;
  const auto* value = std::get_if<int64_t>(&entry->second.value);
  require(entry->second.type == MetadataType::U32 && value && std::has_single_bit<uint64_t>(*value),
          "general.alignment must be a power of two, of type u32");
  return *value;
}

}  // namespace

Header parse_header(std::span<const std::byte> file) {
  ByteReader reader(file);
  check_signature(reader);
  const uint64_t tensor_count = read_count(reader, max_tensors, "the number of tensors");
  const uint64_t key_count = read_count(reader, max_keys, "the number of metadata keys");
  Header header{.metadata = read_metadata(reader, key_count)};
  for (uint64_t i = 0; i < tensor_count; ++i) header.tensors.push_back(read_tensor_info(reader));
  header.alignment = declared_alignment(header.metadata);
  header.data_start = pad(reader.position(), header.alignment);
  return header;
}

}  // namespace myna::gguf
