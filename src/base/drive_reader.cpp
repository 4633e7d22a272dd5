#include "base/drive_reader.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/error.h"

namespace myna {
namespace {

thread_local DriveReader* thread_reader = nullptr;

/// Views that interleave rows ask for them one at a time, and a drive is slow at such reads.
constexpr size_t short_range_bytes = size_t{32} << 10;
constexpr size_t read_ahead_bytes = size_t{128} << 10;

size_t whole_units(size_t bytes) {
  return (bytes + MappedFile::direct_unit - 1) / MappedFile::direct_unit * MappedFile::direct_unit;
}

}  // namespace

DriveReader::DriveReader() : outer_(std::exchange(thread_reader, this)) {}

DriveReader::~DriveReader() { thread_reader = outer_; }

DriveReader* DriveReader::of_this_thread() { return thread_reader; }

const std::byte* DriveReader::read(const MappedFile& file, std::span<const std::byte> range,
                                   std::vector<std::byte>& scratch) {
  const auto begin = static_cast<size_t>(range.data() - file.bytes().data());
  const size_t end = begin + range.size();
  if (range.size() > short_range_bytes) return fetch(file, begin, end, scratch);
  const Window& window = window_for(file, begin, end);
  const std::byte* start = window.data + (begin - window.begin);
  scratch.assign(start, start + range.size());
  return scratch.data();
}

const DriveReader::Window& DriveReader::window_for(const MappedFile& file, size_t begin,
                                                   size_t end) {
  const auto followed = std::find_if(windows_.begin(), windows_.end(), [&](const Window& window) {
    return window.file == &file && begin >= window.begin && begin < window.end + short_range_bytes;
  });
  const bool follows = followed != windows_.end();
  if (follows && end <= followed->end) return *followed;
  Window& window = follows ? *followed : windows_[windows_opened_++ % windows_.size()];
  window.file = nullptr;
  window.begin = begin;
  window.end = follows ? std::min(begin + read_ahead_bytes, file.bytes().size()) : end;
  window.data = fetch(file, window.begin, window.end, window.memory);
  window.file = &file;
  return window;
}

const std::byte* DriveReader::fetch(const MappedFile& file, size_t begin, size_t end,
                                    std::vector<std::byte>& memory) {
  const size_t lead = begin % MappedFile::direct_unit, size = whole_units(lead + end - begin);
  // The spare unit after them lets vector loads run past the last row.
  if (const size_t needed = size + 2 * MappedFile::direct_unit; memory.size() < needed) {
    memory = std::vector<std::byte>(needed);
  }
  const auto address = reinterpret_cast<uintptr_t>(memory.data());
  std::byte* aligned = memory.data() + (whole_units(address) - address);
  const size_t count = file.read_directly(begin - lead, {aligned, size});
  bytes_read_ += count;
  if (count < lead + end - begin) {
    fail(ErrorKind::System, "cannot read {}: it has become shorter than {} bytes",
         file.path().string(), end);
  }
  return aligned + lead;
}

}  // namespace myna
