// Attention of up to 16 queries a block, which is bound by reading the cache. Each warp takes every
// eighth tile of 16 keys through its own shared memory, so the loop has no barrier, and its next
// keys arrive while it works on the values. Long sequences are split between blocks, by their
// length at run time; the last block to finish merges the parts in a fixed order.
#include "backends/cuda/kernels/attention.cuh"

namespace myna::cuda {
namespace {

constexpr int narrow_queries = NarrowAttention::most_queries;
constexpr int tile_keys = 16;
constexpr int least_split_keys = 256;

struct NarrowTask {
  NarrowAttention narrow;
  int key_stride;  ///< Bytes of a row in shared memory, padded against bank conflicts.
  int warp_bytes;
  int warps;
  int width;  ///< Of the values that a block computes.
  int query_tiles, value_chunks, most_splits;

  NarrowTask(const NarrowAttention& task, const Hardware& hardware) : narrow(task) {
    const Attention& attention = task.attention;
    width = value_width(attention);
    key_stride = round_up(attention.keys.size, 16) * 2 + 16;
    warp_bytes =
        std::max(tile_keys * (key_stride + width * 2 + 16), narrow_queries * (width + 4) * 4);
    warps = 8;
    while (warps > 1 && shared_bytes() + 1024 > hardware.shared_bytes) warps /= 2;
    query_tiles = divide_up(attention.step.longest * attention.group(), narrow_queries);
    value_chunks = divide_up(attention.size, width);
    const int resident = hardware.multiprocessors * (width < 256 ? 2 : 1);
    most_splits = static_cast<int>(std::clamp<int64_t>(resident / units(), 1, 32));
  }

  int64_t units() const {
    return int64_t{query_tiles} * value_chunks * narrow.attention.keys.heads *
           narrow.attention.step.sequence_count;
  }
  MYNA_ANYWHERE int header_bytes() const { return narrow_queries * key_stride; }
  int shared_bytes() const { return header_bytes() + warps * warp_bytes; }
};

/// One warp's tile of keys or of values in shared memory.
struct Tile {
  std::byte* memory;
  int stride;
  int first_column, columns;

  /// Rows from `rows` on become zeros, as do columns past the head.
  __device__ __forceinline__ void fetch(const CacheView& cache, int page, int head, int key,
                                        int rows) const {
    const std::byte* first = cache.at(page, head, key % cache_page_tokens + lane_index() / 8);
#pragma unroll 1
    for (int column = lane_index() % 8 * 8; column < columns; column += 64) {
#pragma unroll
      for (int i = 0; i < tile_keys; i += 4) {
        const int row = lane_index() / 8 + i;
        fetch_eight(memory + row * stride + column * 2, cache.type, first + i * cache.head_bytes,
                    first_column + column, row < rows && first_column + column < cache.size);
      }
    }
  }

  /// Waits for the older of the two fetches in flight.
  __device__ __forceinline__ void await() const {
    wait_for_copies<1>();
    __syncwarp();
  }
};

/// A weighted sum of four values, to which others with different highest scores can be added.
struct Partial {
  float4 sum{};
  float highest = no_score, total = 0;

  /// A row of `width` sums ends with its highest score and total.
  __device__ __forceinline__ void add(float4 other, float2 tail) {
    const float top = fmaxf(highest, tail.x);
    const float own = power_of_two(highest - top), added = power_of_two(tail.x - top);
    sum = sum * own + other * added;
    total = total * own + tail.y * added;
    highest = top;
  }
};

/// Rows past the block's queries, and columns past the head, become zeros.
__device__ __forceinline__ void load_queries(const NarrowTask& task, const Queries& queries,
                                             int first_query, int count, std::byte* shared) {
  const Attention& attention = queries.attention;
  const int eights = task.key_stride / 16;
  for (int i = threadIdx.x; i < narrow_queries * eights; i += blockDim.x) {
    const int query = first_query + i / eights, column = i % eights * 8;
    const int64_t head = int64_t{queries.token(query)} * attention.heads + queries.head(query);
    const bool present = i / eights < count && column < attention.keys.size;
    reinterpret_cast<uint4*>(shared)[i] =
        present ? *reinterpret_cast<const uint4*>(task.narrow.queries + head * attention.keys.size +
                                                  column)
                : uint4{};
  }
}

template <int width>
__device__ __forceinline__ void merge_and_store(const NarrowTask& task, const Queries& queries,
                                                int first_query, int count, int first_column,
                                                int splits, int warps, const std::byte* of_warps) {
  const Attention& attention = queries.attention;
  constexpr int row_floats = width + 4, split_floats = narrow_queries * row_floats;
  const int unit = blockIdx.y * (gridDim.x / task.most_splits) + blockIdx.x / task.most_splits;
  float* partials = task.narrow.partials + int64_t{unit} * task.most_splits * split_floats;
  const auto finish = [&](int row, int column, const Partial& partial) {
    if (first_column + column >= attention.size) return;
    const int query = first_query + row;
    queries.store(
        query, first_column + column,
        partial.sum * final_factor(attention, queries.head(query), partial.highest, partial.total));
  };
#pragma unroll 1
  for (int i = threadIdx.x * 4; i < count * width; i += blockDim.x * 4) {
    const int row = i / width, column = i % width;
    Partial partial;
#pragma unroll 4
    for (int warp = 0; warp < warps; ++warp) {
      const float* at =
          reinterpret_cast<const float*>(of_warps + warp * task.warp_bytes) + row * row_floats;
      partial.add(*reinterpret_cast<const float4*>(at + column),
                  *reinterpret_cast<const float2*>(at + width));
    }
    if (splits == 1) {
      finish(row, column, partial);
      continue;
    }
    float* at = partials + blockIdx.x % task.most_splits * split_floats + row * row_floats;
    *reinterpret_cast<float4*>(at + column) = partial.sum;
    if (column == 0) *reinterpret_cast<float2*>(at + width) = {partial.highest, partial.total};
  }
  if (splits == 1) return;

  __syncthreads();
  bool is_last = false;
  if (threadIdx.x == 0) {
    __threadfence();
    is_last = atomicInc(reinterpret_cast<unsigned*>(task.narrow.counters) + unit, splits - 1) ==
              splits - 1;
    __threadfence();
  }
  if (!__syncthreads_or(is_last)) return;
#pragma unroll 1
  for (int i = threadIdx.x * 4; i < count * width; i += blockDim.x * 4) {
    constexpr int together = 8;
    Partial partial;
    for (int first = 0; first < splits; first += together) {
      float4 sums[together];
      float2 tails[together];
#pragma unroll
      for (int j = 0; j < together; ++j) {
        const float* at =
            partials + min(first + j, splits - 1) * split_floats + i / width * row_floats;
        sums[j] = __ldcg(reinterpret_cast<const float4*>(at + i % width));
        tails[j] = __ldcg(reinterpret_cast<const float2*>(at + width));
      }
#pragma unroll
      for (int j = 0; j < together; ++j) {
        if (first + j < splits) partial.add(sums[j], tails[j]);
      }
    }
    finish(i / width, i % width, partial);
  }
}

template <int width, bool plain>
__global__ void __launch_bounds__(256, width < 256 ? 2 : 1)
    narrow_attention(const __grid_constant__ NarrowTask task) {
  extern __shared__ __align__(16) std::byte shared[];
  const NarrowAttention& narrow = task.narrow;
  const Attention& attention = narrow.attention;
  const int split = blockIdx.x % task.most_splits, piece = blockIdx.x / task.most_splits;
  const int first_column = piece % task.value_chunks * width;
  const int first_query = piece / task.value_chunks / attention.keys.heads * narrow_queries;
  const Queries queries{attention, attention.step.sequences[blockIdx.y],
                        piece / task.value_chunks % attention.keys.heads};
  const int* pages = attention.step.pages(attention.keys.pool, blockIdx.y);
  const int count = min(narrow_queries, queries.count() - first_query);
  if (count <= 0) return;

  const KeyRange range = queries.keys(first_query, first_query + count - 1);
  const int origin = range.begin / tile_keys * tile_keys, round_keys = task.warps * tile_keys;
  const int split_keys =
      round_up(max(divide_up(range.end - origin, task.most_splits), least_split_keys), round_keys);
  const int splits = divide_up(range.end - origin, split_keys);
  const int begin = origin + split * split_keys, end = min(begin + split_keys, range.end);
  if (split >= splits) return;

  std::byte* of_warps = shared + task.header_bytes();
  const Tile keys{of_warps + warp_index() * task.warp_bytes, task.key_stride, 0,
                  task.key_stride / 2 - 8};
  const Tile values{keys.memory + tile_keys * keys.stride, width * 2 + 16, first_column, width};

  const auto fetch = [&](const Tile& tile, const CacheView& cache, int page, int key) {
    if (key < end) tile.fetch(cache, page, queries.key_head, key, range.end - key);
    commit_copies();
  };
  const auto page_of = [&](int key) { return key < end ? pages[key / cache_page_tokens] : -1; };

  int key = begin + warp_index() * tile_keys;
  const int first_page = page_of(key);
  // The keys of earlier steps need not wait for the kernel that writes this step's.
  const bool is_settled = attention.causal && key + tile_keys <= queries.sequence.position;
  if (!is_settled) wait_for_previous_kernel();
  fetch(keys, attention.keys, first_page, key);
  fetch(values, attention.values, first_page, key);
  take_turn();
  load_queries(task, queries, first_query, count, shared);
  __syncthreads();

  RunningSoftmax<plain> softmax;
  float sums[width / 2] = {};
  const int lane = lane_index();

#pragma unroll 1
  for (; key < end; key += round_keys) {
    const int next_page = page_of(key + round_keys);
    keys.await();
    float scores[8] = {};
#pragma unroll 4
    for (int offset = 0; offset < keys.columns * 2; offset += 32) {
      uint32_t a[4], b[4];
      load_matrices(a, shared + lane % 16 * keys.stride + lane / 16 * 16 + offset);
      load_matrices(
          b, keys.memory + (lane / 16 * 8 + lane % 8) * keys.stride + lane % 16 / 8 * 16 + offset);
      multiply_add(scores, a, b[0], b[1]);
      multiply_add(scores + 4, a, b[2], b[3]);
    }
    __syncwarp();
    fetch(keys, attention.keys, next_page, key + round_keys);
    const bool masks = queries.sequence.count > 1 || key < range.begin || key + tile_keys > end;
    softmax.advance(queries, first_query + lane / 4, key, masks, scores, sums);
    uint32_t weights[4];
    pack_weights(scores, weights);
    values.await();
#pragma unroll
    for (int column = 0; column < width; column += 16) {
      uint32_t b[4];
      load_matrices_transposed(
          b, values.memory + lane % 16 * values.stride + lane / 16 * 16 + column * 2);
      multiply_add(sums + column / 2, weights, b[0], b[1]);
      multiply_add(sums + column / 2 + 4, weights, b[2], b[3]);
    }
    __syncwarp();
    fetch(values, attention.values, next_page, key + round_keys);
  }

#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const float total = reduce_lanes<4>(softmax.total[half], Sum{});
    if (lane / 4 + half * 8 >= count) continue;
    auto* row = reinterpret_cast<float2*>(keys.memory) + (lane / 4 + half * 8) * (width + 4) / 2;
#pragma unroll
    for (int i = 0; i < width / 8; ++i)
      row[i * 4 + lane % 4] = {sums[i * 4 + half * 2], sums[i * 4 + half * 2 + 1]};
    if (lane % 4 == 0) row[width / 2] = {softmax.highest[half], total};
  }
  __syncthreads();
  merge_and_store<width>(task, queries, first_query, count, first_column, splits,
                         min(task.warps, divide_up(end - begin, tile_keys)), of_warps);
}

template <int width>
auto narrow_kernel(bool plain) {
  return plain ? narrow_attention<width, true> : narrow_attention<width, false>;
}

}  // namespace

bool suits_narrow_attention(const Attention& attention, const Hardware& hardware) {
  return suits_tensor_cores(attention) &&
         NarrowTask({.attention = attention}, hardware).shared_bytes() + 1024 <=
             hardware.shared_bytes;
}

int64_t partial_floats(const NarrowAttention& narrow, const Hardware& hardware) {
  const NarrowTask task(narrow, hardware);
  return task.most_splits == 1
             ? 0
             : task.units() * task.most_splits * narrow_queries * (task.width + 4);
}

Launch launch_of(const NarrowAttention& narrow, const Hardware& hardware) {
  const NarrowTask task(narrow, hardware);
  const bool plain = has_plain_scores(narrow.attention);
  const int sequences = narrow.attention.step.sequence_count;
  return make_launch("attention, narrow",
                     task.width == 64    ? narrow_kernel<64>(plain)
                     : task.width == 128 ? narrow_kernel<128>(plain)
                                         : narrow_kernel<256>(plain),
                     task, dim3(task.units() / sequences * task.most_splits, sequences),
                     task.warps * warp_lanes, task.shared_bytes());
}

}  // namespace myna::cuda
