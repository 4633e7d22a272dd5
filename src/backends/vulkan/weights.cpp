#include "backends/vulkan/weights.h"

#include <algorithm>
#include <future>

#include "backends/vulkan/commands.h"
#include "base/system.h"

namespace myna::vulkan {
namespace {

constexpr size_t staged_bytes = size_t{64} << 20;

/// Tiles are numbered through the whole stack.
void pack_tiles(const Tensor& tensor, const Matrix& matrix, size_t first, size_t end,
                std::byte* tiles) {
  const size_t in_matrix = divide_up(matrix.rows, tile_rows);
  const auto first_row_of = [&](size_t tile) {
    return static_cast<int64_t>(tile / in_matrix * matrix.rows + tile % in_matrix * tile_rows);
  };
  TilePacker packer(matrix.layout);
  std::vector<std::byte> scratch;
  for (size_t tile = first; tile < end; ++tile, tiles += matrix.layout.size) {
    const int64_t count = first_row_of(tile + 1) - first_row_of(tile);
    packer.pack(tensor.data->rows(first_row_of(tile), count, scratch), count, tiles);
  }
  tensor.data->release(first_row_of(first), first_row_of(end) - first_row_of(first));
}

void pack_in_parallel(const Tensor& tensor, const Matrix& matrix, size_t first, size_t count,
                      std::byte* tiles) {
  static const size_t cores = usable_cores();
  const size_t share = std::max(divide_up(count, cores), divide_up(1 << 18, matrix.layout.size));
  std::vector<std::future<void>> shares;
  for (size_t at = 0; at < count; at += share) {
    shares.push_back(
        std::async(count > share ? std::launch::async : std::launch::deferred, [&, at] {
          pack_tiles(tensor, matrix, first + at, first + std::min(at + share, count),
                     tiles + at * matrix.layout.size);
        }));
  }
  for (std::future<void>& done : shares) done.get();
}

}  // namespace

std::byte* Weights::stage(size_t bytes) {
  if (!staging_ || staging_->size() < bytes) staging_.emplace(context_, bytes, Buffer::Side::Host);
  return staging_->data();
}

void Weights::send_staged(Place to, size_t bytes) {
  if (!staging_) return;
  Commands commands(context_);
  commands.copy(staging_->start(), to, bytes);
  commands.run();
}

Place Weights::send_plain(std::span<const std::byte> bytes) {
  const Place place = arena_.take(bytes.size());
  for (size_t at = 0; at < bytes.size(); at += staged_bytes) {
    const size_t count = std::min(staged_bytes, bytes.size() - at);
    std::copy_n(&bytes[at], count, stage(count));
    send_staged(place + at, count);
  }
  return place;
}

Place Weights::plain(int index) {
  if (const auto found = plain_.find(index); found != plain_.end()) return found->second;
  const Tensor& tensor = program_.weights[index].tensor;
  const auto send = [&](const auto& values) {
    return send_plain(std::as_bytes(std::span(values)));
  };
  const Place place =
      holds_integers(tensor.type) ? send(tensor_integers(tensor)) : send(tensor_floats(tensor));
  return plain_[index] = place;
}

const Matrix& Weights::matrix(int index) {
  if (const auto found = matrices_.find(index); found != matrices_.end()) return found->second;
  const Tensor& tensor = program_.weights[index].tensor;
  const TileLayout layout(format_of(tensor.type), tensor.row_length());
  const size_t rows = tensor.shape.end()[-2];
  const size_t tiles = tensor.row_count() / rows * divide_up(rows, tile_rows);
  const Matrix made{arena_.take(tiles * layout.size), layout, rows};
  const size_t at_once = divide_up(staged_bytes, layout.size);
  for (size_t first = 0; first < tiles; first += at_once) {
    const size_t count = std::min(at_once, tiles - first);
    pack_in_parallel(tensor, made, first, count, stage(count * layout.size));
    send_staged(made.place + first * layout.size, count * layout.size);
  }
  return matrices_.emplace(index, made).first->second;
}

}  // namespace myna::vulkan
