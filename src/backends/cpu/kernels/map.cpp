// Runs an expression over blocks of elements. Each instruction is one tight loop over a block that
// stays in the nearest cache, so the cost of choosing the loop is shared by hundreds of elements.
#include "backends/cpu/kernels/math.h"
#include "backends/cpu/kernels/routines.h"
#include "graph/integers.h"

namespace myna::cpu::MYNA_ISA {
namespace {

constexpr int block_elements = 512;

union alignas(64) Register {
  float reals[block_elements];
  int64_t integers[block_elements];
};

/// Part of the task's rows and columns.
struct Block {
  int64_t row, column, rows, columns;
};

template <class T>
void copy_run(T* to, const T* from, int64_t count) {
  if constexpr (sizeof(T) == sizeof(float)) {
    for (int64_t i = 0; i < count; i += lanes)
      store_first(to + i, count - i, load_first(from + i, count - i));
  } else {
    __builtin_memcpy(to, from, count * sizeof(T));
  }
}

/// The block's elements side by side: where they already are, or copied into `buffer`.
template <class T>
const T* read_argument(const MapOperand& operand, const Block& block, T* buffer) {
  const T* from = static_cast<const T*>(operand.data) + block.row * operand.row_stride +
                  block.column * operand.column_stride;
  if (operand.column_stride == 1 && (block.rows == 1 || operand.row_stride == block.columns))
    return from;
  for (int64_t row = 0; row < block.rows; ++row, from += operand.row_stride) {
    T* to = buffer + row * block.columns;
    if (operand.column_stride == 1) {
      copy_run(to, from, block.columns);
    } else if (operand.column_stride == 0) {
      const T value = *from;
      for (int64_t i = 0; i < block.columns; ++i) to[i] = value;
    } else {
      for (int64_t i = 0; i < block.columns; ++i) to[i] = from[i * operand.column_stride];
    }
  }
  return buffer;
}

void run_on_floats(Function function, const float* a, const float* b, const float* c, int count,
                   float* out) {
  const auto vectors = [&](auto&& compute) __attribute__((always_inline)) {
    for (int i = 0; i < count; i += lanes) {
      const int left = count - i;
      store(out + i,
            compute(load_first(a + i, left), load_first(b + i, left), load_first(c + i, left)));
    }
  };
  const auto scalars = [&](auto&& compute) {
    for (int i = 0; i < count; ++i) out[i] = compute(a[i], b[i]);
  };
  const auto truth = [](Ints holds) { return to_floats(holds & 1); };
  using enum Function;
  using V = Floats;
  switch (function) {
    case Negate: return vectors([](V x, V, V) { return -x; });
    case Abs: return vectors([](V x, V, V) { return abs(x); });
    case Exp: return vectors([](V x, V, V) { return exp(x); });
    case Tanh: return vectors([](V x, V, V) { return tanh(x); });
    case Erf: return vectors([](V x, V, V) { return erf(x); });
    case Sigmoid: return vectors([](V x, V, V) { return sigmoid(x); });
    case Softplus: return vectors([](V x, V, V) { return softplus(x); });
    case Silu: return vectors([](V x, V, V) { return silu(x); });
    case Gelu: return vectors([](V x, V, V) { return gelu(x); });
    case GeluTanh: return vectors([](V x, V, V) { return gelu_tanh(x); });
    case Add: return vectors([](V x, V y, V) { return x + y; });
    case Subtract: return vectors([](V x, V y, V) { return x - y; });
    case Multiply: return vectors([](V x, V y, V) { return x * y; });
    case Divide: return vectors([](V x, V y, V) { return x / y; });
    case Min: return vectors([](V x, V y, V) { return least(x, y); });
    case Max: return vectors([](V x, V y, V) { return most(x, y); });
    case Less: return vectors([&](V x, V y, V) { return truth(x < y); });
    case LessEqual: return vectors([&](V x, V y, V) { return truth(x <= y); });
    case Equal: return vectors([&](V x, V y, V) { return truth(x == y); });
    case Select: return vectors([](V x, V y, V z) { return x != 0.F ? y : z; });
    case Floor: return scalars([](float x, float) { return __builtin_floorf(x); });
    case Sqrt: return scalars([](float x, float) { return __builtin_sqrtf(x); });
    case Log: return scalars([](float x, float) { return __builtin_logf(x); });
    case Sin: return scalars([](float x, float) { return __builtin_sinf(x); });
    case Cos: return scalars([](float x, float) { return __builtin_cosf(x); });
    case Power: return scalars([](float x, float y) { return __builtin_powf(x, y); });
    case FloorDivide: return scalars([](float x, float y) { return __builtin_floorf(x / y); });
    case Modulo: return scalars([](float x, float y) { return x - __builtin_floorf(x / y) * y; });
    default: return;
  }
}

/// Gives the instruction's results for the block, given those of the earlier instructions.
const void* run_instruction(const MapTask& task, const Instruction& instruction, const Block& block,
                            const void* const* earlier, Register& out) {
  const int count = static_cast<int>(block.rows * block.columns);
  const bool real = instruction.element == Element::Float;
  const auto reals = [&](int i) {
    return static_cast<const float*>(earlier[instruction.operands[i]]);
  };
  const auto integers = [&](int i) {
    return static_cast<const int64_t*>(earlier[instruction.operands[i]]);
  };
  if (instruction.function == Function::Argument) {
    const MapOperand& operand = task.arguments[instruction.operands[0]];
    if (real) return read_argument(operand, block, out.reals);
    return read_argument(operand, block, out.integers);
  }
  if (instruction.function == Function::Constant) {
    for (int i = 0; real && i < count; i += lanes) store(out.reals + i, splat(instruction.real));
    for (int i = 0; !real && i < count; ++i) out.integers[i] = instruction.integer;
  } else if (instruction.function == Function::ToFloat) {
    for (int i = 0; i < count; ++i) out.reals[i] = static_cast<float>(integers(0)[i]);
  } else if (instruction.function == Function::ToInteger) {
    for (int i = 0; i < count; ++i) out.integers[i] = truncate_to_integer(reals(0)[i]);
  } else if (real) {
    const int last = operand_count(instruction.function) - 1;
    run_on_floats(instruction.function, reals(0), reals(least(1, last)), reals(last), count,
                  out.reals);
  } else {
    const int last = operand_count(instruction.function) - 1;
    for (int i = 0; i < count; ++i) {
      out.integers[i] = apply_to_integers(instruction.function, integers(0)[i],
                                          integers(least(1, last))[i], integers(last)[i]);
    }
  }
  return &out;
}

template <class T>
void write_block(const MapTask& task, const Block& block, const void* results) {
  T* to = static_cast<T*>(task.out) + block.row * task.out_stride + block.column;
  for (int64_t row = 0; row < block.rows; ++row) {
    copy_run(to + row * task.out_stride, static_cast<const T*>(results) + row * block.columns,
             block.columns);
  }
}

}  // namespace

void map(const MapTask& task) {
  // The padding keeps the registers from all falling into the same sets of the cache.
  struct alignas(64) {
    Register value;
    std::byte padding[320];
  } file[max_expression_length];
  const void* results[max_expression_length];
  const int64_t columns = least<int64_t>(task.columns, block_elements);
  const int64_t rows = block_elements / columns;
  for (int64_t row = 0; row < task.rows; row += rows) {
    for (int64_t column = 0; column < task.columns; column += columns) {
      const Block block{row, column, least(rows, task.rows - row),
                        least(columns, task.columns - column)};
      for (int i = 0; i < task.length; ++i) {
        results[i] = run_instruction(task, task.instructions[i], block, results, file[i].value);
      }
      const int last = task.length - 1;
      if (task.instructions[last].element == Element::Float) {
        write_block<float>(task, block, results[last]);
      } else {
        write_block<int64_t>(task, block, results[last]);
      }
    }
  }
}

}  // namespace myna::cpu::MYNA_ISA
