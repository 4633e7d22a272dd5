#include "backends/cpu/kernels/grid_blocks.h"

#include "backends/cpu/kernels/matrix_loops.h"

namespace myna::cpu::MYNA_ISA {
namespace {

using Signs = GridLayout::Signs;

/// Four numbers of each of a vector's rows: the first and third, then the second and fourth.
struct EntryNumbers {
  uint16_t pairs[2][lanes][2];
};

/// Joins the low bytes and the high bits of eight steps of numbers. Gives where they end.
template <int HighBits>
const std::byte* read_numbers(const std::byte* low, EntryNumbers (*numbers)[strip_vectors]) {
  const std::byte* high = low + plane_bytes(8, run_steps);
  MYNA_UNROLL
  for (int step = 0; step < run_steps; ++step) {
    for (int v = 0; v < strip_vectors; ++v) {
      const Words bytes = read_step<8>(low + v * sizeof(Words), run_steps, step);
      Words tops{};
      if constexpr (HighBits > 0)
        tops = read_step<HighBits>(high + v * sizeof(Words), run_steps, step);
      store(numbers[step][v].pairs[0], (bytes & 0x00ff00ff) | (tops << 8 & 0xff00ff00));
      store(numbers[step][v].pairs[1], (bytes >> 8 & 0x00ff00ff) | (tops & 0xff00ff00));
    }
  }
  return high + plane_bytes(HighBits, run_steps);
}

#if defined(__AVX2__) && !defined(__AVX512F__)
template <int FromSecond>
MYNA_INLINE Words blend(Words first, Words second) {
  return (Words)_mm256_blend_epi32((__m256i)first, (__m256i)second, FromSecond);
}
#endif

/// Two entries for each row.
struct EntryPair {
  Words first, second;
};

MYNA_INLINE EntryPair look_up_entries(const uint32_t* entries, const uint16_t (&pairs)[lanes][2]) {
#if defined(__AVX512F__)
  const auto gather = [&](Words numbers) {
    return (Words)_mm512_mask_i32gather_epi32(__m512i{}, 0xffff, (__m512i)numbers, entries, 4);
  };
  return {gather(load<Words>(pairs) & 0xffff), gather(load<Words>(pairs) >> 16)};
#elif defined(__AVX2__)
  // The gather instruction is slower on AMD, and far slower on Intel with its microcode patched.
  // Loads are the limit, so the numbers come four at a time.
  const auto entry = [&](uint64_t number) MYNA_INLINED {
    return (Words)splat_int(static_cast<int32_t>(entries[number]));
  };
  const auto two_rows = [&](int row) MYNA_INLINED {
    auto four = load<uint64_t>(pairs[row]);
    asm("" : "+r"(four));
    return EntryPair{blend<0xaa>(entry(four & 0xffff), entry(four >> 32 & 0xffff)),
                     blend<0xaa>(entry(static_cast<uint32_t>(four) >> 16), entry(four >> 48))};
  };
  const auto four_rows = [&](int row) MYNA_INLINED {
    const EntryPair low = two_rows(row), high = two_rows(row + 2);
    return EntryPair{blend<0xcc>(low.first, high.first), blend<0xcc>(low.second, high.second)};
  };
  const EntryPair low = four_rows(0), high = four_rows(4);
  return {blend<0xf0>(low.first, high.first), blend<0xf0>(low.second, high.second)};
#else
  EntryPair found;
  MYNA_UNROLL
  for (int row = 0; row < lanes; ++row) {
    found.first[row] = entries[pairs[row][0]];
    found.second[row] = entries[pairs[row][1]];
  }
  return found;
#endif
}

template <bool HalfEntries, Signs Kind>
void write_codes(const uint32_t* entries, const EntryNumbers (*numbers)[strip_vectors],
                 const std::byte* signs, std::byte* codes) {
  constexpr uint32_t sign_bits = 0x88888888;
#pragma GCC unroll 1
  for (int run = 0; run < block_runs; ++run, codes += plane_bytes(4, run_steps)) {
#pragma GCC unroll 1
    for (int v = 0; v < strip_vectors; ++v) {
      Words run_signs{};
      if constexpr (Kind == Signs::OfValues) {
        run_signs = read_step<8>(signs + v * sizeof(Words), block_runs, run);
      } else if constexpr (Kind == Signs::OfGroups) {
        const auto fields = load<Words>(signs + v * sizeof(Words));
        run_signs = (Words)((Ints)(fields << (28 - run % 4 * 8 - run / 4 * 4)) >> 31) & sign_bits;
      }
      const auto write = [&](int i, Words word) MYNA_INLINED {
        word |= Kind == Signs::OfValues ? run_signs << (3 - i) & sign_bits : run_signs;
        store(codes + i * strip_step_bytes + v * sizeof(Words), word);
      };
      MYNA_UNROLL
      for (int i = 0; i < 2; ++i) {
        if constexpr (HalfEntries) {
          const EntryPair low = look_up_entries(entries, numbers[2 * run + i][v].pairs[0]);
          const EntryPair high = look_up_entries(entries, numbers[2 * run + i][v].pairs[1]);
          write(2 * i, low.first | high.first << 4);
          write(2 * i + 1, low.second | high.second << 4);
        } else {
          const EntryPair words = look_up_entries(entries, numbers[run][v].pairs[i]);
          write(i, words.first);
          write(i + 2, words.second);
        }
      }
    }
  }
}

}  // namespace

const std::byte* expand_grid_block(const MatrixLayout& layout, const std::byte* block,
                                   ExpandedGridBlock& out) {
  const GridLayout& grid = layout.grid;
  __builtin_memcpy(out.bytes, block, strip_scale_bytes);
  const std::byte* fields = block + strip_scale_bytes;
  const int field_steps = layout.group_values == 16 ? 4 : 2;
  const uint32_t magnitudes = grid.signs == Signs::OfGroups ? mask_of_bytes(3) : mask_of_bytes(4);
  std::byte* to = out.bytes + strip_scale_bytes;
  for (int step = 0; step < field_steps; ++step) {
    for (int v = 0; v < strip_vectors; ++v, to += sizeof(Words)) {
      const Words values = read_step<4>(fields + v * sizeof(Words), field_steps, step) & magnitudes;
      store(to, 2 * values + mask_of_bytes(1));
    }
  }

  using ReadNumbers = const std::byte* (*)(const std::byte*, EntryNumbers(*)[strip_vectors]);
  static constexpr ReadNumbers by_bits[] = {read_numbers<0>, read_numbers<1>, read_numbers<2>,
                                            read_numbers<3>, read_numbers<4>};
  alignas(64) EntryNumbers numbers[2 * block_runs][strip_vectors];
  const std::byte* next = by_bits[grid.high_bits](fields + plane_bytes(4, field_steps), numbers);
  if (grid.half_entries) {
    next = by_bits[grid.high_bits](next, numbers + block_runs);
    write_codes<true, Signs::OfValues>(grid.entries, numbers, next, to);
  } else if (grid.signs == Signs::OfValues) {
    write_codes<false, Signs::OfValues>(grid.entries, numbers, next, to);
  } else if (grid.signs == Signs::OfGroups) {
    write_codes<false, Signs::OfGroups>(grid.entries, numbers, fields, to);
  } else {
    write_codes<false, Signs::None>(grid.entries, numbers, nullptr, to);
  }
  return out.bytes;
}

}  // namespace myna::cpu::MYNA_ISA
