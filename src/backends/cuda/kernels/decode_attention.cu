// Attention of one token a block, which also writes that token's key and value. It is bound by
// latency while the sequence is short, and by reading the cache when it is long. A drafted token's
// block works out the keys and values of the step's earlier tokens too, so none waits for another.
//
// A block takes up to 8 heads that share their keys. Tiles of 16 keys are dealt to the warps from
// the newest back, each passing through its warp's own shared memory, so the loop has no barrier.
// Keys are the rows of the products and heads their columns. A long sequence is split between
// blocks, by its length at run time; the last to finish merges the parts in a fixed order.
#include "backends/cuda/kernels/decode_softmax.cuh"

namespace myna::cuda {
namespace {

/// Merging takes as long as a few rounds of tiles do.
constexpr int most_unsplit_tiles = 3 * decode_warps;

struct DecodeTask {
  DecodeAttention decode;
  int pieces;  ///< Of the heads that share a key head.
  int most_splits;

  DecodeTask(const DecodeAttention& task, const Hardware& hardware)
      : decode(task), pieces(divide_up(task.attention.group(), decode_heads)) {
    most_splits = std::clamp(
        hardware.multiprocessors * (task.attention.size < 256 ? 2 : 1) / units(), 1, warp_lanes);
  }

  int units() const {
    return pieces * decode.attention.keys.heads * decode.attention.step.token_count;
  }
};

/// Rows from `rows` to `last_new` are left alone, and those after them become zeros.
template <int size>
__device__ __forceinline__ void fetch_tile(uint16_t (*tile)[size + 8], const std::byte* source,
                                           int rows, int last_new) {
  constexpr int lanes = size / 8, together = warp_lanes / lanes;
  const int first = lane_index() / lanes;
  uint16_t* to = &tile[first][lane_index() % lanes * 8];
#pragma unroll
  for (int row = 0; row < decode_keys; row += together) {
    if (first + row < rows || first + row > last_new)
      start_copy(to + row * (size + 8), source + lane_index() * 16 + row * size * 2,
                 first + row < rows);
  }
}

/// The keys of one sequence and key head, as one warp goes through them.
template <int size>
class KeyWalk {
 public:
  __device__ __forceinline__ KeyWalk(const Attention& attention, int sequence, int key_head,
                                     int first_new, int position, int split, int splits,
                                     DecodeMemory<size>& memory)
      : attention_(attention),
        pages_(attention.step.pages(attention.keys.pool, sequence)),
        tiles_(memory.warps[warp_index()].tiles),
        key_head_(key_head),
        first_new_(first_new),
        position_(position),
        oldest_(oldest_key(attention, position)),
        stride_(splits * decode_warps * decode_keys),
        key_(position / decode_keys * decode_keys -
             (split * decode_warps + warp_index()) * decode_keys) {
    const int64_t offset = offset_of(key_);
    next_ = offset_of(key_ - stride_);
    fetch(0, key_, offset);
    fetch(1, key_, offset);
    // A short sequence's later rounds should not wait for device memory.
    for (int round = 1; round < 3 && splits == 1 && is_seen(key_ - round * stride_); ++round) {
      for (const CacheView* cache : {&attention.keys, &attention.values}) {
        prefetch_for_warp(cache->data + offset_of(key_ - round * stride_), decode_keys * size * 2);
      }
    }
  }

  static __device__ __forceinline__ int oldest_key(const Attention& attention, int position) {
    return attention.window == 0 ? 0 : max(position - attention.window + 1, 0);
  }

  /// Where a key, and likewise its value, lies in its cache.
  __device__ __forceinline__ int64_t offset_of(int key) const {
    if (!is_seen(key)) return 0;
    const int64_t page = pages_[static_cast<unsigned>(key) / cache_page_tokens];
    return ((page * attention_.keys.heads + key_head_) * cache_page_tokens +
            static_cast<unsigned>(key) % cache_page_tokens) *
           (size * 2);
  }

  __device__ __forceinline__ void run(const DecodeMemory<size>& memory,
                                      DecodeSoftmax<size>& softmax) {
    const int lane = lane_index();
#pragma unroll 1
    for (; is_seen(key_); key_ -= stride_) {
      const int64_t later = offset_of(key_ - 2 * stride_);
      float scores[4];
      score(memory, scores);
      fetch(0, key_ - stride_, next_);
      const uint2 weights = softmax.advance(scores);
      wait_for_copies<1>();
      __syncwarp();
#pragma unroll
      for (int i = 0; i < size / 16; ++i) {
        uint32_t values[4];
        load_matrices_transposed(values,
                                 &tiles_[1][lane / 16 * 8 + lane % 8][i * 16 + lane % 16 / 8 * 8]);
        multiply_add(softmax.sums[i], values, weights.x, weights.y);
      }
      fetch(1, key_ - stride_, next_);
      next_ = later;
    }
    __syncwarp();
  }

 private:
  __device__ __forceinline__ bool is_seen(int tile_key) const {
    return tile_key + decode_keys > oldest_;
  }

  __device__ __forceinline__ void fetch(int which, int key, int64_t offset) {
    if (is_seen(key)) {
      __syncwarp();
      const std::byte* source = (which == 0 ? attention_.keys : attention_.values).data + offset;
      first_new_ - key < decode_keys
          ? fetch_tile<size>(tiles_[which], source, first_new_ - key, position_ - key)
          : fetch_tile<size>(tiles_[which], source, 2 * warp_lanes, 0);
    }
    commit_copies();
  }

  __device__ __forceinline__ void score(const DecodeMemory<size>& memory,
                                        float (&scores)[4]) const {
    const int lane = lane_index();
    float products[2][4] = {};
    wait_for_copies<1>();
    __syncwarp();
#pragma unroll
    for (int column = 0; column < size; column += 32) {
      uint32_t queries[4], keys[4];
      load_matrices(queries, &memory.queries[lane % 8][column + lane / 8 * 8]);
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        load_matrices(keys, &tiles_[0][lane % 16][column + half * 16 + lane / 16 * 8]);
        multiply_add(products[half], keys, queries[2 * half], queries[2 * half + 1]);
      }
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int key = key_ + lane / 4 + i / 2 * 8;
      const float score = capped(attention_, (products[0][i] + products[1][i]) * attention_.scale);
      scores[i] = key >= oldest_ && key <= position_ ? score * log2_of_e : -INFINITY;
    }
  }

  const Attention& attention_;
  const int* pages_;
  uint16_t (*tiles_)[decode_keys][size + 8];
  int key_head_, first_new_, position_, oldest_, stride_, key_;
  int64_t next_;
};

template <int size>
__global__ void __launch_bounds__(decode_warps* warp_lanes, size < 256 ? 2 : 1)
    decode_attention(const __grid_constant__ DecodeTask task) {
  extern __shared__ __align__(16) std::byte shared[];
  auto& memory = *reinterpret_cast<DecodeMemory<size>*>(shared);
  const DecodeAttention& decode = task.decode;
  const Attention& attention = decode.attention;
  const int split = blockIdx.y, token = blockIdx.z, key_head = blockIdx.x / task.pieces;
  const int first_head = key_head * attention.group() + blockIdx.x % task.pieces * decode_heads;
  const int heads = min(decode_heads, (key_head + 1) * attention.group() - first_head);
  const int sequence = attention.step.longest == 1 ? token : attention.step.token_sequences[token];
  const int first_new = attention.step.sequences[sequence].position;
  const int position = first_new + token - attention.step.sequences[sequence].first;
  const int tiles =
      position / decode_keys - KeyWalk<size>::oldest_key(attention, position) / decode_keys + 1;
  const int splits =
      tiles <= most_unsplit_tiles ? 1 : min(divide_up(tiles, decode_warps), task.most_splits);
  if (split >= splits) return;
  KeyWalk<size> walk(attention, sequence, key_head, first_new, position, split, splits, memory);

  // Half warps prepare the queries, and then the new keys and values from this token back. Those
  // belong to the first two tiles.
  const int job = threadIdx.x / head_lanes, cached = job - heads;
  const int jobs = heads + (split == 0 ? 2 * (position - first_new + 1) : 0);
  const int back = cached >= 0 && job < jobs ? cached / 2 : 0;
  const HeadSource& source = cached < 0        ? decode.query
                             : cached % 2 == 0 ? decode.new_key
                                               : decode.new_value;
  const float* x = pinned(source.x.at(token - back, cached < 0 ? first_head + job : key_head));
  auto& own_tiles = memory.warps[position / decode_keys - (position - back) / decode_keys].tiles;
  uint16_t* row =
      cached < 0 ? memory.queries[job] : own_tiles[cached % 2][(position - back) % decode_keys];
  std::byte* stored =
      pinned((cached == 0 ? attention.keys : attention.values).data + walk.offset_of(position));
  const HeadTransform<size> transform(source, token - back);
  const int head = first_head + min(warp_index(), heads - 1);
  const float sink = attention.sinks ? attention.sinks[head] * log2_of_e : -INFINITY;

  take_turn();
  if (2 * warp_index() < jobs) {
    transform.apply(x, [&](int index, uint2 halves) {
      if (job >= jobs) return;
      *reinterpret_cast<uint2*>(row + index) = halves;
      if (cached == 0 || cached == 1) *reinterpret_cast<uint2*>(stored + index * 2) = halves;
    });
  }
  using Merged = MergedHead<size>;
  float4 gates[Merged::fours];
#pragma unroll
  for (int i = 0; i < Merged::fours; ++i) {
    if (attention.gate.data)
      gates[i] = *reinterpret_cast<const float4*>(attention.gate.row(token) + head * size +
                                                  Merged::column(i));
  }
  __syncthreads();
  DecodeSoftmax<size> softmax;
  walk.run(memory, softmax);
  softmax.store(memory);
  __syncthreads();

  if (warp_index() >= heads) return;
  Merged merged;
  merged.merge_warps(memory, warp_index());
  const int unit = token * attention.heads + head;
  if (splits > 1 &&
      !merged.merge_splits(decode.partials + int64_t{unit} * task.most_splits * Merged::floats,
                           reinterpret_cast<unsigned*>(decode.counters) + unit, split, splits)) {
    return;
  }
  const float factor = __fdividef(1, merged.total + power_of_two(sink - merged.highest));
#pragma unroll
  for (int i = 0; i < Merged::fours; ++i) {
    float4 values = merged.sums[i] * factor;
    if (attention.gate.data) values = values * sigmoid(gates[i]);
    store_aligned_four(attention.output, token, head * size + Merged::column(i), values);
  }
}

int decode_shared_bytes(int size) {
  return size == 64    ? sizeof(DecodeMemory<64>)
         : size == 128 ? sizeof(DecodeMemory<128>)
                       : sizeof(DecodeMemory<256>);
}

}  // namespace

bool suits_decode_attention(const Attention& attention, const Hardware& hardware) {
  const int jobs = std::min(attention.group(), decode_heads) + 2 * attention.step.longest;
  return jobs <= decode_warps * warp_lanes / head_lanes &&
         (attention.step.longest == 1 || attention.causal) && !attention.cross &&
         !attention.slopes && !attention.bias.data && has_usual_heads(attention.keys) &&
         has_usual_heads(attention.values) && attention.keys.size == attention.size &&
         attention.values.size == attention.size && is_aligned(attention.gate) &&
         decode_shared_bytes(attention.size) + 1024 <= hardware.shared_bytes;
}

int64_t partial_floats(const DecodeAttention& decode, const Hardware& hardware) {
  const int splits = DecodeTask(decode, hardware).most_splits;
  const Attention& attention = decode.attention;
  return splits == 1 ? 0
                     : int64_t{attention.step.token_count} * attention.heads * splits *
                           (attention.size + 4);
}

Launch launch_of(const DecodeAttention& decode, const Hardware& hardware) {
  const DecodeTask task(decode, hardware);
  const Attention& attention = decode.attention;
  const int size = attention.size;
  return make_launch(
      "attention, decode",
      size == 64    ? decode_attention<64>
      : size == 128 ? decode_attention<128>
                    : decode_attention<256>,
      task, dim3(attention.keys.heads * task.pieces, task.most_splits, attention.step.token_count),
      decode_warps * warp_lanes, decode_shared_bytes(size));
}

}  // namespace myna::cuda
