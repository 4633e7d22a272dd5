// Importance matrices, in llama.cpp's two file forms: for each matrix of a model, how large the
// values were that each of its columns met in some text.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace myna {

struct ColumnSums {
  std::vector<float> squares;  ///< [matrices][columns]: the sum of the squares of the inputs.
  std::vector<float> counts;   ///< [matrices]: how many inputs there were.

  /// The mean of the squares, or 1 where there was no input.
  std::vector<float> importance() const;
};

struct ImportanceMatrix {
  std::map<std::string, ColumnSums, std::less<>> entries;  ///< By the weight's GGUF name.
  std::vector<std::string> datasets;
  int64_t chunk_count = 0;
  int64_t chunk_size = 512;

  void add(const ImportanceMatrix& other);
};

enum class ImportanceForm { Gguf, Legacy };

ImportanceMatrix read_importance(const std::filesystem::path& path);
void write_importance(const std::filesystem::path& path, const ImportanceMatrix& matrix,
                      ImportanceForm form);

}  // namespace myna
