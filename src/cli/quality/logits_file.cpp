#include "cli/quality/logits_file.h"

#include <algorithm>
#include <array>

#include "checkpoint/byte_reader.h"
#include "checkpoint/model_file.h"
#include "formats/unaligned.h"

namespace myna::quality {
namespace {

constexpr std::string_view logits_magic = "_logits_";
/// Log-probabilities further below the largest are all stored as the floor.
constexpr float stored_range = 16;

size_t record_bytes(size_t vocabulary_size) { return 8 + (vocabulary_size + 1) / 2 * 4; }

}  // namespace

LogitsWriter::LogitsWriter(const std::filesystem::path& path, const Chunks& chunks,
                           int vocabulary_size)
    : file_(path) {
  const std::array<int32_t, 3> sizes{chunks.length, vocabulary_size, chunks.count()};
  file_.append(std::as_bytes(std::span(logits_magic)));
  file_.append(std::as_bytes(std::span(sizes)));
  file_.append(std::as_bytes(std::span(chunks.tokens)));
}

void LogitsWriter::add(std::span<const float> log_probabilities) {
  const auto [lowest, highest] =
      std::minmax_element(log_probabilities.begin(), log_probabilities.end());
  const float floor = std::max(*lowest, *highest - stored_range), step = (*highest - floor) / 65535;
  std::vector<std::byte> record(record_bytes(log_probabilities.size()));
  formats::store(record.data(), step);
  formats::store(&record[4], floor);
  for (size_t i = 0; step > 0 && i < log_probabilities.size(); ++i) {
    const float code = std::clamp((log_probabilities[i] - floor) / step + 0.5F, 0.F, 65535.F);
    formats::store(&record[8 + 2 * i], static_cast<uint16_t>(code));
  }
  file_.append(record);
}

LogitsFile::LogitsFile(const std::filesystem::path& path) : file_(path) {
  with_context(path.string(), [&] {
    require(as_text(file_.bytes()).starts_with(logits_magic),
            "not a file of logits from --save-all-logits");
    ByteReader reader(file_.bytes(), logits_magic.size());
    chunks_.length = reader.read<int32_t>();
    vocabulary_size_ = reader.read<int32_t>();
    const int64_t count = reader.read<int32_t>();
    require(chunks_.length >= 4 && vocabulary_size_ > 0 && count > 0, "its header is damaged");
    reader.expect(count * chunks_.length, sizeof(Token));
    chunks_.tokens.resize(count * chunks_.length);
    for (Token& token : chunks_.tokens) token = reader.read<Token>();
    records_ = reader.take(count * scored_count(chunks_.length), record_bytes(vocabulary_size_));
  });
}

void LogitsFile::read(int64_t record, std::span<float> log_probabilities) const {
  const auto bytes =
      records_.subspan(record * record_bytes(vocabulary_size_), record_bytes(vocabulary_size_));
  const auto step = formats::load<float>(bytes.data()), floor = formats::load<float>(&bytes[4]);
  for (size_t i = 0; i < log_probabilities.size(); ++i)
    log_probabilities[i] = floor + step * formats::load<uint16_t>(&bytes[8 + 2 * i]);
  file_.release(bytes);
}

}  // namespace myna::quality
