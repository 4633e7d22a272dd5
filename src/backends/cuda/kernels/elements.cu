// The primitives in which each element of the result is found by itself.
#include "backends/cuda/kernels/expression.cuh"
#include "backends/cuda/kernels/primitives.h"

namespace myna::cuda {
namespace {

/// The thread's place in rows of this width.
struct Place {
  int64_t index;
  int row, column;

  __device__ __forceinline__ explicit Place(int width) : index(thread_in_grid()) {
    row = index >> 32 ? static_cast<int>(index / width) : static_cast<unsigned>(index) / width;
    column = static_cast<int>(index - int64_t{row} * width);
  }
};

__global__ void finish_step(Finish) { take_turn(); }

__global__ void upload_batch(Upload upload) {
  take_turn();
  const auto* from = reinterpret_cast<const uint4*>(upload.from);
  auto* to = reinterpret_cast<uint4*>(upload.to);
  if (__syncthreads_or(threadIdx.x == 0 && to->y != 0)) {
    if (threadIdx.x == 0) to->y = 0;
    return;
  }
  // A short batch costs one trip over the bus, since its length is not waited for.
  to[threadIdx.x] = __ldcv(from + threadIdx.x);
  const int count = __ldcv(from).x / sizeof(uint4);
#pragma unroll 8
  for (int i = threadIdx.x + blockDim.x; i < count; i += blockDim.x) to[i] = __ldcv(from + i);
}

__global__ void map_elements(const __grid_constant__ Map map) {
  prefetch_floats(reinterpret_cast<const float*>(map.expression.instructions),
                  map.expression.length * sizeof(Instruction) / sizeof(float));
  take_turn();
  const Place place(map.width);
  if (place.row >= map.rows) return;
  int indices[Map::most_axes];
  unsigned rest = place.column;
#pragma unroll
  for (int axis = Map::most_axes - 1; axis >= 0; --axis) {
    indices[axis] = axis >= map.rank ? 0 : axis == 0 ? rest : rest % map.lengths[axis];
    if (axis > 0 && axis < map.rank) rest /= map.lengths[axis];
  }
  const auto read = [&](int number, Element element) {
    const Map::Argument& argument = map.arguments[number];
    int offset = 0;
#pragma unroll
    for (int axis = 0; axis < Map::most_axes; ++axis)
      offset += indices[axis] * argument.strides[axis];
    const std::byte* row = argument.rows.row(place.row);
    if (element == Element::Float)
      return Scalar{.real = reinterpret_cast<const float*>(row)[offset]};
    return Scalar{.integer = reinterpret_cast<const int64_t*>(row)[offset]};
  };
  const Scalar result = map.expression.length > 0
                            ? evaluate(map.expression, read)
                            : read(0, map.gives_integers ? Element::Integer : Element::Float);
  if (map.gives_integers) {
    reinterpret_cast<int64_t*>(map.output)[place.index] = result.integer;
  } else {
    reinterpret_cast<float*>(map.output)[place.index] = result.real;
  }
}

MYNA_ANYWHERE int fours_of(const Combine& combine) {
  return combine.output.staged.data ? round_up(combine.width, block_columns) / 4
                                    : divide_up(combine.width, 4);
}

__global__ void combine_elements(const __grid_constant__ Combine combine) {
  take_turn();
  const Place place(fours_of(combine));
  if (place.row >= combine.rows) return;
  const auto four = [&](const Floats& rows) {
    return rows.data ? load_four(rows.row(place.row), place.column * 4, combine.width) : float4{};
  };
  store_four(combine.output, place.row, place.column * 4, combine.width,
             activate(combine.activation, four(combine.first), four(combine.second)));
}

__global__ void copy_lines(const __grid_constant__ CopyLines copy) {
  take_turn();
  const Place place(copy.lines * copy.length);
  if (place.row >= copy.rows) return;
  const int64_t line = int64_t{place.row} * copy.lines + place.column / copy.length;
  copy_element(copy.output, line * copy.output_length + place.column % copy.length,
               copy.x.row(copy.indices ? copy.indices[place.row] : place.row), place.column,
               copy.element_bytes);
}

__global__ void gather(const __grid_constant__ Index task) {
  take_turn();
  const Place place(task.lines * task.count);
  if (place.row >= task.rows) return;
  const int64_t index = task.indices.row(place.row)[place.column];
  const bool inside = index >= 0 && index < task.length;
  copy_element(task.output, place.index, inside ? task.x.row(place.row) : nullptr,
               inside ? place.column / task.count * task.length + index : 0, task.element_bytes);
}

__global__ void scatter(const __grid_constant__ Index task) {
  take_turn();
  const Place place(task.lines * task.length);
  if (place.row >= task.rows) return;
  const int first = place.column / task.length * task.count, own = place.column % task.length;
  float value = reinterpret_cast<const float*>(task.x.row(place.row))[place.column];
  for (int i = first; i < first + task.count; ++i) {
    if (task.indices.row(place.row)[i] == own) value = task.values.row(place.row)[i];
  }
  reinterpret_cast<float*>(task.output)[place.index] = value;
}

__global__ void small_product(const __grid_constant__ SmallProduct product) {
  take_turn();
  const Place place(product.width);
  if (place.row >= product.rows) return;
  const int line = place.column / product.n;
  const float* a = product.a.row(place.row) + line * product.k;
  const float* b = product.b.row(place.row) +
                   (line / product.m * product.n + place.column % product.n) * product.k;
  float sum = 0;
  for (int i = 0; i < product.k; i += 4)
    sum += dot(load_four(a, i, product.k), load_four(b, i, product.k));
  product.output[place.index] = sum;
}

__global__ void pool_spans(const __grid_constant__ PoolSpans pool) {
  take_turn();
  const Place place(pool.width);
  if (place.row >= pool.rows) return;
  const int first = pool.spans[2 * place.row], count = pool.spans[2 * place.row + 1];
  float sum = 0;
  for (int token = first; token < first + count; ++token) sum += pool.x.row(token)[place.column];
  pool.output[place.index] = sum / count;
}

__global__ void rotate(const __grid_constant__ Rope rope) {
  take_turn();
  const Place place(rope.width);
  if (place.row >= rope.rows) return;
  const Rotation& rotation = rope.rotation;
  const float* x = rope.x.row(place.row) + place.column;
  const int within = place.column % rope.length - rotation.offset;
  float value = *x;
  if (within >= 0 && within < 2 * rotation.pairs) {
    const int pair = rotation.adjacent ? within / 2 : within % rotation.pairs;
    const int distance = rotation.adjacent ? 1 : rotation.pairs;
    const bool second = rotation.adjacent ? within % 2 : within >= rotation.pairs;
    value = value * rotation.cos.row(place.row)[pair] +
            (second ? x[-distance] : -x[distance]) * rotation.sin.row(place.row)[pair];
  }
  rope.output[place.index] = value;
}

}  // namespace

Launch launch_of(const Finish& finish, const Hardware&) {
  return make_launch("finish", finish_step, finish, 1, 1);
}

Launch launch_of(const Upload& upload, const Hardware&) {
  return make_launch("upload", upload_batch, upload, 1, Upload::least_bytes / sizeof(uint4));
}

Launch launch_of(const Map& map, const Hardware&) {
  return launch_elements("map", map_elements, map, int64_t{map.rows} * map.width);
}

Launch launch_of(const Combine& combine, const Hardware&) {
  return launch_elements("combine", combine_elements, combine,
                         int64_t{combine.rows} * fours_of(combine));
}

Launch launch_of(const CopyLines& copy, const Hardware&) {
  return launch_elements("copy", copy_lines, copy, int64_t{copy.rows} * copy.lines * copy.length);
}

Launch launch_of(const Index& index, const Hardware&) {
  const int64_t lines = int64_t{index.rows} * index.lines;
  return index.values.data ? launch_elements("scatter", scatter, index, lines * index.length)
                           : launch_elements("gather", gather, index, lines * index.count);
}

Launch launch_of(const SmallProduct& product, const Hardware&) {
  return launch_elements("product", small_product, product, int64_t{product.rows} * product.width);
}

Launch launch_of(const PoolSpans& pool, const Hardware&) {
  return launch_elements("pool_spans", pool_spans, pool, int64_t{pool.rows} * pool.width);
}

Launch launch_of(const Rope& rope, const Hardware&) {
  return launch_elements("rope", rotate, rope, int64_t{rope.rows} * rope.width);
}

}  // namespace myna::cuda
