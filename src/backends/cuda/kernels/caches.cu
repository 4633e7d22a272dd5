// Kernels that write and read the paged caches.
#include "backends/cuda/kernels/caches.cuh"

namespace myna::cuda {
namespace {

__global__ void write_heads(const __grid_constant__ WriteHeads write) {
  const WriteHeads::Job& job = write.jobs[blockIdx.y];
  const CacheView& cache = job.cache;
  const Step& step = write.step;
  const int item = static_cast<int>(thread_in_grid() / head_lanes);
  const int token = min(item / cache.heads, step.token_count - 1), head = item % cache.heads;
  bool writes = item < step.token_count * cache.heads;
  auto* to = reinterpret_cast<std::byte*>(job.queries + int64_t{item} * cache.size);
  if (!job.queries) {
    const int position = static_cast<int>(step.positions[token]);
    writes = writes && (position + 1) % cache.stride == 0;
    const int page =
        step.pages(cache.pool, step.token_sequences[token])[position / cache_page_tokens];
    to = cache.at(page, head, position % cache_page_tokens / cache.stride);
  }
  take_turn();
  prepare_head(job.source, token, head, writes ? cache.size : 0, [&](int index, float4 four) {
    store_in_cache(cache.type, to, index, cache.size, four);
  });
}

/// For jobs that all have usual, aligned heads of one size. Half a warp takes a few heads of a
/// token.
constexpr int heads_together = 4;

template <int size>
__global__ void write_usual_heads(const __grid_constant__ WriteHeads write) {
  const WriteHeads::Job& job = write.jobs[blockIdx.z];
  const CacheView& cache = job.cache;
  const Step& step = write.step;
  const int item = static_cast<int>(thread_in_grid() / head_lanes),
            token = min(item, step.token_count - 1);
  const int first = blockIdx.y * heads_together;
  if (first >= cache.heads) return;
  auto* to = reinterpret_cast<std::byte*>(job.queries + int64_t{token} * cache.heads * size);
  if (!job.queries) {
    const int position = static_cast<int>(step.positions[token]);
    to = cache.at(step.pages(cache.pool, step.token_sequences[token])[position / cache_page_tokens],
                  0, position % cache_page_tokens);
  }
  const int head_stride = (job.queries ? 1 : cache_page_tokens) * size * 2;
  if (job.source.rotation.pairs > 0 && !job.source.rotation.is_early) wait_for_previous_kernel();
  const HeadTransform<size> transform(job.source, token);
  take_turn();
  uint2 results[heads_together][size / (4 * head_lanes)];
#pragma unroll
  for (int i = 0; i < heads_together; ++i) {
    int four = 0;
    transform.apply(job.source.x.at(token, min(first + i, cache.heads - 1)),
                    [&](int, uint2 halves) { results[i][four++] = halves; });
  }
#pragma unroll
  for (int i = 0; i < heads_together; ++i) {
    if (item != token || first + i >= cache.heads) break;
    auto* row =
        reinterpret_cast<uint2*>(to + int64_t{first + i} * head_stride) + threadIdx.x % head_lanes;
#pragma unroll
    for (int four = 0; four < size / (4 * head_lanes); ++four)
      row[four * head_lanes] = results[i][four];
  }
}

__global__ void read_cache(const __grid_constant__ ReadCache read) {
  take_turn();
  const CacheView& cache = read.cache;
  const int64_t at = thread_in_grid(), pair = at / (cache.heads * cache.size);
  const int token = static_cast<int>(pair / read.count);
  if (token >= read.step.token_count) return;
  const int64_t row = read.indices.row(token)[pair % read.count],
                position = read.step.positions[token];
  float value = 0;
  if (row >= 0 && row < (position + 1) / cache.stride &&
      (cache.window == 0 || position - ((row + 1) * cache.stride - 1) < cache.window)) {
    const int page =
        read.step.pages(cache.pool, read.step.token_sequences[token])[row / cache.page_rows];
    value = cached_value(cache.type,
                         cache.at(page, at / cache.size % cache.heads, row % cache.page_rows),
                         at % cache.size);
  }
  read.output[at] = value;
}

}  // namespace

Launch launch_of(const WriteHeads& write, const Hardware&) {
  int heads = 0;
  for (int i = 0; i < write.count; ++i) heads = std::max(heads, write.jobs[i].cache.heads);
  const int size = write.jobs[0].cache.size;
  const auto is_usual = [&](const WriteHeads::Job& job) {
    return has_usual_heads(job.cache) && job.cache.size == size && job.cache.stride == 1 &&
           is_aligned(job.source);
  };
  if (std::all_of(write.jobs, write.jobs + write.count, is_usual)) {
    Launch launch = launch_elements("cache_write",
                                    size == 64    ? write_usual_heads<64>
                                    : size == 128 ? write_usual_heads<128>
                                                  : write_usual_heads<256>,
                                    write, int64_t{write.step.token_count} * head_lanes);
    launch.grid.y = divide_up(heads, heads_together);
    launch.grid.z = write.count;
    return launch;
  }
  Launch launch = launch_elements("cache_write", write_heads, write,
                                  int64_t{write.step.token_count} * heads * head_lanes);
  launch.grid.y = write.count;
  return launch;
}

Launch launch_of(const ReadCache& read, const Hardware&) {
  return launch_elements(
      "cache_read", read_cache, read,
      int64_t{read.step.token_count} * read.count * read.cache.heads * read.cache.size);
}

}  // namespace myna::cuda
