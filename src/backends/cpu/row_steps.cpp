// The light operations that use no sequence state, each as a function of one row.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "backends/cpu/drive/drive.h"
#include "backends/cpu/strided_map.h"
#include "backends/cpu/tables.h"
#include "graph/checks.h"

namespace myna::cpu {
namespace {

/// What every step starts from.
struct StepSource {
  const StageContext& context;
  const Node& node;
  Operand out;

  const Kernels& kernels() const { return context.machine.kernels; }
  Operand operand(int number) const { return context.operand(node, number); }
  const Node& input(int number) const { return context.input(node, number); }
  int last_axis(int number) const { return static_cast<int>(input(number).shape.back()); }
};

RowStep step_for(const op::Input& input, const StepSource& source) {
  if (input.kind == op::Input::Kind::Given) {
    return {[column = input.column, width = source.node.width(), out = source.out,
             &frame = source.context.frame](int row, int thread) {
      const int64_t first = column * given_rows(*frame.batch) + row * width;
      std::copy_n(&frame.batch->embeddings[first], width, out.row(row, thread));
    }};
  }
  const bool id = input.kind == op::Input::Kind::TokenId;
  return {[id, out = source.out, &frame = source.context.frame](int row, int thread) {
    *out.row<int64_t>(row, thread) = id ? frame.batch->tokens[row] : frame.position(row);
  }};
}

RowStep step_for(const op::Map& map, const StepSource& source) {
  std::vector<StridedArgument> arguments(source.node.inputs.size());
  for (int i = 0; i < std::ssize(arguments); ++i) {
    arguments[i] = {source.operand(i), element_bytes(source.input(i)),
                    broadcast_strides(source.input(i).shape, source.node.shape)};
  }
  return make_strided_map(source.kernels(), map.expression, source.node, source.out,
                          std::move(arguments));
}

RowStep step_for(const op::View& view, const StepSource& source) {
  StridedArgument argument{source.operand(0), element_bytes(source.node), view.strides};
  argument.operand.data += view.offset * argument.element_bytes;
  return make_strided_map(source.kernels(), {{Function::Argument, source.node.element}},
                          source.node, source.out, {argument});
}

RowStep step_for(const op::Reduce& reduce, const StepSource& source) {
  const auto combine =
      reduce.kind == op::Reduce::Kind::Sum ? source.kernels().sum : source.kernels().maximum;
  return {[combine, x = source.operand(0), out = source.out, length = source.last_axis(0),
           count = source.node.width()](int row, int thread) {
    for (int64_t i = 0; i < count; ++i)
      out.row(row, thread)[i] = combine(x.row(row, thread) + i * length, length);
  }};
}

RowStep step_for(const op::Concat& concat, const StepSource& source) {
  const int64_t runs =
      element_count({source.node.shape.begin(), source.node.shape.begin() + concat.axis});
  std::vector<std::pair<Operand, size_t>> parts(source.node.inputs.size());
  for (int i = 0; i < std::ssize(parts); ++i) {
    parts[i] = {source.operand(i), source.input(i).width() / runs * element_bytes(source.node)};
  }
  return {[parts, runs, out = source.out](int row, int thread) {
    auto* to = out.row<std::byte>(row, thread);
    for (int64_t run = 0; run < runs; ++run) {
      for (const auto& [part, bytes] : parts)
        to = std::copy_n(part.row<std::byte>(row, thread) + run * bytes, bytes, to);
    }
  }};
}

RowStep step_for(const op::Lookup& lookup, const StepSource& source) {
  const Tensor& table = source.context.weights.tensor(source.input(0));
  Drive* drive = source.context.weights.drive();
  DriveTable* on_drive = drive != nullptr ? &drive->table(source.input(0)) : nullptr;
  // A table that is also the output matrix must not become resident twice.
  const bool release = drive == nullptr && (source.context.weights.is_packed(source.input(0)) ||
                                            stays_in_its_file(lookup, table));
  const int64_t width = table.row_length();
  return {[=, &table, ids = source.operand(1), count = source.input(1).width(), out = source.out,
           bytes = width * element_bytes(source.node), &frame = source.context.frame,
           &machine = source.context.machine](int row, int thread) {
    std::vector<std::byte>& scratch = machine.scratch[thread].source_rows;
    const std::span<const int64_t> wanted(ids.row<int64_t>(row, thread), count);
    const std::byte* fetched = on_drive != nullptr ? on_drive->fetch(wanted, scratch) : nullptr;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t id = wanted[i];
      void* to = out.row<std::byte>(row, thread) + i * bytes;
      if (id >= 0 && id < table.shape[0]) {
        const std::byte* stored =
            fetched != nullptr ? fetched + i * table.row_bytes() : table.data->rows(id, 1, scratch);
        if (holds_integers(table.type)) {
          decode_integers(table.type, stored, width, static_cast<int64_t*>(to));
        } else {
          format_of(table.type).decode(stored, width, static_cast<float*>(to));
        }
        if (release) table.data->release(id, 1);
      } else if (lookup.takes_embeddings && id < 0 &&
                 -1 - id < std::ssize(frame.batch->embeddings) / width) {
        std::memcpy(to, &frame.batch->embeddings[(-1 - id) * width], bytes);
      } else {
        std::memset(to, 0, bytes);
      }
    }
  }};
}

template <class T>
RowStep gather_step(const StepSource& source) {
  return {[x = source.operand(0), indices = source.operand(1), out = source.out,
           length = source.last_axis(0), taken = source.last_axis(1),
           count = source.node.width()](int row, int thread) {
    for (int64_t i = 0; i < count; ++i) {
      const int64_t index = indices.row<int64_t>(row, thread)[i];
      out.row<T>(row, thread)[i] =
          index >= 0 && index < length ? x.row<T>(row, thread)[i / taken * length + index] : 0;
    }
  }};
}

RowStep step_for(const op::Gather&, const StepSource& source) {
  return source.node.element == Element::Float ? gather_step<float>(source)
                                               : gather_step<int64_t>(source);
}

RowStep step_for(const op::Scatter&, const StepSource& source) {
  return {[x = source.operand(0), indices = source.operand(1), values = source.operand(2),
           out = source.out, length = source.last_axis(0), put = source.last_axis(1),
           count = source.input(1).width(), width = source.node.width()](int row, int thread) {
    float* to = out.row(row, thread);
    std::copy_n(x.row(row, thread), width, to);
    for (int64_t i = 0; i < count; ++i) {
      const int64_t index = indices.row<int64_t>(row, thread)[i];
      if (index >= 0 && index < length) to[i / put * length + index] = values.row(row, thread)[i];
    }
  }};
}

/// Keeps the best so far in order. Most values lose to the last of them in one comparison.
void find_largest(const float* x, int length, int count, int64_t* best) {
  const auto value = [&](int64_t i) { return std::isnan(x[i]) ? -INFINITY : x[i]; };
  for (int i = 0; i < length; ++i) {
    if (i >= count && !(x[i] > value(best[count - 1]))) continue;
    int place = std::min(i, count - 1);
    for (; place > 0 && x[i] > value(best[place - 1]); --place) best[place] = best[place - 1];
    best[place] = i;
  }
}

RowStep step_for(const op::TopK&, const StepSource& source) {
  const int count = static_cast<int>(source.node.shape.back());
  return {[x = source.operand(0), out = source.out, length = source.last_axis(0), count,
           runs = source.node.width() / count](int row, int thread) {
    for (int64_t run = 0; run < runs; ++run) {
      find_largest(x.row(row, thread) + run * length, length, count,
                   out.row<int64_t>(row, thread) + run * count);
    }
  }};
}

RowStep step_for(const op::Product&, const StepSource& source) {
  return {[dot = source.kernels().dot, a = source.operand(0), b = source.operand(1),
           out = source.out, m = source.node.shape.end()[-2], n = source.node.shape.back(),
           k = source.last_axis(0), count = source.node.width()](int row, int thread) {
    for (int64_t line = 0; line < count / n; ++line) {
      const float* left = a.row(row, thread) + line * k;
      const float* right = b.row(row, thread) + line / m * n * k;
      for (int64_t i = 0; i < n; ++i)
        out.row(row, thread)[line * n + i] = dot(left, right + i * k, k);
    }
  }};
}

RowStep step_for(const op::SelectOutputs&, const StepSource& source) {
  return {[x = source.operand(0), out = source.out,
           bytes = source.node.width() * element_bytes(source.node),
           &frame = source.context.frame](int row, int thread) {
    std::memcpy(out.row<void>(row, thread), x.row<void>(frame.batch->outputs[row]), bytes);
  }};
}

RowStep step_for(const op::PoolSpans&, const StepSource& source) {
  return {[blend = source.kernels().blend, x = source.operand(0), out = source.out,
           width = static_cast<int>(source.node.width()),
           &frame = source.context.frame](int row, int thread) {
    const TokenSpan span = frame.batch->spans[row];
    std::fill_n(out.row(row, thread), width, 0.F);
    for (int i = 0; i < span.count; ++i)
      blend(out.row(row, thread), 1, x.row(span.first + i), 1.F / span.count, width);
  }};
}

RowStep step_for(const op::Norm& norm, const StepSource& source) {
  const auto factor_of = [&](int number) {
    const bool given = source.node.inputs[number] != no_value;
    return [data = source.operand(number).row(0), width = given ? source.input(number).width() : 1](
               int64_t first) { return data == nullptr ? nullptr : data + first % width; };
  };
  return {[norm, normalize = source.kernels().normalize, x = source.operand(op::Norm::X),
           out = source.out, scale = factor_of(op::Norm::Scale), shift = factor_of(op::Norm::Shift),
           length = source.last_axis(0), width = source.node.width()](int row, int thread) {
    for (int64_t first = 0; first < width; first += length) {
      normalize(x.row(row, thread) + first, length, norm.epsilon, norm.centered, scale(first),
                shift(first), out.row(row, thread) + first);
    }
  }};
}

RowStep step_for(const op::Softmax&, const StepSource& source) {
  return {[&kernels = source.kernels(), x = source.operand(0), out = source.out,
           length = source.last_axis(0), width = source.node.width()](int row, int thread) {
    std::copy_n(x.row(row, thread), width, out.row(row, thread));
    for (float* y = out.row(row, thread); y < out.row(row, thread) + width; y += length) {
      kernels.scale(y, 1 / kernels.exponentiate(y, length, kernels.maximum(y, length)), length, y);
    }
  }};
}

RowStep step_for(const op::Rope& rope, const StepSource& source) {
  return {[rope, rotate = source.kernels().rotate, x = source.operand(op::Rope::X),
           cos = source.operand(op::Rope::Cos), sin = source.operand(op::Rope::Sin),
           out = source.out, pairs = source.last_axis(op::Rope::Cos), size = source.last_axis(0),
           width = source.node.width()](int row, int thread) {
    if (2 * pairs < size) std::copy_n(x.row(row, thread), width, out.row(row, thread));
    for (int64_t first = rope.offset; first < width; first += size) {
      rotate(x.row(row, thread) + first, cos.row(row, thread), sin.row(row, thread), pairs,
             rope.pairs == op::Rope::Pairs::Adjacent, out.row(row, thread) + first);
    }
  }};
}

}  // namespace

RowStep make_row_step(const StageContext& context, Buffer buffer) {
  const StepSource source{context, context.graph.nodes[buffer.value], context.operand(buffer)};
  if (buffer.is_quantized()) {
    return {[quantize = source.kernels().quantize, x = context.operand(Buffer{buffer.value}),
             out = source.out, width = source.node.width(),
             form = buffer.form](int row, int thread) {
      quantize(x.row(row, thread), width, form, out.row<void>(row, thread));
    }};
  }
  return std::visit(
      [&](const auto& operation) {
        if constexpr (requires { step_for(operation, source); }) {
          return step_for(operation, source);
        } else {
          return make_state_step(context, buffer.value);
        }
      },
      source.node.operation);
}

}  // namespace myna::cpu
