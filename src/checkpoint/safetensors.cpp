#include "checkpoint/safetensors.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

#include "base/json.h"
#include "checkpoint/byte_reader.h"
#include "checkpoint/element_type.h"

namespace myna {
namespace {

constexpr uint64_t max_safetensors_header_bytes = 100'000'000;

struct DataRange {
  uint64_t begin, end;
  std::string_view name;
};

std::vector<int64_t> size_list(const Json& entry, const char* key) {
  const auto list = entry.find(key);
  require(list != entry.end() && list->is_array(), "it has no {}", key);
  std::vector<int64_t> sizes;
  for (const Json& size : *list) {
    require(size.is_number_integer() && size.get<int64_t>() >= 0, "its {} is not a list of sizes",
            key);
    sizes.push_back(size);
  }
  return sizes;
}

Tensor read_entry(const Json& entry, const SharedFile& file, std::span<const std::byte> data,
                  DataRange& range) {
  const auto dtype = entry.find("dtype");
  require(dtype != entry.end() && dtype->is_string(), "it has no dtype");
  const ElementType& element =
      element_type_named(&ElementType::safetensors_name, dtype->get<std::string>());
  Shape shape = size_list(entry, "shape");
  checked_tensor_bytes(element.type, shape);
  const std::vector<int64_t> offsets = size_list(entry, "data_offsets");
  require(offsets.size() == 2, "its data_offsets must be two numbers");
  const int64_t size = element_count(shape) * element.bytes;
  require(offsets[1] - offsets[0] == size, "{} {} takes {} bytes, but its data has {}",
          element.safetensors_name, shape_text(shape), size, offsets[1] - offsets[0]);
  range.begin = offsets[0];
  range.end = offsets[1];
  require(range.end <= data.size(), "the file is truncated: the data ends at {}, before {}",
          data.size(), range.end);
  const size_t row_bytes = (shape.empty() ? 1 : shape.back()) * element.bytes;
  return tensor_of_elements(element, std::move(shape),
                            mapped_rows(file, data.data() + range.begin, row_bytes));
}

void check_coverage(std::vector<DataRange> ranges, uint64_t data_bytes) {
  std::sort(ranges.begin(), ranges.end(), [](const DataRange& a, const DataRange& b) {
    return a.begin != b.begin ? a.begin < b.begin : a.end < b.end;
  });
  uint64_t covered = 0;
  for (const DataRange& range : ranges) {
    require(range.begin == covered, "tensor {} {}", range.name,
            range.begin < covered ? "overlaps another" : "follows a gap in the data");
    covered = range.end;
  }
  require(covered == data_bytes, "the last {} bytes belong to no tensor", data_bytes - covered);
}

}  // namespace

TensorMap read_safetensors(const std::filesystem::path& path) {
  const SharedFile file = map_model_file(path);
  return with_context(path.string(), [&] {
    ByteReader reader(file->bytes());
    const auto header_bytes = reader.read<uint64_t>();
    require(header_bytes <= max_safetensors_header_bytes,
            "not a safetensors file: its header would take {} bytes, above the limit of {}",
            header_bytes, max_safetensors_header_bytes);
    const Json header = parse_json(reader.text(header_bytes), "the header");
    require(header.is_object(), "the header is not a JSON object");
    const auto data = reader.take(reader.remaining());
    TensorMap tensors;
    std::vector<DataRange> ranges;
    for (const auto& member : header.get_ref<const Json::object_t&>()) {
      if (member.first == "__metadata__") continue;
      DataRange& range = ranges.emplace_back(DataRange{0, 0, member.first});
      tensors[member.first] = with_context(
          "tensor " + member.first, [&] { return read_entry(member.second, file, data, range); });
    }
    check_coverage(std::move(ranges), data.size());
    return tensors;
  });
}

ShardIndex read_shard_index(const std::filesystem::path& path) {
  const Json index = parse_json(as_text(map_model_file(path)->bytes()), path.string());
  const auto weight_map = index.find("weight_map");
  require(weight_map != index.end() && weight_map->is_object(), "{} has no weight_map",
          path.string());
  ShardIndex files;
  for (const auto& [tensor, file] : weight_map->get_ref<const Json::object_t&>()) {
    require(file.is_string() && stays_inside_folder(file.get<std::string>()),
            "{} does not give a file inside its folder for {}", path.string(), tensor);
    files[tensor] = file.get<std::string>();
  }
  return files;
}

FileNames shard_files(const ShardIndex& index) {
  std::set<std::string> files;
  for (const auto& [tensor, file] : index) files.insert(file);
  return {files.begin(), files.end()};
}

}  // namespace myna
