// Routines on one row of floats.
#include "backends/cpu/kernels/math.h"
#include "backends/cpu/kernels/routines.h"

namespace myna::cpu::MYNA_ISA {
namespace {

/// Calls `work(first, left)` for each vector. In all but the last, `left` is the constant `lanes`.
template <class Work>
MYNA_INLINE void for_vectors(int count, Work&& work) {
  int first = 0;
  for (; first + lanes <= count; first += lanes) work(first, lanes);
  if (first < count) work(first, count - first);
}

float sum_row(const float* x, int count) {
  Floats total{};
  for_vectors(count, [&](int i, int left) { total += load_first(x + i, left); });
  return sum_of_lanes(total);
}

float maximum_of_row(const float* x, int count) {
  Floats highest = splat(-infinity);
  for_vectors(
      count, [&](int i, int left) { highest = most(highest, load_first(x + i, left, -infinity)); });
  return most_of_lanes(highest);
}

float dot_rows(const float* a, const float* b, int count) {
  Floats total{};
  for_vectors(count, [&](int i, int left) {
    total = fma(load_first(a + i, left), load_first(b + i, left), total);
  });
  return sum_of_lanes(total);
}

void normalize_row(const float* x, int count, float epsilon, bool centered, const float* scale,
                   const float* shift, float* out) {
  const float mean = centered ? sum_row(x, count) / count : 0;
  Floats squares{};
  for_vectors(count, [&](int i, int left) {
    const Floats deviation = load_first(x + i, left, mean) - mean;
    squares = fma(deviation, deviation, squares);
  });
  const float inverse = 1 / __builtin_sqrtf(sum_of_lanes(squares) / count + epsilon);
  for_vectors(count, [&](int i, int left) {
    Floats y = (load_first(x + i, left) - mean) * inverse;
    if (scale != nullptr) y *= load_first(scale + i, left);
    if (shift != nullptr) y += load_first(shift + i, left);
    store_first(out + i, left, y);
  });
}

template <int Step>
MYNA_INLINE void rotate_pairs(const float* __restrict x, const float* __restrict cos,
                              const float* __restrict sin, int pairs, float* __restrict out) {
  const int partner = Step == 2 ? 1 : pairs;
  for (int i = 0; i < pairs; ++i) {
    const float a = x[i * Step];
    const float b = x[i * Step + partner];
    out[i * Step] = a * cos[i] - b * sin[i];
    out[i * Step + partner] = b * cos[i] + a * sin[i];
  }
}

void rotate_row(const float* x, const float* cos, const float* sin, int pairs, bool adjacent,
                float* out) {
  if (adjacent) return rotate_pairs<2>(x, cos, sin, pairs, out);
  rotate_pairs<1>(x, cos, sin, pairs, out);
}

void scale_row(const float* x, float factor, int count, float* out) {
  for_vectors(count, [&](int i, int left) {
    store_first(out + i, left, load_first(x + i, left) * factor);
  });
}

void blend_rows(float* y, float y_factor, const float* x, float x_factor, int count) {
  for_vectors(count, [&](int i, int left) {
    store_first(y + i, left,
                fma(load_first(x + i, left), splat(x_factor), load_first(y + i, left) * y_factor));
  });
}

void weigh_rows(const float* const* x, const float* weights, int terms, int count, float* out) {
  for_vectors(count, [&](int i, int left) {
    Floats sum{};
    for (ptrdiff_t t = 0; t < terms; ++t)
      sum = fma(load_first(x[t] + i, left), load_first(weights + t * count + i, left), sum);
    store_first(out + i, left, sum);
  });
}

float exponentiate_row(float* x, int count, float shift) {
  Floats total{};
  for_vectors(count, [&](int i, int left) {
    const Floats power = load_first(x + i, left, -infinity) - shift;
    // Smaller shares change no sum, and would lead to subnormal products, which are slow. A NaN
    // passes through.
    const Floats share = power < -64.F ? Floats{} : power <= 0.F ? exp_in_range(power) : power;
    store_first(x + i, left, share);
    total += share;
  });
  return sum_of_lanes(total);
}

void soft_cap_row(float* x, int count, float cap) {
  for_vectors(count, [&](int i, int left) {
    store_first(x + i, left, cap * tanh(load_first(x + i, left) / cap));
  });
}

void narrow_f16_row(const float* x, int count, uint16_t* out) {
  for_vectors(count, [&](int i, int left) {
    const Halves bits = to_f16(load_first(x + i, left));
    __builtin_memcpy(out + i, &bits, left * sizeof(uint16_t));
  });
}

}  // namespace

void add_row_routines(Kernels& kernels) {
  kernels.sum = sum_row;
  kernels.maximum = maximum_of_row;
  kernels.dot = dot_rows;
  kernels.normalize = normalize_row;
  kernels.rotate = rotate_row;
  kernels.blend = blend_rows;
  kernels.weigh_rows = weigh_rows;
  kernels.exponentiate = exponentiate_row;
  kernels.soft_cap = soft_cap_row;
  kernels.scale = scale_row;
  kernels.narrow_f16 = narrow_f16_row;
}

}  // namespace myna::cpu::MYNA_ISA
