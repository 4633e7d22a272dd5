// The sizes and checks that all back ends share.
#include "backends/device.h"

#include <algorithm>

#include "base/error.h"

namespace myna {
namespace {

struct PoolUse {
  bool at_own_positions = false;
  bool whole_source = false;
};

std::vector<PoolUse> pool_uses(const Program& program, const Graph& graph) {
  std::vector<PoolUse> uses(program.pools.size());
  const auto use_of = [&](int cache) -> PoolUse& { return uses[program.caches[cache].pool]; };
  for (const Node& node : graph.nodes) {
    if (const auto* write = node.as<op::CacheWrite>()) use_of(write->cache).at_own_positions = true;
    if (const auto* read = node.as<op::CacheRead>()) use_of(read->cache).at_own_positions = true;
    if (const auto* attention = node.as<op::Attention>()) {
      PoolUse& use = use_of(attention->keys);
      (attention->mode == op::Attention::Mode::Cross ? use.whole_source : use.at_own_positions) =
          true;
    }
  }
  return uses;
}

void check_pages(std::span<const int32_t> pages, int pool_size, int first_position, int end) {
  if (end == 0) return;
  const int count = (end + page_tokens - 1) / page_tokens;
  require(count <= std::ssize(pages), "a sequence of {} positions has only {} pages", end,
          pages.size());
  for (int i = first_position / page_tokens; i < count; ++i) {
    require(pages[i] >= 0 && pages[i] < pool_size, "page {} is outside its pool", pages[i]);
  }
}

void check_sequence(const Program& program, const PlanOptions& options,
                    std::span<const PoolUse> uses, const SequenceStep& sequence) {
  require(sequence.count >= 1 && sequence.position >= 0 && sequence.source_length >= 0 &&
              std::max<int64_t>(int64_t{sequence.position} + sequence.count,
                                sequence.source_length) <= options.max_positions,
          "{} tokens from position {} do not fit the plan's {} positions", sequence.count,
          sequence.position, options.max_positions);
  require(program.slots.empty() || (sequence.slot >= 0 && sequence.slot < options.slots),
          "slot {} is outside the plan's {}", sequence.slot, options.slots);
  require(sequence.pages.size() == uses.size(), "a sequence needs a page table for each pool");
  for (size_t pool = 0; pool < uses.size(); ++pool) {
    const int window = program.pools[pool].window;
    if (uses[pool].at_own_positions) {
      check_pages(sequence.pages[pool], options.pages[pool],
                  window == 0 ? 0 : std::max(sequence.position - window + 1, 0),
                  sequence.position + sequence.count);
    }
    if (uses[pool].whole_source) {
      require(sequence.source_length > 0, "cross-attention needs a source that has been encoded");
      check_pages(sequence.pages[pool], options.pages[pool], 0, sequence.source_length);
    }
  }
}

}  // namespace

TensorType cache_type(const Cache& cache, const PlanOptions& options) {
  using enum TensorType;
  if (cache.role == Cache::Role::Exact) return F32;
  const TensorType type = cache.role == Cache::Role::Keys ? options.key_type : options.value_type;
  const Format& format = format_of(type);
  require(type == F32 || type == F16 || type == BF16 || type == Q8_0 || type == Q4_0,
          "a cache cannot be stored as {}: choose f32, f16, bf16, q8_0 or q4_0", format.name);
  require(cache.size % format.block_values == 0,
          "a {} cache needs heads whose size is a multiple of {}, but this model's is {}",
          format.name, format.block_values, cache.size);
  return type;
}

size_t page_bytes(const Program& program, int pool, const PlanOptions& options) {
  size_t bytes = 0;
  for (const Cache& cache : program.caches) {
    if (cache.pool == pool) bytes += cache_page_bytes(cache, options);
  }
  return bytes;
}

size_t cache_page_bytes(const Cache& cache, const PlanOptions& options) {
  return format_of(cache_type(cache, options)).bytes(cache.size) * cache.heads *
         (page_tokens / cache.stride);
}

size_t slot_bytes(const Slot& slot) {
  return element_count(slot.shape) *
         (slot.element == Element::Float ? sizeof(float) : sizeof(int64_t));
}

size_t slot_bytes(const Program& program) {
  size_t bytes = 0;
  for (const Slot& slot : program.slots) bytes += slot_bytes(slot);
  return bytes;
}

void check_batch(const Program& program, const PlanOptions& options, int entry,
                 const Batch& batch) {
  require(entry >= 0 && entry < std::ssize(program.entries), "the model lacks this entry point");
  require(options.pages.size() == program.pools.size(), "the plan needs a size for each page pool");
  const auto check_count = [](std::string_view what, size_t count, int limit) {
    require(count <= static_cast<size_t>(limit), "a batch has {} {}, but the plan allows {}", count,
            what, limit);
  };
  check_count("tokens", batch.tokens.size(), options.max_tokens);
  check_count("sequences", batch.sequences.size(), options.max_sequences);
  check_count("outputs", batch.outputs.size(), options.max_outputs);
  check_count("spans", batch.spans.size(), options.max_outputs);

  const std::vector<PoolUse> uses = pool_uses(program, program.entries[entry]);
  int64_t tokens = 0;
  for (const SequenceStep& sequence : batch.sequences) {
    check_sequence(program, options, uses, sequence);
    tokens += sequence.count;
  }
  require(tokens > 0 && tokens == std::ssize(batch.tokens),
          "a batch has {} tokens, but its sequences take {}", batch.tokens.size(), tokens);
  for (const Node& node : program.entries[entry].nodes) {
    const auto* input = node.as<op::Input>();
    if (input == nullptr || input->kind != op::Input::Kind::Given) continue;
    require((input->column + node.width()) * given_rows(batch) <= std::ssize(batch.embeddings),
            "a batch lacks the rows that its entry point is given");
  }
  int32_t previous = -1;
  for (const int32_t output : batch.outputs) {
    require(output > previous && output < tokens,
            "a batch's outputs must be ascending tokens of it");
    previous = output;
  }
  for (const TokenSpan& span : batch.spans) {
    require(span.first >= 0 && span.count >= 1 && span.count <= tokens - span.first,
            "a span lies outside its batch");
  }
}

}  // namespace myna
