// Attention and the paged caches. There are three attention kernels:
//
//   narrow   16 queries a block, split along the keys: for decoding, and for prompts on other cards
//   wide     128 queries a block, on Hopper's warpgroup instructions
//   general  F32 arithmetic, for F32 caches and for head sizes that are not a multiple of 8
#pragma once

#include "backends/cuda/kernels/operands.h"

namespace myna::cuda {

/// Rotary embedding of `pairs` pairs from `offset`; none if 0.
struct Rotation {
  Floats cos, sin;
  int pairs = 0;
  int offset = 0;
  bool adjacent = false;
};

/// Heads that are normalized and then rotated as they are read. The rotation's pairs and offset are
/// multiples of 4.
struct HeadSource {
  Heads x;
  InputNorm norm;
  Rotation rotation;
};

/// Writes heads to their caches, or as F16 queries.
struct WriteHeads {
  struct Job {
    HeadSource source;
    CacheView cache;              ///< Gives the heads and their size in either case.
    uint16_t* queries = nullptr;  ///< [token][head][size]
  };
  static constexpr int most = 3;
  Step step;
  Job jobs[most];
  int count = 0;
};
Launch launch_of(const WriteHeads& write, const Hardware& hardware);

struct ReadCache {
  Step step;
  CacheView cache;
  Integers indices;
  int count = 0;
  float* output = nullptr;
};
Launch launch_of(const ReadCache& read, const Hardware& hardware);

struct Attention {
  Step step;
  CacheView keys, values;
  int heads = 0;
  int size = 0;  ///< Of each head of the result.
  bool causal = true;
  bool cross = false;
  int window = 0;
  float scale = 1;
  float soft_cap = 0;
  const float* sinks = nullptr;
  const float* slopes = nullptr;
  Floats bias;
  int bias_extent = 0;
  int bias_origin = 0;
  Floats gate;  ///< If not null, the result is multiplied by its sigmoid.
  Output output;

  MYNA_ANYWHERE int group() const { return heads / keys.heads; }
};

/// A query is one head of one token; those that share a key head are counted together.
struct NarrowAttention {
  static constexpr int queries = 16;
  static constexpr int most_counters = 1024;
  Region ahead;
  Attention attention;
  HeadSource query;
  /// Where every sequence has one token and the caches are F16, the kernel can also write them.
  bool appends = false;
  HeadSource new_key, new_value;
  float* partials = nullptr;  ///< `partial_floats` of them.
  int* counters = nullptr;    ///< Zeros, which the kernel leaves so.
};
bool suits_narrow_attention(const Attention& attention, const Hardware& hardware);
int64_t partial_floats(const Attention& attention, const Hardware& hardware);
Launch launch_of(const NarrowAttention& narrow, const Hardware& hardware);

struct WideAttention {
  Attention attention;
  const uint16_t* queries = nullptr;
};
bool suits_wide_attention(const Attention& attention, const Hardware& hardware);
Launch launch_of(const WideAttention& wide, const Hardware& hardware);

struct GeneralAttention {
  Attention attention;  ///< With a plain output.
  Heads query;
};
Launch launch_of(const GeneralAttention& general, const Hardware& hardware);

}  // namespace myna::cuda
