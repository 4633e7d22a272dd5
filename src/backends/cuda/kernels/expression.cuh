// The interpreter of element-wise expressions. Every thread follows the same instructions, so its
// branches never diverge.
#pragma once

#include "backends/cuda/kernels/common.cuh"

namespace myna::cuda {

union Scalar {
  float real;
  int64_t integer;
};

__device__ __forceinline__ float sigmoid(float x) { return __fdividef(1, 1 + __expf(-x)); }
__device__ __forceinline__ float4 sigmoid(float4 x) {
  return {sigmoid(x.x), sigmoid(x.y), sigmoid(x.z), sigmoid(x.w)};
}
__device__ __forceinline__ float silu(float x) { return x * sigmoid(x); }
__device__ __forceinline__ float gelu(float x) { return 0.5F * x * (1 + erff(x * 0.70710678F)); }
inline constexpr float gelu_linear = 1.5957691216F, gelu_cubic = gelu_linear * 0.044715F;
__device__ __forceinline__ float gelu_tanh(float x) {
  return x * sigmoid(x * (gelu_linear + gelu_cubic * x * x));
}

__device__ __forceinline__ float real_function(Function function, float a, float b, float c) {
  switch (function) {
    case Function::Negate: return -a;
    case Function::Abs: return fabsf(a);
    case Function::Floor: return floorf(a);
    case Function::Sqrt: return sqrtf(a);
    case Function::Exp: return expf(a);
    case Function::Log: return logf(a);
    case Function::Sin: return sinf(a);
    case Function::Cos: return cosf(a);
    case Function::Tanh: return tanhf(a);
    case Function::Erf: return erff(a);
    case Function::Sigmoid: return sigmoid(a);
    case Function::Softplus: return fmaxf(a, 0) + log1pf(expf(-fabsf(a)));
    case Function::Silu: return silu(a);
    case Function::Gelu: return gelu(a);
    case Function::GeluTanh: return gelu_tanh(a);
    case Function::Add: return a + b;
    case Function::Subtract: return a - b;
    case Function::Multiply: return a * b;
    case Function::FloorDivide: return floorf(a / b);
    case Function::Modulo: {
      const float rest = fmodf(a, b);
      return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    case Function::Min: return fminf(a, b);
    case Function::Max: return fmaxf(a, b);
    case Function::Less: return a < b;
    case Function::LessEqual: return a <= b;
    case Function::Equal: return a == b;
    case Function::Divide: return a / b;
    case Function::Power: return powf(a, b);
    case Function::Select: return a != 0 ? b : c;
    default: return a;
  }
}

__device__ __forceinline__ int64_t integer_function(Function function, int64_t a, int64_t b,
                                                    int64_t c) {
  const uint64_t left = a, right = b;
  switch (function) {
    case Function::Negate: return 0 - left;
    case Function::Abs: return a < 0 ? 0 - left : left;
    case Function::Add: return left + right;
    case Function::Subtract: return left - right;
    case Function::Multiply: return left * right;
    case Function::FloorDivide:
    case Function::Modulo: {
      if (b == 0) return 0;
      uint64_t quotient = b == -1 ? 0 - left : a / b;
      if (quotient * right != left && (a < 0) != (b < 0)) --quotient;
      return function == Function::FloorDivide ? quotient : left - quotient * right;
    }
    case Function::Min: return a < b ? a : b;
    case Function::Max: return a < b ? b : a;
    case Function::Less: return a < b;
    case Function::LessEqual: return a <= b;
    case Function::Equal: return a == b;
    case Function::And: return a & b;
    case Function::Or: return a | b;
    case Function::Xor: return a ^ b;
    case Function::ShiftLeft: return right < 64 ? left << right : 0;
    case Function::ShiftRight: return right < 64 ? left >> right : 0;
    case Function::Select: return a != 0 ? b : c;
    default: return a;
  }
}

/// `argument(number, element)` gives a Scalar.
template <class Argument>
__device__ __forceinline__ Scalar evaluate(const DeviceExpression& expression, Argument argument) {
  Scalar values[max_expression_length];
  Scalar result{};
  for (int i = 0; i < expression.length; ++i) {
    const Instruction step = expression.instructions[i];
    const bool is_real = step.element == Element::Float;
    if (step.function == Function::Argument) {
      result = argument(step.operands[0], step.element);
    } else if (step.function == Function::Constant) {
      result.integer = step.integer;
      if (is_real) result.real = step.real;
    } else {
      const Scalar a = values[step.operands[0]], b = values[step.operands[1]];
      const Scalar c = step.function == Function::Select ? values[step.operands[2]] : a;
      result = a;
      if (step.function == Function::ToFloat || step.function == Function::ToInteger) {
        if (expression.instructions[step.operands[0]].element != step.element) {
          if (is_real) result.real = static_cast<float>(a.integer);
          if (!is_real)
            result.integer = a.real >= -0x1p63F && a.real < 0x1p63F ? int64_t(a.real) : 0;
        }
      } else if (is_real) {
        result.real = real_function(step.function, a.real, b.real, c.real);
      } else {
        result.integer = integer_function(step.function, a.integer, b.integer, c.integer);
      }
    }
    values[i] = result;
  }
  return result;
}

/// Out of line, to keep the interpreter away from the registers and code of tuned loops.
static __device__ __noinline__ float interpret(DeviceExpression expression, float first,
                                               float second) {
  return evaluate(expression,
                  [&](int number, Element) { return Scalar{.real = number == 0 ? first : second}; })
      .real;
}

__device__ __forceinline__ float activate(const Activation& activation, float first, float second) {
  using Kind = Activation::Kind;
  if (activation.kind == Kind::Interpreted) return interpret(activation.expression, first, second);
  if (activation.kind == Kind::Silu) {
    first = silu(first);
  } else if (activation.kind == Kind::Sigmoid) {
    first = sigmoid(first);
  } else if (activation.kind == Kind::GeluTanh) {
    first = gelu_tanh(first);
  } else if (activation.kind == Kind::Gelu) {
    first = gelu(first);
  }
  if (activation.second == Activation::Second::Unused) return first;
  return activation.second == Activation::Second::Adds ? first + second : first * second;
}

__device__ __forceinline__ float4 activate(const Activation& activation, float4 a, float4 b) {
  if (activation.kind == Activation::Kind::Silu &&
      activation.second == Activation::Second::Multiplies) {
    return float4{silu(a.x), silu(a.y), silu(a.z), silu(a.w)} * b;
  }
  return {activate(activation, a.x, b.x), activate(activation, a.y, b.y),
          activate(activation, a.z, b.z), activate(activation, a.w, b.w)};
}

}  // namespace myna::cuda
