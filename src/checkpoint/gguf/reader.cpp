#include "checkpoint/gguf/reader.h"

#include <algorithm>

#include "checkpoint/gguf/layout.h"
#include "checkpoint/gguf/parts.h"
#include "checkpoint/model_file.h"

namespace myna::gguf {
namespace {

Checkpoint open_one_file(const std::filesystem::path& path, const CheckpointOptions& options) {
  const SharedFile file = map_model_file(path);
  return with_context(path.string(), [&] {
    Header header = parse_header(file->bytes());
    // A file without tensors may end before the padding.
    const size_t data_start = std::min<uint64_t>(header.data_start, file->bytes().size());
    const auto data = file->bytes().subspan(data_start);
    const std::vector<TensorType> types = check_layout(header, data.size(), options);
    Checkpoint checkpoint{Checkpoint::Kind::Gguf, path, std::move(header.metadata)};
    for (size_t i = 0; i < types.size(); ++i) {
      const TensorInfo& info = header.tensors[i];
      Tensor tensor{types[i], info.shape};
      tensor.data = mapped_rows(file, data.data() + info.offset, tensor.row_bytes());
      require(checkpoint.tensors.emplace(info.name, std::move(tensor)).second,
              "the tensor name {} is repeated", info.name);
    }
    file->release(file->bytes().first(data_start));
    return checkpoint;
  });
}

Checkpoint open_part(const PartName& name, int number, const CheckpointOptions& options) {
  const std::string path = name.sibling(number);
  if (!std::filesystem::exists(path)) {
    fail(ErrorKind::NotFound, "part {} of {} is missing: {}", number, name.count, path);
  }
  Checkpoint part = open_one_file(path, options);
  const int64_t index = part.metadata.integer("split.no").value_or(0);
  const int64_t count = part.metadata.integer("split.count").value_or(1);
  require(index == number - 1 && count == name.count, "{} calls itself part {} of {}", path,
          static_cast<uint64_t>(index) + 1, count);
  return part;
}

Checkpoint open_all_parts(const PartName& name, const CheckpointOptions& options) {
  Checkpoint whole = open_part(name, 1, options);
  const auto total = whole.metadata.integer("split.tensors.count");
  for (int number = 2; number <= name.count; ++number) {
    Checkpoint part = open_part(name, number, options);
    const auto part_total = part.metadata.integer("split.tensors.count");
    require(!part_total || part_total == total, "{} is a part of another model than {}",
            part.path.string(), whole.path.string());
    whole.tensors.merge(part.tensors);
    if (!part.tensors.empty()) {
      fail("{} repeats the tensor {} of an earlier part", part.path.string(),
           part.tensors.begin()->first);
    }
  }
  require(!total || *total == std::ssize(whole.tensors),
          "{} and its other parts hold {} tensors, where it announces {}", whole.path.string(),
          whole.tensors.size(), total.value_or(0));
  return whole;
}

}  // namespace

Checkpoint open(const std::filesystem::path& path, const CheckpointOptions& options) {
  Checkpoint checkpoint = open_one_file(path, options);
  const int64_t count = checkpoint.metadata.integer("split.count").value_or(1);
  if (count <= 1) return checkpoint;
  const auto name = parse_part_name(path.string());
  require(name.has_value(),
          "{} is one of {} parts, so its name must end like -00001-of-{:05}.gguf for the others "
          "to be found",
          path.string(), count, count);
  return open_all_parts(*name, options);
}

}  // namespace myna::gguf
