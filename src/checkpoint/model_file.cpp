#include "checkpoint/model_file.h"

#include "base/drive_reader.h"
#include "checkpoint/byte_reader.h"

namespace myna {
namespace {

class MappedRows final : public TensorData {
 public:
  MappedRows(SharedFile file, const std::byte* start, size_t row_bytes)
      : file_(std::move(file)), start_(start), row_bytes_(row_bytes) {}

  const std::byte* rows(int64_t first, int64_t count,
                        std::vector<std::byte>& scratch) const override {
    const std::span range(start_ + first * row_bytes_, count * row_bytes_);
    DriveReader* reader = DriveReader::of_this_thread();
    return reader != nullptr ? reader->read(*file_, range, scratch) : range.data();
  }

  void release(int64_t first, int64_t count) const override {
    file_->release({start_ + first * row_bytes_, count * row_bytes_});
  }

 private:
  SharedFile file_;
  const std::byte* start_;
  size_t row_bytes_;
};

}  // namespace

SharedFile map_model_file(const std::filesystem::path& path) {
  auto file = std::make_shared<const MappedFile>(path);
  const std::string_view text = as_text(file->bytes());
  require(!text.empty(), "{} is empty", path.string());
  require(!text.starts_with("version https://git-lfs"),
          "{} is a Git LFS pointer, not the file itself: run `git lfs pull` in its repository",
          path.string());
  require(!text.starts_with("<!doctype") && !text.starts_with("<!DOCTYPE") &&
              !text.starts_with("<html"),
          "{} is a web page, not a model: it was saved from the wrong address", path.string());
  return file;
}

uint64_t checked_tensor_bytes(TensorType type, const Shape& shape) {
  const Format& format = format_of(type);
  const int64_t row_length = shape.empty() ? 1 : shape.back();
  require(row_length % format.block_values == 0, "rows of {} values are not whole {} blocks of {}",
          row_length, format.name, format.block_values);
  // Empty axes count as one here, so that no product of some of the axes can overflow later.
  int64_t bound = format.block_bytes;
  for (const int64_t length : shape) {
    if (length < 0 || __builtin_mul_overflow(bound, length ? length : 1, &bound)) {
      fail("the shape {} has no valid size", shape_text(shape));
    }
  }
  return format.bytes(element_count(shape));
}

std::shared_ptr<const TensorData> mapped_rows(SharedFile file, const std::byte* start,
                                              size_t row_bytes) {
  return std::make_shared<MappedRows>(std::move(file), start, row_bytes);
}

}  // namespace myna
