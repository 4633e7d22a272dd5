// Attention of prompts on Hopper: two warpgroups of 64 queries go through the pages, one page
// arriving while the last is used. Queries, keys and values lie in shared memory as swizzled panels
// of 64 columns. Two blocks share a multiprocessor, so one's softmax runs under the other's
// products.
#include "backends/cuda/kernels/attention.cuh"
#include "backends/cuda/kernels/warpgroup.cuh"

namespace myna::cuda {
namespace {

constexpr int wide_queries = 128;
constexpr int wide_threads = 256;
constexpr int panel_bytes = 64 * 128;

int wide_shared_bytes(const Attention& attention) {
  const int key_panels = divide_up(attention.keys.size, 64), alignment = 1024;
  return (4 * key_panels + 2 * value_width(attention) / 64) * panel_bytes + alignment;
}

#ifdef MYNA_WARPGROUPS

/// Where in a panel this thread puts eight values, and again 32 rows further down.
__device__ __forceinline__ int panel_offset() {
  return threadIdx.x / 8 * 128 + (threadIdx.x % 8 ^ threadIdx.x / 8 % 8) * 16;
}

__device__ __forceinline__ void fetch_page(std::byte* panels, int count, const CacheView& cache,
                                           int page, int head, int first_column, int rows) {
  const std::byte* first = cache.at(page, head, threadIdx.x / 8);
  const auto for_each_eight = [&](TensorType type) {
#pragma unroll 2
    for (int panel = 0; panel < count; ++panel) {
      const int column = first_column + panel * 64 + threadIdx.x % 8 * 8;
#pragma unroll
      for (int row = 0; row < 64; row += 32) {
        fetch_eight(panels + panel * panel_bytes + row * 128 + panel_offset(), type,
                    first + row * cache.head_bytes, column,
                    static_cast<int>(threadIdx.x) / 8 + row < rows && column < cache.size);
      }
    }
  };
  cache.type == TensorType::F16 ? for_each_eight(TensorType::F16) : for_each_eight(cache.type);
}

__device__ __forceinline__ void fetch_queries(std::byte* panels, int count, const Queries& queries,
                                              int first_query, const uint16_t* halves) {
  const int size = queries.attention.keys.size;
  for (int row = 0; row < wide_queries; row += 32) {
    const int query = first_query + row + threadIdx.x / 8;
    const uint16_t* head =
        halves +
        (int64_t{queries.token(query)} * queries.attention.heads + queries.head(query)) * size;
    for (int panel = 0; panel < count; ++panel) {
      const int column = panel * 64 + threadIdx.x % 8 * 8;
      start_copy(panels + panel * 2 * panel_bytes + row * 128 + panel_offset(),
                 head + (column < size ? column : 0), column < size);
    }
  }
}

#endif

template <int width, bool plain>
__global__ void __launch_bounds__(wide_threads, width < 256 ? 2 : 1)
    wide_attention([[maybe_unused]] const __grid_constant__ WideAttention wide) {
#ifdef MYNA_WARPGROUPS
  extern __shared__ __align__(16) std::byte shared[];
  const Attention& attention = wide.attention;
  const Queries queries{attention, attention.step.sequences[blockIdx.z],
                        static_cast<int>(blockIdx.x % attention.keys.heads)};
  const int* pages = attention.step.pages(attention.keys.pool, blockIdx.z);
  const int first_column = blockIdx.x / attention.keys.heads * width;
  // The last queries see the most keys, so they start first.
  const int first_query = (gridDim.y - 1 - blockIdx.y) * wide_queries;
  if (first_query >= queries.count()) return take_turn();
  const int last_query = first_query + wide_queries - 1;
  const KeyRange range = queries.keys(first_query, last_query);
  const KeyRange seen_by_all{queries.keys(last_query, last_query).begin,
                             queries.keys(first_query, first_query).end};

  const int key_panels = divide_up(attention.keys.size, 64);
  const int stage_bytes = (key_panels + width / 64) * panel_bytes;
  std::byte* query_panels = align_for_swizzle(shared);
  const auto stage = [&](int key) {
    return query_panels + 2 * key_panels * panel_bytes + key / 64 % 2 * stage_bytes;
  };
  const auto page_of = [&](int key) { return key < range.end ? pages[key / 64] : 0; };
  const auto fetch = [&](int key, int page) {
    if (key >= range.end) return;
    fetch_page(stage(key), key_panels, attention.keys, page, queries.key_head, 0, range.end - key);
    fetch_page(stage(key) + key_panels * panel_bytes, width / 64, attention.values, page,
               queries.key_head, first_column, range.end - key);
    commit_copies();
  };

  int key = range.begin / 64 * 64, page = page_of(key);
  take_turn();
  fetch_queries(query_panels, key_panels, queries, first_query, wide.queries);
  fetch(key, page);
  page = page_of(key + 64);

  RunningSoftmax<plain> softmax;
  float sums[width / 2] = {};
  const int warp = __shfl_sync(all_lanes, warp_index(), 0);
  const int query = first_query + warp * 16 + lane_index() / 4;
#pragma unroll 1
  for (; key < range.end; key += 64) {
    wait_for_copies<0>();
    publish_shared_memory();
    __syncthreads();
    fetch(key + 64, page);
    page = page_of(key + 128);

    float scores[32] = {};
    uint64_t a = describe_rows(query_panels + warp / 4 * panel_bytes),
             b = describe_rows(stage(key));
    pin(scores);
#pragma unroll 1
    for (int panel = 0; panel < key_panels;
         ++panel, a += 2 * panel_bytes / 16, b += panel_bytes / 16) {
      begin_products();
#pragma unroll
      for (int step = 0; step < 4; ++step) multiply_64(scores, a + 2 * step, b + 2 * step);
      finish_products();
    }
    pin(scores);

    softmax.advance(queries, query, key, key < seen_by_all.begin || key + 64 > seen_by_all.end,
                    scores, sums);
    uint32_t weights[4][4];
#pragma unroll
    for (int step = 0; step < 4; ++step) pack_weights(scores + 8 * step, weights[step]);
    pin(weights);
    pin(sums);
    begin_products();
#pragma unroll
    for (int step = 0; step < 4; ++step) {
#pragma unroll
      for (int panel = 0; panel < width / 64; ++panel) {
        multiply_64<true>(sums + panel * 32, weights[step],
                          b + (panel * panel_bytes + step * 16 * 128) / 16);
      }
    }
    finish_products();
    pin(sums);
  }

  // Neighbouring lanes trade halves, so that each has four values of one query.
  const int half = lane_index() % 2, own = query + 8 * half;
  const float totals[2] = {reduce_lanes<4>(softmax.total[0], Sum{}),
                           reduce_lanes<4>(softmax.total[1], Sum{})};
  const float factor =
      final_factor(attention, queries.head(own), half ? softmax.highest[1] : softmax.highest[0],
                   half ? totals[1] : totals[0]);
#pragma unroll
  for (int i = 0; i < width / 2; i += 4) {
    const float x = __shfl_xor_sync(all_lanes, half ? sums[i] : sums[i + 2], 1);
    const float y = __shfl_xor_sync(all_lanes, half ? sums[i + 1] : sums[i + 3], 1);
    const float4 values =
        half ? float4{x, y, sums[i + 2], sums[i + 3]} : float4{sums[i], sums[i + 1], x, y};
    const int column = first_column + i * 2 + lane_index() % 4 / 2 * 4;
    if (own < queries.count() && column < attention.size)
      queries.store(own, column, values * factor);
  }
#endif
}

template <int width>
auto wide_kernel(bool plain) {
  return plain ? wide_attention<width, true> : wide_attention<width, false>;
}

}  // namespace

bool suits_wide_attention(const Attention& attention, const Hardware& hardware) {
  return hardware.has_warpgroups && suits_tensor_cores(attention) &&
         attention.step.longest * attention.group() > 4 * NarrowAttention::most_queries &&
         wide_shared_bytes(attention) <= hardware.shared_bytes;
}

Launch launch_of(const WideAttention& wide, const Hardware&) {
  const Attention& attention = wide.attention;
  const int width = value_width(attention);
  const bool plain = has_plain_scores(attention);
  const dim3 grid(attention.keys.heads * divide_up(attention.size, width),
                  divide_up(attention.step.longest * attention.group(), wide_queries),
                  attention.step.sequence_count);
  return make_launch("attention, wide",
                     width == 64    ? wide_kernel<64>(plain)
                     : width == 128 ? wide_kernel<128>(plain)
                                    : wide_kernel<256>(plain),
                     wide, grid, wide_threads, wide_shared_bytes(attention));
}

}  // namespace myna::cuda
