#include "checkpoint/gguf/writer.h"

#include <algorithm>
#include <deque>
#include <future>

#include "base/pending_file.h"
#include "checkpoint/gguf/header.h"
#include "checkpoint/gguf/parts.h"

namespace myna::gguf {
namespace {

using TensorEntry = TensorMap::value_type;
using Entries = std::vector<const TensorEntry*>;

/// llama.cpp keeps a name in 64 bytes, with its terminator.
constexpr size_t longest_written_name = 63;
constexpr size_t most_parts = 65535;
constexpr int64_t piece_values = 1 << 18;

class HeaderText {
 public:
  HeaderText(const Metadata& metadata, const Entries& tensors) : text_(magic) {
    add(uint32_t{3});
    add(uint64_t{tensors.size()});
    add(uint64_t{metadata.entries.size()});
    for (const auto& entry : metadata.entries) {
      add_text(entry.first);
      std::visit([&](const auto& value) { add_value(entry.second.type, value); },
                 entry.second.value);
    }
    uint64_t offset = 0;
    for (const TensorEntry* entry : tensors) {
      add_tensor(entry->first, entry->second, offset);
      offset += pad(entry->second.bytes(), default_alignment);
    }
    text_.resize(pad(text_.size(), default_alignment));
  }

  std::span<const std::byte> bytes() const { return std::as_bytes(std::span(text_)); }

 private:
  template <class Number>
  void add(Number number) {
    text_.append(reinterpret_cast<const char*>(&number), sizeof number);
  }

  void add_text(std::string_view text) {
    add(uint64_t{text.size()});
    text_ += text;
  }

  template <class Item>
  void add_item(MetadataType type, const Item& item) {
    if constexpr (std::is_arithmetic_v<Item>) {
      with_stored_number(type, [&]<class Stored>(Stored) { add(static_cast<Stored>(item)); });
    } else {
      add_text(item);
    }
  }

  template <class Item>
  void add_value(MetadataType type, const Item& item) {
    add(type);
    add_item(type, item);
  }

  template <class Item>
  void add_value(MetadataType type, const std::vector<Item>& items) {
    add(MetadataType::Array);
    add(type);
    add(uint64_t{items.size()});
    for (const Item& item : items) add_item(type, item);
  }

  void add_tensor(const std::string& name, const Tensor& tensor, uint64_t offset) {
    require(name.size() <= longest_written_name && tensor.shape.size() <= max_rank &&
                tensor_type_with_id(static_cast<uint32_t>(tensor.type)),
            "GGUF cannot hold the tensor {}, of type {} and shape {}", name,
            format_of(tensor.type).name, shape_text(tensor.shape));
    add_text(name);
    add(static_cast<uint32_t>(tensor.shape.size()));
    for (size_t axis = tensor.shape.size(); axis-- > 0;) add(tensor.shape[axis]);
    add(tensor.type);
    add(offset);
  }

  std::string text_;
};

/// Appends tensors in order, while threads compute the pieces that come next.
class DataWriter {
 public:
  DataWriter(const WriteOptions& options, uint64_t total_bytes)
      : options_(options), total_bytes_(total_bytes) {}

  void write(const Entries& tensors, PendingFile& file) {
    for (const TensorEntry* entry : tensors) {
      const Tensor& tensor = entry->second;
      const int64_t step =
          std::max<int64_t>(16, piece_values / std::max<int64_t>(tensor.row_length(), 1));
      for (int64_t first = 0; first < tensor.row_count(); first += step) {
        if (std::ssize(pending_) >= std::max(options_.threads, 1)) append_next(file);
        pending_.push_back(std::async(std::launch::async, read_piece, entry, first,
                                      std::min(step, tensor.row_count() - first)));
      }
    }
    while (!pending_.empty()) append_next(file);
  }

 private:
  /// A tensor's last piece has its padding.
  static std::vector<std::byte> read_piece(const TensorEntry* entry, int64_t first, int64_t count) {
    const Tensor& tensor = entry->second;
    std::vector<std::byte> scratch;
    const std::byte* rows = with_context("tensor " + entry->first,
                                         [&] { return tensor.data->rows(first, count, scratch); });
    std::vector<std::byte> piece(rows, rows + count * tensor.row_bytes());
    tensor.data->release(first, count);
    if (first + count == tensor.row_count()) {
      piece.resize(piece.size() + pad(tensor.bytes(), default_alignment) - tensor.bytes());
    }
    return piece;
  }

  void append_next(PendingFile& file) {
    const std::vector<std::byte> piece = pending_.front().get();
    pending_.pop_front();
    file.append(piece);
    done_bytes_ += piece.size();
    if (options_.on_progress) options_.on_progress(done_bytes_, total_bytes_);
  }

  const WriteOptions& options_;
  uint64_t total_bytes_;
  uint64_t done_bytes_ = 0;
  std::deque<std::future<std::vector<std::byte>>> pending_;
};

/// By layer, so that a model is read from front to back.
Entries in_file_order(const TensorMap& tensors) {
  Entries entries;
  entries.reserve(tensors.size());
  for (const TensorEntry& entry : tensors) entries.push_back(&entry);
  const auto layer = [](const TensorEntry* entry) {
    const size_t digits = entry->first.find("blk.");
    return digits == std::string::npos ? -1 : std::strtol(&entry->first[digits + 4], nullptr, 10);
  };
  std::stable_sort(entries.begin(), entries.end(),
                   [&](const TensorEntry* a, const TensorEntry* b) { return layer(a) < layer(b); });
  return entries;
}

uint64_t padded_bytes(const TensorMap& tensors) {
  uint64_t bytes = 0;
  for (const TensorEntry& entry : tensors) bytes += pad(entry.second.bytes(), default_alignment);
  return bytes;
}

std::vector<Entries> divide_into_parts(const Entries& tensors, const WriteOptions& options) {
  std::vector<Entries> parts(std::max(options.parts, 1));
  uint64_t part_bytes = 0;
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (options.parts > 0) {
      parts[i * parts.size() / tensors.size()].push_back(tensors[i]);
      continue;
    }
    const uint64_t bytes = pad(tensors[i]->second.bytes(), default_alignment);
    const bool is_full =
        std::ssize(parts.back()) == options.max_part_tensors ||
        (options.max_part_bytes > 0 && part_bytes + bytes > options.max_part_bytes);
    if (is_full && !parts.back().empty()) {
      parts.emplace_back();
      part_bytes = 0;
    }
    parts.back().push_back(tensors[i]);
    part_bytes += bytes;
  }
  require(parts.size() <= most_parts, "a GGUF file cannot have {} parts", parts.size());
  return parts;
}

/// Without what describes the layout of the file that it came from.
Metadata without_layout_keys(Metadata metadata) {
  std::erase_if(metadata.entries, [](const auto& entry) {
    return entry.first == "general.alignment" || entry.first.starts_with("split.");
  });
  return metadata;
}

std::vector<std::filesystem::path> part_paths(const std::filesystem::path& path, int count,
                                              const WriteOptions& options) {
  std::vector<std::filesystem::path> paths{path};
  if (count > 1) {
    const std::string stem =
        path.extension() == ".gguf" ? std::filesystem::path(path).replace_extension() : path;
    const PartName name{stem, 1, count};
    paths.clear();
    for (int number = 1; number <= count; ++number) paths.emplace_back(name.sibling(number));
  }
  for (const auto& output : paths) {
    for (const auto& input : options.inputs) {
      std::error_code absent;
      require(!std::filesystem::equivalent(input, output, absent),
              "{} is an input: choose another name for the output", output.string());
    }
  }
  return paths;
}

}  // namespace

uint64_t file_bytes(const Metadata& metadata, const TensorMap& tensors) {
  return HeaderText(without_layout_keys(metadata), in_file_order(tensors)).bytes().size() +
         padded_bytes(tensors);
}

std::filesystem::path write(const std::filesystem::path& path, const Metadata& metadata,
                            const TensorMap& tensors, const WriteOptions& options) {
  const std::vector<Entries> parts = divide_into_parts(in_file_order(tensors), options);
  const auto paths = part_paths(path, static_cast<int>(parts.size()), options);
  std::deque<PendingFile> files;
  DataWriter data(options, padded_bytes(tensors));
  for (int64_t i = 0; i < std::ssize(parts); ++i) {
    Metadata keys = i == 0 ? without_layout_keys(metadata) : Metadata{};
    if (parts.size() > 1) {
      keys.entries["split.no"] = {MetadataType::U16, i};
      keys.entries["split.count"] = {MetadataType::U16, std::ssize(parts)};
      keys.entries["split.tensors.count"] = {MetadataType::I32, std::ssize(tensors)};
    }
    PendingFile& file = files.emplace_back(paths[i]);
    file.append(HeaderText(keys, parts[i]).bytes());
    data.write(parts[i], file);
    file.sync();
  }
  // The first part goes first and comes last, so that old and new parts never pass for one model.
  std::error_code ignored;
  if (parts.size() > 1) std::filesystem::remove(paths.front(), ignored);
  for (size_t i = files.size(); i-- > 0;) files[i].commit();
  return paths.front();
}

}  // namespace myna::gguf
