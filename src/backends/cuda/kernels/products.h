// Products of activations with weight matrices. There are four families:
//
//   streamed  one row at a time; bound by memory.
//   few rows  up to eight rows at once; also bound by memory.
//   tiled     several or many rows.
//   exact     F32 or F16 matrices, in F32 arithmetic.
#pragma once

#include <algorithm>

#include "backends/cuda/kernels/matrix.h"
#include "backends/cuda/kernels/operands.h"

namespace myna::cuda {

/// Matrices that take the same input.
struct Projections {
  static constexpr int most = 4;
  Projection items[most];
  Output outputs[most];
  int count = 0;
  /// If set, the one or two products are the arguments of `activation`, and there is one output.
  bool activated = false;
  Activation activation;
  Residual residual;  ///< Only with one output.

  MYNA_ANYWHERE int output_count() const { return activated ? 1 : count; }
  int largest_block() const {
    int bytes = 0;
    for (int i = 0; i < count; ++i) bytes = std::max(bytes, items[i].matrix.encoding.block_bytes);
    return bytes;
  }
  int64_t bytes() const {
    int64_t sum = 0;
    for (int i = 0; i < count; ++i) sum += items[i].matrix.bytes();
    return sum;
  }
};

/// Chooses the experts with the largest logits, and makes their shares by a softmax.
struct Router {
  static constexpr int most_experts = 512, most_used = 32;
  Floats logits;
  int experts = 0;
  bool shares_among_chosen = false;  ///< Otherwise the softmax is over all experts.
};

/// Either choices and shares, or a router that finds them.
struct Routing {
  int used = 0;
  Integers choices;
  Floats shares;
  Router router;
};

// ---- Streamed

struct StreamedProduct {
  Floats x;
  InputNorm norm;
  int rows = 0;
  Projections projections;  ///< With plain outputs.
};
Launch launch_of(const StreamedProduct& product, const Hardware& hardware);

/// The first half of each row's experts. A shared expert counts as one more choice.
struct StreamedHidden {
  Floats x;
  bool has_early_input = false;  ///< Whether x is older than the launch before this one.
  InputNorm norm;
  int rows = 0;
  Routing routing;
  int arguments = 0;  ///< Of the activation: gate and up, or up alone.
  Projection routed[2];
  Projection shared[2];  ///< Has no rows if there is no shared expert.
  Activation activation;
  Strided<float> hidden;  ///< That of each choice in turn.
};
Launch launch_of(const StreamedHidden& product, const Hardware& hardware);

/// The second half. It must directly follow the first, since it reads the routing before it waits.
struct StreamedMix {
  Floats hidden;
  int rows = 0;
  Routing routing;
  Projection routed;
  Projection shared;
  Floats shared_result;  ///< In place of `shared`, where that was computed apart.
  Floats shared_logit;   ///< If not null, its sigmoid is the shared expert's share.
  Residual residual;
  Strided<float> output;
};
Launch launch_of(const StreamedMix& product, const Hardware& hardware);

// ---- Few rows

struct FewRowsProduct {
  static constexpr int least_rows = 3, most_rows = 8;
  Staged x;
  int rows = 0;
  Projections projections;  ///< An output is staged only if it is of whole blocks.
};
bool suits_few_rows(const Projections& projections, int rows, const Hardware& hardware);
Launch launch_of(const FewRowsProduct& product, const Hardware& hardware);

// ---- Tiled

/// Consecutive staged rows that one expert takes.
struct RowGroup {
  int expert;
  int first;  ///< A multiple of 8.
  int count;  ///< 0 for groups past the last.
};

struct TiledProduct {
  Staged x;
  int rows = 0;
  Projections projections;
  // For experts, whose outputs have a row for each row of x.
  const RowGroup* groups = nullptr;
  int group_count = 0;
  int group_rows = 0;  ///< From `tile_height`.
};

/// Beside a product of experts may run that of the shared expert, as further groups of rows.
struct TiledProducts {
  TiledProduct main;
  TiledProduct shared = {};  ///< Has no rows if there is none.

  int largest_block() const {
    return std::max(main.projections.largest_block(), shared.projections.largest_block());
  }
};
Launch launch_of(const TiledProducts& products, const Hardware& hardware);

/// The same, faster, where it suits.
struct LargeProduct {
  TiledProducts products;
};
bool suits_large_product(const TiledProducts& products, const Hardware& hardware);
Launch launch_of(const LargeProduct& large, const Hardware& hardware);

/// The rows that one block should take, where about this many share a matrix.
int tile_height(int rows, const Hardware& hardware);

/// Orders the pairs of row and choice by expert.
struct SortChoices {
  Integers choices;
  int rows = 0;
  int used = 0;
  int experts = 0;
  int group_rows = 0;
  int group_count = 0;
  RowGroup* groups = nullptr;
  int* places = nullptr;  ///< For each pair its sorted row, or -1.
};
Launch launch_of(const SortChoices& sort, const Hardware& hardware);

struct Route {
  Router router;
  int rows = 0;
  int used = 0;
  int64_t* choices = nullptr;
  float* shares = nullptr;
};
Launch launch_of(const Route& route, const Hardware& hardware);

/// Converts rows for the tiled product. With `places`, each goes to `copies` sorted rows.
struct StageRows {
  Floats x;
  InputNorm norm;
  int rows = 0;
  int width = 0;
  Staged staged;
  const int* places = nullptr;
  int copies = 1;
  Staged unsorted = {};  ///< If not null, the rows also go here, in their own order.
};
Launch launch_of(const StageRows& stage, const Hardware& hardware);

/// Sums the results of each row's experts, in the order of its choices.
struct MixExperts {
  Floats results;
  const int* places = nullptr;  ///< Null if the results are in the order of the pairs.
  Routing routing;              ///< Without a router.
  int experts = 0;
  int rows = 0;
  int width = 0;
  Floats shared;  ///< May be null, as may the logit of its share.
  Floats shared_logit;
  Residual residual;
  Strided<float> output;
};
Launch launch_of(const MixExperts& mix, const Hardware& hardware);

// ---- Exact

struct ExactProduct {
  Floats x;
  InputNorm norm;
  int rows = 0;
  Projections projections;  ///< With plain outputs, and not activated.
  // For experts: rows are pairs of a row of `choices` and one of its `used` entries.
  Integers choices;
  int used = 1;
  int rows_per_input = 1;
};
Launch launch_of(const ExactProduct& product, const Hardware& hardware);

}  // namespace myna::cuda
