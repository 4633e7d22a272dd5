#include "backends/vulkan/tiling.h"

#include <algorithm>
#include <bit>

namespace myna::vulkan {
namespace {

/// Vulkan does not say how large a device is. These keep a large card busy, and cost a small one
/// little.
constexpr size_t wanted_groups = 128;
constexpr size_t wanted_threads = size_t{1} << 17;

constexpr size_t most_streamed_lines = 24;

constexpr uint32_t nvidia_vendor = 0x10de;

/// With this many threads for each row of a tile, a group is whole subgroups of any size.
constexpr size_t least_splits = 4;
/// What streamed.glsl keeps besides its lines: sums and squares, and the orders of the experts.
constexpr size_t streamed_bytes_a_thread = 5;
constexpr size_t streamed_other_bytes = 4 * most_ranked_experts + 256;

bool takes_dot_products(const Hardware& hardware, const Matrix& matrix) {
  return hardware.has_dot_products && matrix.layout.format->integers != nullptr;
}

size_t panel_groups(const ProductShape& shape, const Panels& panels) {
  const size_t matrices = std::max<size_t>(shape.experts, 1);
  return divide_up(shape.matrix.rows, panels.rows) * matrices *
         divide_up(shape.lines, matrices * panels.lines);
}

Panels cooperative_panels(const Hardware& hardware, const ProductShape& shape) {
  const size_t lanes = hardware.lanes, each = shape.lines / std::max<size_t>(shape.experts, 1);
  const auto fitted = [&](Panels panels) {
    const size_t bytes = (panels.rows + panels.lines) * (4 * panels.round_units + 1) * 16;
    if (bytes + 256 > hardware.shared_bytes()) panels.round_units = 1;
    return panels;
  };
  // Software takes long to compile large panels, and is no faster with them.
  if (hardware.is_software()) return {32, 32, 2 * lanes, 32, 1};
  const Panels small{64, 32, 4 * lanes, 32, 2};
  if (shape.experts > 0) {
    // With room to spare, few experts need a second block.
    const size_t lines = std::min<size_t>(round_up(each + each / 4, 32), 160);
    return fitted({128, lines, 8 * lanes, 32, 2});
  }
  // Only NVIDIA's cards are known to have the registers for 64 by 64 sums in a subgroup.
  const Panels large = hardware.properties.vendorID == nvidia_vendor
                           ? fitted({128, 128, 4 * lanes, 64, 2})
                           : fitted({128, 128, 8 * lanes, 32, 2});
  const Panels medium = fitted({128, 64, 8 * lanes, 32, 2});
  if (each > 64 && panel_groups(shape, large) >= 2 * wanted_groups) return large;
  return each > 32 && panel_groups(shape, medium) >= wanted_groups / 2 ? medium : small;
}

}  // namespace

bool is_streamed(size_t lines, size_t experts) {
  return lines <= (experts == 0 ? most_streamed_lines : 4 * experts);
}

bool can_mix(const Hardware& hardware, size_t chosen) {
  return tile_rows * least_splits * chosen <= std::min<size_t>(hardware.most_threads, 1024);
}

Streaming choose_streaming(const Hardware& hardware, const ProductShape& shape) {
  const TileLayout& layout = shape.matrix.layout;
  const size_t tiles = divide_up(shape.matrix.rows, tile_rows);
  Streaming how{.lines = shape.experts > 0 ? 1 : std::min<size_t>(std::bit_ceil(shape.lines), 4)};
  // A group prepares its lines itself, so with tiles to spare it takes two.
  how.tiles = tiles * shape.lines >= 2048 && shape.parts == 1 ? 2 : 1;

  const size_t slab_rows = how.tiles * shape.parts * tile_rows;
  const size_t groups = divide_up(tiles, how.tiles) * divide_up(shape.lines, how.lines);
  const size_t units_each =
      std::clamp<size_t>(groups * slab_rows * layout.units / wanted_threads, 1, 8);
  const size_t most_threads =
      std::min<size_t>(hardware.most_threads, how.lines > 1            ? 256
                                              : groups > wanted_groups ? 512
                                                                       : 1024);
  const size_t most_splits =
      std::max(most_threads / slab_rows / least_splits, size_t{1}) * least_splits;
  const size_t splits =
      std::min(round_up(divide_up(layout.units, units_each), least_splits), most_splits);
  how.threads = splits * slab_rows;
  const size_t ahead = layout.code_bits > 8 ? 32 / layout.code_bits : layout.code_bits > 4 ? 2 : 4;
  how.ahead = std::min(hardware.is_software() ? 1 : ahead, divide_up(layout.units, splits));

  const auto fits = [&](size_t lines, size_t unit_bytes) {
    const size_t staged = (shape.mixes ? shape.parts : lines) * layout.units * unit_bytes;
    return staged + lines * how.threads * streamed_bytes_a_thread + streamed_other_bytes <=
           hardware.shared_bytes();
  };
  how.uses_integers = takes_dot_products(hardware, shape.matrix) && fits(1, byte_unit_bytes);
  while (how.uses_integers && !fits(how.lines, byte_unit_bytes)) how.lines /= 2;
  how.can_norm = (how.uses_integers || fits(how.lines, unit_columns * sizeof(float)));
  how.groups = divide_up(tiles, how.tiles) * divide_up(shape.lines, how.lines);
  return how;
}

LineForm choose_line_form(const Hardware& hardware, const Matrix& matrix) {
  if (hardware.matrices && matrix.layout.code_bits <= 16) return LineForm::Halves;
  return takes_dot_products(hardware, matrix) ? LineForm::Bytes : LineForm::Floats;
}

Panels choose_panels(const Hardware& hardware, const ProductShape& shape) {
  if (choose_line_form(hardware, shape.matrix) == LineForm::Halves) {
    return cooperative_panels(hardware, shape);
  }
  const Panels large{128, 64}, medium{128, 32}, small{64, 16};
  const size_t each = shape.lines / std::max<size_t>(shape.experts, 1);
  if (each > 32 && panel_groups(shape, large) >= wanted_groups) return large;
  return each > 16 && panel_groups(shape, medium) >= wanted_groups ? medium : small;
}

}  // namespace myna::vulkan
