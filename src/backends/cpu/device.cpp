#include "backends/cpu/device.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>

#include "backends/cpu/instruction_set.h"
#include "backends/cpu/plan.h"
#include "base/error.h"
#include "base/system.h"

namespace myna::cpu {
namespace {

constexpr int most_threads = 1024;

/// The most that any of several passes does in a second. `pass()` gives how much it did.
template <class Pass>
double best_rate(Pass&& pass) {
  double best = 0;
  for (int i = 0; i < 6; ++i) {
    const auto start = std::chrono::steady_clock::now();
    const auto amount = static_cast<double>(pass());
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    best = std::max(best, amount / seconds.count());
  }
  return best;
}

class CpuDevice final : public Device {
 public:
  CpuDevice(const Kernels& kernels, int threads) : kernels_(kernels), threads_(threads) {}

  std::string name() const override { return "cpu"; }
  std::string description() const override {
    return fmt::format("{}, {} kernels, {} thread{}", processor_name(), kernels_.name, threads_,
                       threads_ == 1 ? "" : "s");
  }
  size_t free_memory() const override { return available_memory(); }

  /// Over more memory than any cache holds.
  double measure_bandwidth() override {
    constexpr size_t piece_bytes = size_t{4} << 20;
    const size_t pieces = std::clamp<size_t>(available_memory() / 4 / piece_bytes, 1, 192);
    const PageBuffer memory(pieces * piece_bytes, PageBuffer::Pages::Huge);
    ThreadPool pool(threads_);
    const auto for_pieces = [&](auto&& work) {
      pool.for_each(static_cast<int>(pieces),
                    [&](int piece, int) { work(memory.data() + piece * piece_bytes); });
    };
    for_pieces([](std::byte* piece) { std::memset(piece, 1, piece_bytes); });
    return best_rate([&] {
      for_pieces(
          [&](std::byte* piece) { kernels_.read_memory(piece, piece_bytes, kernels_.streams); });
      return memory.size();
    });
  }

  double measure_arithmetic() const {
    ThreadPool pool(threads_);
    return best_rate([&] {
      std::atomic<int64_t> products = 0;
      pool.for_each(64 * threads_, [&](int, int) { products += kernels_.multiply_bytes(50'000); });
      return 2 * products;
    });
  }

  std::unique_ptr<Plan> compile(const Program& program, const PlanOptions& options) override {
    // The rest is left for sequence state and for the pages of the file that are being read.
    return cpu::compile(program, options, {kernels_, threads_, available_memory() / 10 * 9});
  }

 private:
  Kernels kernels_;
  int threads_;
};

}  // namespace

std::unique_ptr<Device> open(std::string_view instruction_set, const DeviceOptions& options) {
  require(options.threads <= most_threads, "{} threads are more than the limit of {}",
          options.threads, most_threads);
  return std::make_unique<CpuDevice>(load_kernels(instruction_set),
                                     options.threads > 0 ? options.threads : usable_cores());
}

double measure_arithmetic(const Device& device) {
  const auto* processor = dynamic_cast<const CpuDevice*>(&device);
  return processor == nullptr ? 0 : processor->measure_arithmetic();
}

}  // namespace myna::cpu
