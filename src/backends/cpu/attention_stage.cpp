// Attention over paged caches. Keys are taken in segments at fixed positions; each gives a softmax
// of its own, and these are merged in order. Whether one thread or several go through a query's
// segments, and which other queries go with it, therefore changes no bit.
#include <algorithm>
#include <cmath>

#include "backends/cpu/stage.h"

namespace myna::cpu {
namespace {

constexpr int segment_keys = 4 * page_tokens;
// Off a power of two, so that the rows of scores spread over the cache.
constexpr int score_stride = segment_keys + 16;
constexpr int tile_queries = 48;
constexpr int tasks_for_each_thread = 4;

struct KeyRange {
  int first;
  int end;

  KeyRange within(int low, int high) const { return {std::max(first, low), std::min(end, high)}; }
  bool empty() const { return first >= end; }
};

/// A softmax over some keys: the highest score, and the sum of exp(score - highest).
struct Normalizer {
  float highest = -INFINITY;
  float total = 0;
};

/// Some tokens of one sequence, with the query heads that share one head of the caches.
struct QueryTile {
  const SequenceStep* sequence;
  int first_token;
  int tokens;
  int cache_head;
  KeyRange keys;

  int first_segment() const { return keys.first / segment_keys; }
  int segments() const { return (keys.end - 1) / segment_keys - first_segment() + 1; }
};

/// One segment's result for each query of a tile.
struct Partial {
  Normalizer* normalizers;
  float* values;
};

class AttentionStage {
 public:
  AttentionStage(const StageContext& context, ValueId value)
      : machine_(context.machine),
        frame_(context.frame),
        options_(*context.graph.nodes[value].as<op::Attention>()),
        keys_(context.caches[options_.keys]),
        values_(context.caches[options_.values]),
        out_(context.operand(Buffer{value})) {
    const Node& node = context.graph.nodes[value];
    query_ = context.operand(node, op::Attention::Query);
    sinks_ = context.operand(node, op::Attention::Sinks).row(0);
    slopes_ = context.operand(node, op::Attention::Slopes).row(0);
    bias_ = context.operand(node, op::Attention::Bias);
    if (bias_.data != nullptr) bias_extent_ = context.input(node, op::Attention::Bias).shape[1];
    cache_heads_ = context.program.caches[options_.keys].heads;
    key_size_ = context.program.caches[options_.keys].size;
    value_size_ = static_cast<int>(node.shape[1]);
    group_ = static_cast<int>(node.shape[0]) / cache_heads_;
    tile_tokens_ = std::max(tile_queries / group_, 1);
  }

  void operator()() {
    make_tiles();
    const int count = static_cast<int>(tiles_.size());
    if (machine_.pool.size() > 1 && count < tasks_for_each_thread * machine_.pool.size() &&
        std::ranges::any_of(tiles_, [](const QueryTile& tile) { return tile.segments() > 1; })) {
      return run_by_segments();
    }
    machine_.pool.for_each(count, [&](int index, int thread) {
      const QueryTile& tile = tiles_[index];
      const Workspace workspace = workspace_of(tile, thread);
      scale_queries(tile, workspace);
      merge_segments(tile, workspace, [&](int segment) {
        attend(tile, segment, workspace, workspace.partial);
        return workspace.partial;
      });
    });
  }

 private:
  struct Workspace {
    float* queries;
    float* scores;
    float* page;
    Partial partial;
    Partial merged;
  };

  int query_count(const QueryTile& tile) const { return tile.tokens * group_; }
  size_t partial_floats(const QueryTile& tile) const {
    return round_up(query_count(tile) * (value_size_ + 2), 16);
  }
  Partial partial_at(const QueryTile& tile, float* memory) const {
    return {reinterpret_cast<Normalizer*>(memory + query_count(tile) * value_size_), memory};
  }

  Workspace workspace_of(const QueryTile& tile, int thread) const {
    const size_t queries = round_up(query_count(tile) * key_size_, 16);
    const size_t scores = static_cast<size_t>(query_count(tile)) * score_stride;
    const size_t partial = partial_floats(tile);
    float* memory = machine_.scratch[thread].general.floats(
        queries + scores + 2 * partial +
        std::max(keys_.scratch_floats(), values_.scratch_floats()));
    float* partials = memory + queries + scores;
    return {memory, memory + queries, partials + 2 * partial, partial_at(tile, partials),
            partial_at(tile, partials + partial)};
  }

  KeyRange visible_keys(int token) const {
    using Mode = op::Attention::Mode;
    const SequenceStep& sequence = frame_.sequence(token);
    const int position = frame_.position(token);
    const KeyRange all{0, options_.mode == Mode::Causal  ? position + 1
                          : options_.mode == Mode::Cross ? sequence.source_length
                                                         : sequence.position + sequence.count};
    const int window = std::min(options_.window, all.end);
    return window == 0 ? all : all.within(position - window + 1, position + window);
  }

  void make_tiles() {
    tiles_.clear();
    for (size_t index = 0; index < frame_.batch->sequences.size(); ++index) {
      const SequenceStep& sequence = frame_.batch->sequences[index];
      for (int head = 0; head < cache_heads_; ++head) {
        // Later tokens see more keys, so they go first and the threads finish together.
        for (int end = sequence.count; end > 0; end -= tile_tokens_) {
          const int tokens = std::min(tile_tokens_, end);
          const int first = frame_.first_token[index] + end - tokens;
          tiles_.push_back({&sequence,
                            first,
                            tokens,
                            head,
                            {visible_keys(first).first, visible_keys(first + tokens - 1).end}});
        }
      }
    }
  }

  /// With too few tiles to keep the threads busy, each segment is a task.
  void run_by_segments() {
    struct Task {
      const QueryTile* tile;
      int segment;
      size_t offset;
    };
    std::vector<Task> tasks;
    std::vector<size_t> offsets;
    size_t floats = 0;
    for (const QueryTile& tile : tiles_) {
      offsets.push_back(floats);
      for (int i = 0; i < tile.segments(); ++i, floats += partial_floats(tile)) {
        tasks.push_back({&tile, tile.first_segment() + i, floats});
      }
    }
    float* memory = machine_.shared_scratch.floats(floats);
    machine_.pool.for_ranges(
        static_cast<int>(tasks.size()), 64, [&](int begin, int end, int thread) {
          for (const Task& task : std::span(tasks).subspan(begin, end - begin)) {
            const Workspace workspace = workspace_of(*task.tile, thread);
            scale_queries(*task.tile, workspace);
            attend(*task.tile, task.segment, workspace,
                   partial_at(*task.tile, memory + task.offset));
          }
        });
    machine_.pool.for_each(static_cast<int>(tiles_.size()), [&](int index, int thread) {
      const QueryTile& tile = tiles_[index];
      merge_segments(tile, workspace_of(tile, thread), [&](int segment) {
        return partial_at(tile, memory + offsets[index] +
                                    (segment - tile.first_segment()) * partial_floats(tile));
      });
    });
  }

  void scale_queries(const QueryTile& tile, const Workspace& workspace) const {
    const int width = group_ * key_size_;
    for (int i = 0; i < tile.tokens; ++i) {
      machine_.kernels.scale(query_.row(tile.first_token + i) + tile.cache_head * width,
                             options_.scale, width, workspace.queries + i * width);
    }
  }

  void attend(const QueryTile& tile, int segment, const Workspace& workspace,
              const Partial& partial) const {
    const int start = segment * segment_keys;
    const KeyRange keys = tile.keys.within(start, start + segment_keys);
    if (keys.empty()) {
      std::fill_n(partial.normalizers, query_count(tile), Normalizer{});
      return;
    }
    const int first_page = keys.first / page_tokens;
    const int end_page = static_cast<int>(divide_up(keys.end, page_tokens));
    const SequenceStep& sequence = *tile.sequence;
    const int queries = query_count(tile);
    const auto rows_of = [&](int page) {
      return KeyRange{keys.first - page * page_tokens, keys.end - page * page_tokens}.within(
          0, page_tokens);
    };

    const int pages = end_page - first_page;
    // Each product fetches half of each page of the pair that is read after its own.
    const auto multiply = [&](PageProduct product, int turn) {
      for (int i = 0; i < 2; ++i)
        product.upcoming[i] = half_page(tile, first_page, pages, turn / 2 * 2 + 2 + i, turn % 2);
      if (product.upcoming[1] == nullptr) product.upcoming[1] = product.upcoming[0];
      machine_.kernels.page_product(product);
    };
    const KeyRange scored{first_page * page_tokens,
                          static_cast<int>(round_up(keys.end, pane_columns))};

    if (segment == tile.first_segment()) fetch_first_pages(tile, keys);
    for (int page = first_page; page < end_page; ++page) {
      const KeyRange rows = rows_of(page);
      const HeadPage stored =
          keys_.keys(sequence, page, tile.cache_head, rows.first, rows.end, workspace.page);
      multiply({workspace.queries, key_size_, queries, stored.data, stored.is_f16, stored.stride,
                stored.pane_stride, key_size_, static_cast<int>(round_up(rows.end, pane_columns)),
                workspace.scores + (page * page_tokens - start), score_stride, true},
               page - first_page);
    }
    for (int query = 0; query < queries; ++query) {
      partial.normalizers[query] = weigh_keys(
          tile, query, scored, workspace.scores + query * score_stride + (scored.first - start));
    }
    for (int page = first_page; page < end_page; ++page) {
      const KeyRange rows = rows_of(page);
      const HeadPage stored =
          values_.values(sequence, page, tile.cache_head, rows.first, rows.end, workspace.page);
      multiply(
          {workspace.scores + (page * page_tokens + rows.first - start), score_stride, queries,
           stored.data, stored.is_f16, stored.stride, stored.pane_stride, rows.end - rows.first,
           value_size_, partial.values, value_size_, page == first_page},
          pages + page - first_page);
    }
  }

  /// A segment reads its `pages` of keys, then those of values, and then comes the next one's keys.
  /// Gives half of the page that has this `turn`, or null after the tile's last.
  const std::byte* half_page(const QueryTile& tile, int first_page, int pages, int turn,
                             int half) const {
    const CachePages& cache = turn / pages == 1 ? values_ : keys_;
    const int page = first_page + (turn < pages ? turn : turn - pages);
    if (page * page_tokens >= tile.keys.end) return nullptr;
    return cache.stored(*tile.sequence, page, tile.cache_head) + half * cache.head_bytes() / 2;
  }

  /// No earlier product has fetched the first pair.
  void fetch_first_pages(const QueryTile& tile, KeyRange keys) const {
    const int page = keys.first / page_tokens;
    const int rows = std::min(keys.end - page * page_tokens, page_tokens);
    const bool alone = keys.end <= (page + 1) * page_tokens;
    const std::byte* first = keys_.stored(*tile.sequence, page, tile.cache_head);
    const std::byte* second = alone ? values_.stored(*tile.sequence, page, tile.cache_head)
                                    : keys_.stored(*tile.sequence, page + 1, tile.cache_head);
    const size_t bytes = keys_.head_bytes() / page_tokens * round_up(rows, pane_columns);
    for (size_t line = 0; line < bytes; line += 64) {
      __builtin_prefetch(first + line, 0, 2);
      __builtin_prefetch(second + line, 0, 2);
    }
  }

  /// Turns one query's scores for the keys of `span` into weights, 0 for those it cannot see.
  Normalizer weigh_keys(const QueryTile& tile, int query, KeyRange span, float* scores) const {
    const Kernels& kernels = machine_.kernels;
    const int token = tile.first_token + query / group_;
    const int length = span.end - span.first;
    const KeyRange seen = visible_keys(token).within(span.first, span.end);
    float highest = -INFINITY;
    if (!seen.empty()) {
      float* own = scores + (seen.first - span.first);
      adjust_scores(token, tile.cache_head * group_ + query % group_, seen, own);
      std::fill(scores, own, -INFINITY);
      std::fill(scores + (seen.end - span.first), scores + length, -INFINITY);
      highest = kernels.maximum(scores, length);
    }
    if (highest != -INFINITY) return {highest, kernels.exponentiate(scores, length, highest)};
    std::fill_n(scores, length, 0.F);
    return {};
  }

  void adjust_scores(int token, int head, KeyRange keys, float* scores) const {
    const int count = keys.end - keys.first;
    if (options_.soft_cap != 0) machine_.kernels.soft_cap(scores, count, options_.soft_cap);
    const int distance = frame_.position(token) - keys.first;
    for (int i = 0; slopes_ != nullptr && i < count; ++i)
      scores[i] -= slopes_[head] * std::abs(distance - i);
    if (bias_.data == nullptr) return;
    const float* bias = bias_.row(token) + head * bias_extent_;
    for (int i = 0; i < count; ++i) {
      scores[i] += bias[std::clamp<int64_t>(int64_t{options_.bias_origin} + distance - i, 0,
                                            bias_extent_ - 1)];
    }
  }

  /// `partial_of(segment)` is called for each segment in order.
  template <class PartialOf>
  void merge_segments(const QueryTile& tile, const Workspace& workspace,
                      PartialOf&& partial_of) const {
    const Kernels& kernels = machine_.kernels;
    const Partial& merged = workspace.merged;
    const int queries = query_count(tile);
    std::fill_n(merged.values, queries * value_size_, 0.F);
    for (int query = 0; query < queries; ++query) {
      merged.normalizers[query] =
          sinks_ == nullptr ? Normalizer{}
                            : Normalizer{sinks_[tile.cache_head * group_ + query % group_], 1};
    }
    for (int i = 0; i < tile.segments(); ++i) {
      const Partial partial = partial_of(tile.first_segment() + i);
      for (int query = 0; query < queries; ++query) {
        Normalizer& all = merged.normalizers[query];
        const Normalizer added = partial.normalizers[query];
        if (added.total == 0) continue;
        const float gap = std::abs(added.highest - all.highest);
        const float lesser = gap > 64 ? 0 : std::exp(-gap);
        const float old_factor = added.highest > all.highest ? lesser : 1;
        const float new_factor = added.highest > all.highest ? 1 : lesser;
        kernels.blend(merged.values + query * value_size_, old_factor,
                      partial.values + query * value_size_, new_factor, value_size_);
        all = {std::max(all.highest, added.highest),
               all.total * old_factor + added.total * new_factor};
      }
    }
    for (int query = 0; query < queries; ++query) {
      float* out = out_.row(tile.first_token + query / group_) +
                   (tile.cache_head * group_ + query % group_) * value_size_;
      kernels.scale(merged.values + query * value_size_, 1 / merged.normalizers[query].total,
                    value_size_, out);
    }
  }

  Machine& machine_;
  const Frame& frame_;
  op::Attention options_;
  const CachePages& keys_;
  const CachePages& values_;
  Operand out_;
  Operand query_;
  Operand bias_;
  const float* sinks_ = nullptr;
  const float* slopes_ = nullptr;
  int64_t bias_extent_ = 0;
  int cache_heads_ = 0;
  int key_size_ = 0;
  int value_size_ = 0;
  int group_ = 0;  ///< Query heads for each head of the caches.
  int tile_tokens_ = 0;
  std::vector<QueryTile> tiles_;
};

}  // namespace

Stage make_attention_stage(const StageContext& context, ValueId value) {
  return {"attention", AttentionStage(context, value)};
}

}  // namespace myna::cpu
