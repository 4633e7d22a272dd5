#include "checkpoint/importance.h"

#include <algorithm>
#include <cmath>

#include "base/pending_file.h"
#include "checkpoint/byte_reader.h"
#include "checkpoint/gguf/header.h"
#include "checkpoint/gguf/reader.h"
#include "checkpoint/gguf/writer.h"

namespace myna {
namespace {

constexpr std::string_view squares_suffix = ".in_sum2";
constexpr std::string_view counts_suffix = ".counts";

ImportanceMatrix importance_from_gguf(const Checkpoint& file) {
  ImportanceMatrix matrix;
  if (const auto* datasets = file.metadata.texts("imatrix.datasets")) matrix.datasets = *datasets;
  matrix.chunk_count = file.metadata.integer("imatrix.chunk_count").value_or(0);
  matrix.chunk_size =
      std::max<int64_t>(file.metadata.integer("imatrix.chunk_size").value_or(matrix.chunk_size), 1);
  for (const auto& [name, squares] : file.tensors) {
    if (!name.ends_with(squares_suffix)) continue;
    const std::string weight = name.substr(0, name.size() - squares_suffix.size());
    const auto counts = file.tensors.find(weight + std::string(counts_suffix));
    require(counts != file.tensors.end(), "{} has no counts", weight);
    matrix.entries[weight] = {tensor_floats(squares), tensor_floats(counts->second)};
  }
  return matrix;
}

/// It keeps a mean for each chunk, which is scaled here to a sum over tokens.
ImportanceMatrix importance_from_legacy(ByteReader reader) {
  ImportanceMatrix matrix;
  for (auto count = reader.read<uint32_t>(); count > 0; --count) {
    ColumnSums& sums = matrix.entries[std::string(reader.text(reader.read<uint32_t>()))];
    sums.counts = {static_cast<float>(std::max(reader.read<int32_t>(), 1) * matrix.chunk_size)};
    const auto values = reader.read<uint32_t>();
    reader.expect(values, sizeof(float));
    sums.squares.resize(values);
    for (float& square : sums.squares) square = reader.read<float>() * matrix.chunk_size;
  }
  if (reader.remaining() > 0) {
    matrix.chunk_count = reader.read<uint32_t>();
    matrix.datasets.emplace_back(reader.text(reader.read<uint32_t>()));
  }
  return matrix;
}

void check_importance(const ImportanceMatrix& matrix) {
  require(!matrix.entries.empty(), "it is not an importance matrix: it has no entries");
  const auto is_valid = [](float value) { return std::isfinite(value) && value >= 0; };
  for (const auto& [name, sums] : matrix.entries) {
    require(!sums.counts.empty() && !sums.squares.empty() &&
                sums.squares.size() % sums.counts.size() == 0,
            "the sums and the counts of {} do not match", name);
    require(std::all_of(sums.squares.begin(), sums.squares.end(), is_valid) &&
                std::all_of(sums.counts.begin(), sums.counts.end(), is_valid),
            "{} has a value that is negative or not finite", name);
  }
}

void write_gguf_importance(const std::filesystem::path& path, const ImportanceMatrix& matrix) {
  Metadata metadata;
  metadata.entries = {{"general.type", {MetadataType::String, std::string("imatrix")}},
                      {"imatrix.datasets", {MetadataType::String, matrix.datasets}},
                      {"imatrix.chunk_count", {MetadataType::U32, matrix.chunk_count}},
                      {"imatrix.chunk_size", {MetadataType::U32, matrix.chunk_size}}};
  TensorMap tensors;
  for (const auto& [name, sums] : matrix.entries) {
    const int64_t matrices = std::ssize(sums.counts);
    tensors[name + std::string(squares_suffix)] =
        tensor_from_floats({matrices, std::ssize(sums.squares) / matrices}, sums.squares);
    tensors[name + std::string(counts_suffix)] = tensor_from_floats({matrices, 1}, sums.counts);
  }
  gguf::write(path, metadata, tensors);
}

void write_legacy_importance(const std::filesystem::path& path, const ImportanceMatrix& matrix) {
  std::string bytes;
  const auto add = [&](auto number) {
    bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
  };
  const auto add_text = [&](const std::string& text) {
    add(static_cast<int32_t>(text.size()));
    bytes += text;
  };
  add(static_cast<int32_t>(matrix.entries.size()));
  for (const auto& [name, sums] : matrix.entries) {
    const float calls = std::max(
        std::ceil(*std::max_element(sums.counts.begin(), sums.counts.end()) / matrix.chunk_size),
        1.F);
    add_text(name);
    add(static_cast<int32_t>(calls));
    add(static_cast<int32_t>(sums.squares.size()));
    for (const float mean : sums.importance()) add(mean * calls);
  }
  add(static_cast<int32_t>(matrix.chunk_count));
  add_text(matrix.datasets.empty() ? "" : matrix.datasets.back());
  write_file_atomically(path, bytes);
}

}  // namespace

std::vector<float> ColumnSums::importance() const {
  std::vector<float> means(squares.size());
  for (size_t i = 0; i < means.size(); ++i) {
    const float count = counts[i / (squares.size() / counts.size())];
    means[i] = count > 0 ? squares[i] / count : 1;
  }
  return means;
}

void ImportanceMatrix::add(const ImportanceMatrix& other) {
  for (const auto& [name, added] : other.entries) {
    const auto [entry, is_new] = entries.emplace(name, added);
    if (is_new) continue;
    ColumnSums& sums = entry->second;
    // The legacy form has one count for a whole stack.
    if (sums.counts.size() == 1) sums.counts = std::vector(added.counts.size(), sums.counts[0]);
    require(sums.squares.size() == added.squares.size() &&
                (added.counts.size() == 1 || added.counts.size() == sums.counts.size()),
            "the importance matrices are of different models: {} has {} values in one and {} in "
            "another",
            name, sums.squares.size(), added.squares.size());
    for (size_t i = 0; i < sums.squares.size(); ++i) sums.squares[i] += added.squares[i];
    for (size_t i = 0; i < sums.counts.size(); ++i)
      sums.counts[i] += added.counts[i % added.counts.size()];
  }
  datasets.insert(datasets.end(), other.datasets.begin(), other.datasets.end());
  chunk_count += other.chunk_count;
  chunk_size = other.chunk_size;
}

ImportanceMatrix read_importance(const std::filesystem::path& path) {
  const SharedFile file = map_model_file(path);
  std::optional<Checkpoint> opened;
  if (as_text(file->bytes()).starts_with(gguf::magic)) opened = gguf::open(path, {});
  return with_context(path.string(), [&] {
    ImportanceMatrix matrix =
        opened ? importance_from_gguf(*opened) : importance_from_legacy(ByteReader(file->bytes()));
    check_importance(matrix);
    return matrix;
  });
}

void write_importance(const std::filesystem::path& path, const ImportanceMatrix& matrix,
                      ImportanceForm form) {
  with_context("cannot write " + path.string(), [&] { check_importance(matrix); });
  form == ImportanceForm::Gguf ? write_gguf_importance(path, matrix)
                               : write_legacy_importance(path, matrix);
}

}  // namespace myna
