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
