// Holds a device to the reference back end: small programs with random weights, run over ragged
// batches with scattered pages.
#pragma once

#include <functional>
#include <random>

#include "backends/device.h"
#include "graph/builder.h"

namespace myna::selftest {

/// The rounding that a fast device may use for a case, which sets the error that it may show.
enum class Precision { Single, Half, Quantized };

/// Makes a case's graph from seeded random data.
class CaseBuilder : public GraphBuilder {
 public:
  static constexpr int vocabulary = 97;

  explicit CaseBuilder(Program& program) : GraphBuilder(program, "generate"), owner_(program) {}

  /// Normal values around `mean`.
  ValueId random(const Shape& shape, float deviation = 1, float mean = 0,
                 TensorType type = TensorType::F32);
  /// Of any type. If myna can encode it, its products are of the size of its inputs.
  ValueId matrix(const Shape& shape, TensorType type);
  /// Values that differ from token to token.
  ValueId rows(const Shape& shape, float deviation = 1, float mean = 0);
  ValueId integer_rows(const Shape& shape, int64_t lowest, int64_t highest);
  /// A cache, with `x` written to it.
  int cached(ValueId x, Cache::Role role, const PagePool& pool = {}, int stride = 1);

 private:
  ValueId row_of_table(ValueId table, const Shape& shape);

  Program& owner_;
  std::mt19937_64 generator_;
};

struct Case {
  std::string name;
  Precision precision;
  /// Gives the results.
  std::function<std::vector<ValueId>(CaseBuilder&)> build;
  /// The tokens of each sequence.
  std::vector<int> lengths = {23, 5, 70};
  TensorType cache_type = TensorType::F32;
  /// Drafted tokens in each step after the prompts. Every other sequence has one fewer.
  int drafted = 0;
};

std::vector<Case> all_cases();

/// A case with its weights made, which takes longer than most runs of it.
struct BuiltCase : Case {
  BuiltCase(const Case& test);

  Program program;
};

/// How the sequences are cut into batches. Results must not depend on it.
enum class Batching {
  Mixed,     ///< Prompts in uneven chunks beside one another, then some steps of one token each.
  Alone,     ///< One whole sequence at a time.
  Stepwise,  ///< One token at a time.
};

/// For each result, its rows in the order of the sequences and their positions.
using CaseResults = std::vector<std::vector<std::vector<float>>>;

CaseResults run_case(Device& device, const BuiltCase& test, Batching batching = Batching::Mixed);

/// The largest error of any row, relative to the size of that row and of its result's typical row.
double worst_error(const CaseResults& actual, const CaseResults& expected);
double allowed_error(Precision precision);

}  // namespace myna::selftest
