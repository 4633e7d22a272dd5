#include "backends/vulkan/weights.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>
#include <future>
#include <utility>

#include "backends/vulkan/commands.h"
#include "base/system.h"

namespace myna::vulkan {
namespace {

/// What a thread packs and then sends in one submission.
constexpr size_t parcel_bytes = size_t{8} << 20;
constexpr size_t most_loading_threads = 16;

/// Tiles are numbered through the whole stack. Gives `TilePacker::largest_exponent`.
int pack_tiles(const Tensor& tensor, const Matrix& matrix, size_t first, size_t end,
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
  return packer.largest_exponent();
}

}  // namespace

float Matrix::half_factor() const { return std::ldexp(1.0F, 15 - largest_exponent); }

void Weights::add_pieces(size_t count, size_t item_bytes, const Send& send) {
  const size_t most = std::min<size_t>(parcel_bytes, context_.hardware().largest_allocation);
  const size_t at_once = std::max<size_t>(most / item_bytes, 1);
  for (size_t first = 0; first < count; first += at_once) {
    const size_t items = std::min(at_once, count - first), bytes = round_up(items * item_bytes, 16);
    if (parcels_.empty() || parcels_.back().bytes + bytes > most) parcels_.emplace_back();
    Parcel& parcel = parcels_.back();
    parcel.pieces.push_back(
        {send, first, items, std::exchange(parcel.bytes, parcel.bytes + bytes)});
  }
}

template <class Value>
Place Weights::add_plain(std::vector<Value> given) {
  const auto values = std::make_shared<const std::vector<Value>>(std::move(given));
  const Place place = arena_.take(values->size() * sizeof(Value));
  add_pieces(values->size(), sizeof(Value),
             [values, place](const Piece& piece, const Buffer& staging, const Commands& commands) {
               const size_t bytes = piece.count * sizeof(Value);
               std::memcpy(staging.data() + piece.offset, &(*values)[piece.first], bytes);
               commands.copy(staging.start() + piece.offset, place + piece.first * sizeof(Value),
                             bytes);
             });
  return place;
}

Place Weights::plain(int index) {
  if (const auto found = plain_.find(index); found != plain_.end()) return found->second;
  const Tensor& tensor = program_.weights[index].tensor;
  const Place place = holds_integers(tensor.type) ? add_plain(tensor_integers(tensor))
                                                  : add_plain(tensor_floats(tensor));
  return plain_[index] = place;
}

const Matrix& Weights::matrix(int index) {
  if (const auto found = matrices_.find(index); found != matrices_.end()) return found->second;
  const Tensor& tensor = program_.weights[index].tensor;
  const TileLayout layout(format_of(tensor.type), tensor.row_length());
  const size_t rows = tensor.shape.end()[-2];
  const size_t tiles = tensor.row_count() / rows * divide_up(rows, tile_rows);
  const Matrix& made =
      matrices_
          .emplace(index, Matrix{BlockArray(context_, arena_, tiles, layout.size), layout, rows})
          .first->second;
  add_pieces(tiles, layout.size,
             [this, index, &tensor, &made](const Piece& piece, const Buffer& staging,
                                           const Commands& commands) {
               admit_exponent(index,
                              pack_tiles(tensor, made, piece.first, piece.first + piece.count,
                                         staging.data() + piece.offset));
               made.tiles.write(commands, staging.start() + piece.offset, piece.first, piece.count);
             });
  return made;
}

void Weights::admit_exponent(int index, int exponent) {
  const std::scoped_lock lock(mutex_);
  Matrix& matrix = matrices_.at(index);
  if (!matrix.layout.is_bf16 || exponent <= matrix.largest_exponent) return;
  matrix.largest_exponent = exponent;
  factors_changed_ = true;
}

void Weights::send() {
  const std::vector<Parcel> parcels = std::exchange(parcels_, {});
  size_t largest = 0;
  for (const Parcel& parcel : parcels) largest = std::max(largest, parcel.bytes);
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    const Buffer staging(context_, largest, Buffer::Side::Host);
    for (size_t i = next++; i < parcels.size(); i = next++) {
      Commands commands(context_);
      for (const Piece& piece : parcels[i].pieces) piece.send(piece, staging, commands);
      commands.run();
    }
  };
  std::vector<std::future<void>> workers(
      std::min({parcels.size(), most_loading_threads, static_cast<size_t>(usable_cores())}));
  for (std::future<void>& worker : workers) worker = std::async(std::launch::async, work);
  for (std::future<void>& worker : workers) worker.get();
}

}  // namespace myna::vulkan
