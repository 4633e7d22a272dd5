#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/selftest/cases.h"

namespace myna::selftest {

std::vector<std::byte> random_blocks(const Format& format, int64_t count,
                                     std::mt19937_64& generator) {
  constexpr int kinds = 61;
  std::vector<std::byte> pool(static_cast<size_t>(kinds) * format.block_bytes);
  std::vector<float> values(format.block_values);
  const auto is_useful = [&] {
    const float squares = std::inner_product(values.begin(), values.end(), values.begin(), 0.F);
    return squares > 0.25F * values.size() && squares < 4.F * values.size();
  };
  for (std::byte* block = pool.data(); block < pool.data() + pool.size();
       block += format.block_bytes) {
    do {
      std::generate_n(block, format.block_bytes,
                      [&] { return static_cast<std::byte>(generator()); });
      format.decode(block, format.block_values, values.data());
    } while (!is_useful());
  }
  std::vector<std::byte> blocks(format.bytes(count));
  for (size_t at = 0; at < blocks.size(); at += format.block_bytes) {
    std::copy_n(&pool[generator() % kinds * format.block_bytes], format.block_bytes, &blocks[at]);
  }
  return blocks;
}

ValueId CaseBuilder::random(const Shape& shape, float deviation, float mean, TensorType type) {
  std::normal_distribution<float> normal(mean, deviation);
  std::vector<float> values(element_count(shape));
  for (float& value : values) value = normal(generator_);
  return constant(tensor_from_floats(shape, values, type));
}

ValueId CaseBuilder::matrix(const Shape& shape, TensorType type) {
  const Format& format = format_of(type);
  if (format.encode != nullptr)
    return random(shape, 1 / std::sqrt(static_cast<float>(shape.back())), 0, type);
  return constant(
      tensor_from_bytes(type, shape, random_blocks(format, element_count(shape), generator_)));
}

ValueId CaseBuilder::row_of_table(ValueId table, const Shape& shape) {
  return reshape(lookup(table, token_ids()), shape);
}

ValueId CaseBuilder::rows(const Shape& shape, float deviation, float mean) {
  return row_of_table(random({vocabulary, element_count(shape)}, deviation, mean), shape);
}

ValueId CaseBuilder::integer_rows(const Shape& shape, int64_t lowest, int64_t highest) {
  std::uniform_int_distribution<int64_t> uniform(lowest, highest);
  std::vector<int64_t> values(vocabulary * element_count(shape));
  for (int64_t& value : values) value = uniform(generator_);
  return row_of_table(constant(tensor_from_integers({vocabulary, element_count(shape)}, values)),
                      shape);
}

int CaseBuilder::cached(ValueId x, Cache::Role role, const PagePool& pool, int stride) {
  const Shape shape = node(x).shape;
  const int cache = add_cache(
      owner_, {static_cast<int>(shape[0]), static_cast<int>(shape[1]), role, 0, stride}, pool);
  write_cache(cache, x);
  return cache;
}

std::vector<Case> all_cases() {
  std::vector<Case> cases;
  add_row_cases(cases);
  add_matrix_cases(cases);
  add_state_cases(cases);
  add_layer_cases(cases);
  return cases;
}

}  // namespace myna::selftest
