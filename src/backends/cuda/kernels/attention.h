// Attention and the paged caches. There are four attention kernels:
//
//   decode   a few tokens of each sequence, with the usual heads in F16; it also writes the caches
//   narrow   16 queries a block: for other decoding, and for prompts on cards other than Hopper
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
  bool is_early = true;  ///< Whether `cos` and `sin` are older than the launch before.
};

/// Heads that are normalized and then rotated as they are read. The rotation's pairs and offset are
/// multiples of 4.
struct HeadSource {
  Heads x;
  InputNorm norm;
  Rotation rotation;
};

inline bool is_aligned(const HeadSource& source) {
  return is_aligned(source.x.rows) && is_aligned(source.norm.scale) &&
         is_aligned(source.rotation.cos) && is_aligned(source.rotation.sin);
}

inline bool has_usual_heads(const CacheView& cache) {
  return cache.type == TensorType::F16 &&
         (cache.size == 64 || cache.size == 128 || cache.size == 256);
}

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

/// Blocks that split a sequence count their arrivals in so many zeros, and leave them so.
inline constexpr int attention_counters = 4096;

/// Its sources are aligned, and their rotations are older than the launch before it.
struct DecodeAttention {
  Attention attention;
  HeadSource query, new_key, new_value;
  float* partials = nullptr;  ///< `partial_floats` of them.
  int* counters = nullptr;
};
bool suits_decode_attention(const Attention& attention, const Hardware& hardware);
int64_t partial_floats(const DecodeAttention& decode, const Hardware& hardware);
Launch launch_of(const DecodeAttention& decode, const Hardware& hardware);

/// A query is one head of one token; those that share a key head are counted together.
struct NarrowAttention {
  static constexpr int most_queries = 16;
  Attention attention;
  const uint16_t* queries = nullptr;
  float* partials = nullptr;
  int* counters = nullptr;
};
bool suits_narrow_attention(const Attention& attention, const Hardware& hardware);
int64_t partial_floats(const NarrowAttention& narrow, const Hardware& hardware);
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
