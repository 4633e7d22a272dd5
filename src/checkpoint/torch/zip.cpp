#include "checkpoint/torch/zip.h"

#include "checkpoint/byte_reader.h"

namespace myna::torch {
namespace {

constexpr std::string_view directory_entry_signature = "PK\1\2";
constexpr std::string_view local_header_signature = "PK\3\4";
constexpr std::string_view end_signature = "PK\5\6";
constexpr std::string_view zip64_end_signature = "PK\6\6";
constexpr std::string_view zip64_locator_signature = "PK\6\7";
constexpr size_t zip64_locator_bytes = 20;
constexpr size_t max_end_record_bytes = 22 + 65535;

struct Directory {
  uint64_t entries, offset;
};

/// A reader `skip` bytes after the signature of the record at `offset`.
ByteReader open_record(std::span<const std::byte> archive, uint64_t offset,
                       std::string_view signature, size_t skip) {
  ByteReader reader(archive, offset);
  require(reader.text(signature.size()) == signature, "the zip archive is damaged at byte {}",
          offset);
  reader.take(skip);
  return reader;
}

Directory find_directory(std::span<const std::byte> archive) {
  const std::string_view text = as_text(archive);
  const size_t tail = text.size() - std::min(text.size(), max_end_record_bytes);
  const size_t found = text.substr(tail).rfind(end_signature);
  require(found != text.npos, "truncated or damaged: the zip archive has no directory");
  const size_t end = tail + found;
  if (end >= zip64_locator_bytes &&
      text.substr(end - zip64_locator_bytes).starts_with(zip64_locator_signature)) {
    ByteReader locator =
        open_record(archive, end - zip64_locator_bytes, zip64_locator_signature, 4);
    ByteReader record = open_record(archive, locator.read<uint64_t>(), zip64_end_signature, 28);
    const auto entries = record.read<uint64_t>();
    record.take(8);
    return {entries, record.read<uint64_t>()};
  }
  ByteReader record = open_record(archive, end, end_signature, 6);
  const auto entries = record.read<uint16_t>();
  record.take(4);
  return {entries, record.read<uint32_t>()};
}

/// A 32-bit field that is all ones has its true value in the zip64 extension, in this order.
void widen_fields(ByteReader extensions, std::initializer_list<uint64_t*> fields) {
  while (extensions.remaining() >= 4) {
    const auto id = extensions.read<uint16_t>();
    ByteReader extension(extensions.take(extensions.read<uint16_t>()));
    for (uint64_t* field : fields) {
      if (id == 1 && *field == UINT32_MAX) *field = extension.read<uint64_t>();
    }
  }
}

std::span<const std::byte> entry_data(std::span<const std::byte> archive, uint64_t offset,
                                      uint64_t size) {
  ByteReader local = open_record(archive, offset, local_header_signature, 22);
  const size_t name_bytes = local.read<uint16_t>();
  local.take(name_bytes + local.read<uint16_t>());
  return local.take(size);
}

}  // namespace

NamedBytes zip_entries(std::span<const std::byte> archive) {
  const Directory directory = find_directory(archive);
  NamedBytes entries;
  for (uint64_t i = 0, position = directory.offset; i < directory.entries; ++i) {
    ByteReader entry = open_record(archive, position, directory_entry_signature, 6);
    const auto method = entry.read<uint16_t>();
    entry.take(8);
    uint64_t stored_size = entry.read<uint32_t>();
    uint64_t size = entry.read<uint32_t>();
    const auto name_bytes = entry.read<uint16_t>();
    const auto extension_bytes = entry.read<uint16_t>();
    const auto comment_bytes = entry.read<uint16_t>();
    entry.take(8);
    uint64_t offset = entry.read<uint32_t>();
    const std::string_view name = entry.text(name_bytes);
    widen_fields(ByteReader(entry.take(extension_bytes)), {&size, &stored_size, &offset});
    position = entry.position() + comment_bytes;
    if (method != 0) {
      fail(ErrorKind::Unsupported,
           "{} is compressed, which torch.save never does: save the file again", name);
    }
    entries[name] = entry_data(archive, offset, size);
  }
  return entries;
}

}  // namespace myna::torch
