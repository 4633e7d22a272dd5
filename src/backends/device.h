// What every back end provides: a device turns a program into a plan, and the plan runs batches.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "backends/batch.h"
#include "graph/program.h"

namespace myna {

struct PlanOptions {
  // The most that one batch may hold.
  int max_tokens = 512;
  int max_outputs = 1;  ///< Also limits spans.
  int max_sequences = 1;
  int max_positions = 4096;  ///< The longest sequence.

  std::vector<int> pages;  ///< For each pool.
  int slots = 1;
  TensorType key_type = TensorType::F16;
  TensorType value_type = TensorType::F16;

  /// If not 0, the CPU leaves routed experts and lookup tables on the drive, and keeps this much of
  /// them in memory.
  size_t drive_cache_bytes = 0;
};

/// The type in which a cache is stored: F32, F16, BF16, Q8_0 or Q4_0. Any other type, or one whose
/// blocks do not divide a head, is an error.
TensorType cache_type(const Cache& cache, const PlanOptions& options);
/// The memory of one page of a pool, and of one slot, over all layers.
size_t page_bytes(const Program& program, int pool, const PlanOptions& options);
size_t slot_bytes(const Program& program);
/// The share of one cache, and of one slot, in those.
size_t cache_page_bytes(const Cache& cache, const PlanOptions& options);
size_t slot_bytes(const Slot& slot);

/// Throws unless the batch is consistent and within the plan's limits, so that kernels can trust
/// it.
void check_batch(const Program& program, const PlanOptions& options, int entry, const Batch& batch);

/// How many rows a value has in this batch; a constant has one.
inline int row_count(const Batch& batch, Rows rows) {
  if (rows == Rows::None) return 1;
  return static_cast<int>(rows == Rows::Tokens    ? batch.tokens.size()
                          : rows == Rows::Outputs ? batch.outputs.size()
                                                  : batch.spans.size());
}

/// A page of a pool, or a slot.
struct StateBlock {
  static constexpr int slots = -1;
  int pool = slots;
  int index = 0;
};

struct OperationTime {
  std::string name;
  int64_t calls = 0;
  double seconds = 0;
};

class StackWriter;

/// Owns the weights and the sequence state on a device. One thread uses it at a time.
class Plan {
 public:
  virtual ~Plan() = default;

  virtual StepResults run(int entry, const Batch& batch) = 0;

  /// Copies within a pool, or between slots.
  virtual void copy_state(StateBlock from, int to) = 0;
  /// `page_bytes` or `slot_bytes` of them, in a layout that only this back end reads.
  virtual void save_state(StateBlock block, std::span<std::byte> bytes) = 0;
  virtual void restore_state(StateBlock block, std::span<const std::byte> bytes) = 0;

  /// Times each operation from now on, which may slow the steps.
  virtual void start_profile() = 0;
  virtual std::vector<OperationTime> finish_profile() = 0;

  /// Null where the device cannot replace members of its stacks.
  virtual StackWriter* stack_writer() { return nullptr; }
};

class Device {
 public:
  virtual ~Device() = default;

  /// As `--device` takes it.
  virtual std::string name() const = 0;
  /// The hardware and the kernels chosen for it.
  virtual std::string description() const = 0;
  virtual size_t free_memory() const = 0;
  /// An estimate of what its driver takes for this process, which `free_memory` leaves out.
  virtual size_t driver_bytes() const { return 0; }
  /// Measures how many bytes a second the device reads from its memory. Takes up to a second.
  virtual double measure_bandwidth() = 0;

  /// What a matrix, a stack or a table takes in the device's own layout.
  virtual size_t matrix_bytes(const Tensor& matrix) const { return matrix.bytes(); }
  /// The plan keeps what it needs of the program and the device.
  virtual std::unique_ptr<Plan> compile(const Program& program, const PlanOptions& options) = 0;
};

struct DeviceOptions {
  int threads = 0;  ///< 0: one for each usable core.
};

/// "auto" (a GPU if there is one), "cpu" or "none", "cpu:avx2" and the like to force an instruction
/// set, "cuda" or "cuda0", or "reference". Ignores case.
std::unique_ptr<Device> open_device(std::string_view name, const DeviceOptions& options = {});

}  // namespace myna
