// What rank 0 and the other ranks say to each other. Every rank is the same version of the program,
// so plain structures go as their bytes.
#pragma once

#include <cstring>
#include <map>
#include <type_traits>

#include "backends/device.h"

namespace myna::ranks {

/// Rank 0 asks, and the other answers all but Quit: first whether it failed, then the error or the
/// outcome.
enum class Order {
  Describe,
  FreeMemory,
  MeasureBandwidth,
  MatrixBytes,
  Compile,
  Release,
  Run,
  CopyState,
  SaveState,
  RestoreState,
  StartProfile,
  FinishProfile,
  Quit,
};

class Writer {
 public:
  template <class... Plain>
  Writer& put(const Plain&... values) {
    static_assert((std::is_trivially_copyable_v<Plain> && ...));
    (put_bytes(std::as_bytes(std::span(&values, 1))), ...);
    return *this;
  }

  /// A string, or a vector or span of plain values.
  template <class List>
  Writer& put_list(const List& list) {
    static_assert(std::is_trivially_copyable_v<typename List::value_type>);
    put(list.size());
    put_bytes(std::as_bytes(std::span(list.data(), list.size())));
    return *this;
  }

  std::span<const std::byte> bytes() const { return bytes_; }

 private:
  void put_bytes(std::span<const std::byte> bytes);

  std::vector<std::byte> bytes_;
};

/// Throws if the message ends too soon.
class Reader {
 public:
  explicit Reader(std::span<const std::byte> message) : rest_(message) {}

  template <class... Plain>
  void get(Plain&... values) {
    (std::memcpy(static_cast<void*>(&values), take(1, sizeof values), sizeof values), ...);
  }

  template <class Plain>
  Plain next() {
    Plain value{};
    get(value);
    return value;
  }

  template <class List>
  void get_list(List& list) {
    const auto count = next<size_t>();
    constexpr size_t each = sizeof(typename List::value_type);
    const std::byte* bytes = take(count, each);
    list.resize(count);
    if (count > 0) std::memcpy(static_cast<void*>(list.data()), bytes, count * each);
  }

 private:
  const std::byte* take(size_t count, size_t each);

  std::span<const std::byte> rest_;
};

/// Equal on two ranks only if they have one protocol, and models of the same shapes and types.
std::string identify(const Program& whole);

/// A part's weights go as their numbers in the whole program, which every rank has opened itself.
using WeightNumbers = std::map<const TensorData*, int>;
void write_program(Writer& out, const Program& part, const WeightNumbers& numbers);
Program read_program(Reader& in, const Program& whole);

void write_options(Writer& out, const PlanOptions& options);
PlanOptions read_options(Reader& in);

/// A batch with the memory that it points to.
struct HeldBatch {
  Batch batch;
  std::vector<std::vector<int32_t>> page_tables;
  std::vector<float> embeddings;
};

void write_batch(Writer& out, const Batch& batch);
void read_batch(Reader& in, HeldBatch& held);

}  // namespace myna::ranks
