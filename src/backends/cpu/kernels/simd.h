// Vectors of the machine's own width. The files of this folder are compiled once for each
// instruction set, in a namespace named by MYNA_ISA. They use no function of the standard library's
// headers, because the linker could keep a copy with instructions that the processor lacks.
#pragma once

#include <cstddef>
#include <cstdint>

#if defined(__AVX2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define MYNA_INLINE inline __attribute__((always_inline))
/// The same for a lambda.
#define MYNA_INLINED __attribute__((always_inline))
#define MYNA_UNROLL _Pragma("GCC unroll 32")

namespace myna::cpu::MYNA_ISA {

#if defined(__AVX512F__)
inline constexpr int lanes = 16;
inline constexpr int registers = 32;
#elif defined(__AVX2__)
inline constexpr int lanes = 8;
inline constexpr int registers = 16;
#elif defined(__aarch64__)
inline constexpr int lanes = 4;
inline constexpr int registers = 32;
#else
inline constexpr int lanes = 4;
inline constexpr int registers = 16;
#endif

using Floats = float __attribute__((vector_size(lanes * 4)));
using Ints = int32_t __attribute__((vector_size(lanes * 4)));
using Words = uint32_t __attribute__((vector_size(lanes * 4)));
using Halves = uint16_t __attribute__((vector_size(lanes * 2)));

template <class T>
MYNA_INLINE constexpr T least(T a, T b) {
  return b < a ? b : a;
}

template <class T>
MYNA_INLINE constexpr T most(T a, T b) {
  return a < b ? b : a;
}

template <class Vector = Floats>
MYNA_INLINE Vector load(const void* from) {
  Vector vector;
  __builtin_memcpy(&vector, from, sizeof vector);
  return vector;
}

template <class Vector>
MYNA_INLINE void store(void* to, Vector vector) {
  __builtin_memcpy(to, &vector, sizeof vector);
}

MYNA_INLINE Floats splat(float value) { return value - Floats{}; }
MYNA_INLINE Ints splat_int(int32_t value) { return value + Ints{}; }
MYNA_INLINE Floats to_floats(Ints x) { return __builtin_convertvector(x, Floats); }

/// The first `count` floats, if that is less than a vector, and `fill` in the other lanes.
MYNA_INLINE Floats load_first(const float* from, int64_t count, float fill = 0) {
  if (count >= lanes) return load(from);
#if defined(__AVX512F__)
  return _mm512_mask_loadu_ps(splat(fill), (1U << count) - 1, from);
#else
  Floats vector = splat(fill);
  for (int i = 0; i < count; ++i) vector[i] = from[i];
  return vector;
#endif
}

MYNA_INLINE void store_first(float* to, int64_t count, Floats vector) {
  if (count >= lanes) return store(to, vector);
#if defined(__AVX512F__)
  _mm512_mask_storeu_ps(to, (1U << count) - 1, vector);
#else
  for (int i = 0; i < count; ++i) to[i] = vector[i];
#endif
}

/// a * b + c
MYNA_INLINE Floats fma(Floats a, Floats b, Floats c) {
#if defined(__AVX512F__)
  return _mm512_fmadd_ps(a, b, c);
#elif defined(__AVX2__)
  return _mm256_fmadd_ps(a, b, c);
#elif defined(__aarch64__)
  return vfmaq_f32(c, a, b);
#else
  return a * b + c;
#endif
}

MYNA_INLINE Floats from_bf16(Halves bits) {
  return (Floats)(__builtin_convertvector(bits, Words) << 16);
}

MYNA_INLINE Floats from_f16(Halves bits) {
#if defined(__AVX512F__)
  return _mm512_maskz_cvtph_ps(0xffff, (__m256i)bits);
#elif defined(__AVX2__)
  return _mm256_cvtph_ps((__m128i)bits);
#elif defined(__aarch64__)
  return vcvt_f32_f16((float16x4_t)bits);
#else
  const Words wide = __builtin_convertvector(bits, Words);
  const Words magnitude = (wide & 0x7fff) << 13;
  const Words finite = (Words)((Floats)magnitude * 0x1p112F);
  return (Floats)((magnitude >= 0x0f800000 ? magnitude | 0x7f800000 : finite) | (wide & 0x8000)
                                                                                    << 16);
#endif
}

MYNA_INLINE Halves to_f16(Floats x) {
#if defined(__AVX512F__)
  return (Halves)_mm512_maskz_cvtps_ph(0xffff, x, _MM_FROUND_TO_NEAREST_INT);
#elif defined(__AVX2__)
  return (Halves)_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT);
#elif defined(__aarch64__)
  return (Halves)vcvt_f16_f32(x);
#else
  const Words magnitude = (Words)x & 0x7fffffff;
  Words bits = (magnitude - 0x38000000 + 0xfff + (magnitude >> 13 & 1)) >> 13;
  bits = magnitude < 0x38800000 ? (Words)((Floats)magnitude + 0.5F) & 0x7ff : bits;
  bits = magnitude >= 0x477ff000 ? Words{} + 0x7c00 : bits;
  bits = magnitude > 0x7f800000 ? Words{} + 0x7e00 : bits;
  return __builtin_convertvector(bits | ((Words)x >> 16 & 0x8000), Halves);
#endif
}

template <int... Lane>
struct LaneList {};
template <int Count, int... Lane>
struct MakeLanes : MakeLanes<Count - 1, Count - 1, Lane...> {};
template <int... Lane>
struct MakeLanes<0, Lane...> : LaneList<Lane...> {};

/// Lane i of the result is lane i ^ Distance.
template <int Distance, class Vector, int... Lane>
MYNA_INLINE Vector exchange(Vector x, LaneList<Lane...>) {
  return __builtin_shufflevector(x, x, (Lane ^ Distance)...);
}

/// Alternate lanes of a and b, from lane `First` of each.
template <int First, class Vector, int... Lane>
MYNA_INLINE Vector zip(Vector a, Vector b, LaneList<Lane...>) {
  return __builtin_shufflevector(a, b, (First + Lane / 2 + Lane % 2 * lanes)...);
}

/// Combines all lanes as a tree.
template <int Distance = lanes / 2, class Vector, class Combine>
MYNA_INLINE auto fold(Vector x, Combine combine) {
  if constexpr (Distance == 0) {
    return x[0];
  } else {
    return fold<Distance / 2>(combine(x, exchange<Distance>(x, MakeLanes<lanes>{})), combine);
  }
}

template <class Vector>
MYNA_INLINE auto sum_of_lanes(Vector x) {
  return fold(x, [](Vector a, Vector b) { return a + b; });
}

template <class Vector>
MYNA_INLINE auto most_of_lanes(Vector x) {
  return fold(x, [](Vector a, Vector b) { return most(a, b); });
}

MYNA_INLINE void transpose(Words (&rows)[lanes]) {
  MYNA_UNROLL
  for (int round = 1; round < lanes; round *= 2) {
    Words zipped[lanes];
    MYNA_UNROLL
    for (int i = 0; i < lanes / 2; ++i) {
      zipped[2 * i] = zip<0>(rows[i], rows[i + lanes / 2], MakeLanes<lanes>{});
      zipped[2 * i + 1] = zip<lanes / 2>(rows[i], rows[i + lanes / 2], MakeLanes<lanes>{});
    }
    MYNA_UNROLL
    for (int i = 0; i < lanes; ++i) rows[i] = zipped[i];
  }
}

/// A number known at compile time, as an argument.
template <int Value>
struct Count {
  static constexpr int value = Value;
};

/// Calls `work(Count<n>, first)` to cover `count` items, with n as large as `Most` allows.
template <int Most, class Work>
MYNA_INLINE void in_tiles(int count, Work&& work, int first = 0) {
  for (; first + Most <= count; first += Most) work(Count<Most>{}, first);
  if constexpr (Most > 1) in_tiles<Most - 1>(count, work, first);
}

/// The same with sizes that halve, which takes less code and is as fast where `count` is large.
template <int Most, class Work>
MYNA_INLINE void in_halving_tiles(int count, Work&& work, int first = 0) {
  for (; first + Most <= count; first += Most) work(Count<Most>{}, first);
  if constexpr (Most > 1) in_halving_tiles<Most / 2>(count, work, first);
}

}  // namespace myna::cpu::MYNA_ISA
