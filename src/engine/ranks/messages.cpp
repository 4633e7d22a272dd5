#include "engine/ranks/messages.h"

#include <utility>

#include "base/error.h"

namespace myna::ranks {
namespace {

/// Raised whenever a message changes its form.
constexpr int protocol_version = 1;

void write_operation(Writer& out, const Operation& operation) {
  out.put(operation.index());
  std::visit(
      [&](const auto& own) {
        if constexpr (requires { own.expression; }) {
          out.put_list(own.expression);
        } else if constexpr (requires { own.activation; }) {
          out.put_list(own.activation);
        } else if constexpr (requires { own.strides; }) {
          out.put(own.offset).put_list(own.strides);
        } else {
          out.put(own);
        }
      },
      operation);
}

template <size_t... indices>
Operation blank_operation(size_t index, std::index_sequence<indices...>) {
  const Operation blanks[] = {Operation(std::in_place_index<indices>)...};
  require(index < sizeof...(indices), "a message names an unknown operation");
  return blanks[index];
}

Operation read_operation(Reader& in) {
  Operation operation = blank_operation(in.next<size_t>(),
                                        std::make_index_sequence<std::variant_size_v<Operation>>());
  std::visit(
      [&](auto& own) {
        if constexpr (requires { own.expression; }) {
          in.get_list(own.expression);
        } else if constexpr (requires { own.activation; }) {
          in.get_list(own.activation);
        } else if constexpr (requires { own.strides; }) {
          in.get(own.offset);
          in.get_list(own.strides);
        } else {
          in.get(own);
        }
      },
      operation);
  return operation;
}

}  // namespace

void Writer::put_bytes(std::span<const std::byte> bytes) {
  bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
}

const std::byte* Reader::take(size_t count, size_t each) {
  require(count <= rest_.size() / each, "a message between ranks is cut short");
  const std::byte* start = rest_.data();
  rest_ = rest_.subspan(count * each);
  return start;
}

std::string identify(const Program& whole) {
  std::string text = fmt::format("{} {} {} {}", protocol_version, sizeof(Node), sizeof(PlanOptions),
                                 std::variant_size_v<Operation>);
  for (const auto& [name, tensor] : whole.weights)
    text += fmt::format(";{} {} {}", name, format_of(tensor.type).name, shape_text(tensor.shape));
  return text;
}

void write_program(Writer& out, const Program& part, const WeightNumbers& numbers) {
  out.put_list(part.pools).put_list(part.caches);
  out.put(part.slots.size(), part.weights.size(), part.entries.size());
  for (const Slot& slot : part.slots) out.put_list(slot.shape).put(slot.element);
  for (const auto& [name, tensor] : part.weights) {
    const auto number = numbers.find(tensor.data.get());
    if (number == numbers.end())
      fail(ErrorKind::Internal, "the other ranks lack the tensor {}", name);
    out.put(number->second).put_list(tensor.shape);
  }
  for (const Graph& graph : part.entries) {
    out.put_list(graph.name).put_list(graph.results).put(graph.nodes.size());
    for (const Node& node : graph.nodes) {
      write_operation(out, node.operation);
      out.put_list(node.inputs).put_list(node.shape).put(node.rows, node.element, node.layer);
    }
  }
}

Program read_program(Reader& in, const Program& whole) {
  Program part;
  in.get_list(part.pools);
  in.get_list(part.caches);
  part.slots.resize(in.next<size_t>());
  part.weights.resize(in.next<size_t>());
  part.entries.resize(in.next<size_t>());
  for (Slot& slot : part.slots) {
    in.get_list(slot.shape);
    in.get(slot.element);
  }
  for (NamedTensor& weight : part.weights) {
    weight = whole.weights.at(in.next<int>());
    in.get_list(weight.tensor.shape);
  }
  for (Graph& graph : part.entries) {
    in.get_list(graph.name);
    in.get_list(graph.results);
    graph.nodes.resize(in.next<size_t>());
    for (Node& node : graph.nodes) {
      node.operation = read_operation(in);
      in.get_list(node.inputs);
      in.get_list(node.shape);
      in.get(node.rows, node.element, node.layer);
    }
  }
  return part;
}

void write_options(Writer& out, const PlanOptions& options) {
  out.put(options.max_tokens, options.max_outputs, options.max_sequences, options.max_positions,
          options.slots, options.key_type, options.value_type, options.drive_cache_bytes);
  out.put_list(options.pages);
}

PlanOptions read_options(Reader& in) {
  PlanOptions options;
  in.get(options.max_tokens, options.max_outputs, options.max_sequences, options.max_positions,
         options.slots, options.key_type, options.value_type, options.drive_cache_bytes);
  in.get_list(options.pages);
  return options;
}

void write_batch(Writer& out, const Batch& batch) {
  out.put(batch.candidates, batch.sequences.size(), batch.sequences[0].pages.size());
  out.put_list(batch.tokens)
      .put_list(batch.outputs)
      .put_list(batch.spans)
      .put_list(batch.embeddings);
  for (const SequenceStep& step : batch.sequences) {
    out.put(step.position, step.count, step.slot, step.source_length);
    for (const std::span<const int32_t> pages : step.pages) out.put_list(pages);
  }
}

void read_batch(Reader& in, HeldBatch& held) {
  Batch& batch = held.batch;
  in.get(batch.candidates);
  batch.sequences.resize(in.next<size_t>());
  const auto pools = in.next<size_t>();
  in.get_list(batch.tokens);
  in.get_list(batch.outputs);
  in.get_list(batch.spans);
  in.get_list(held.embeddings);
  batch.embeddings = held.embeddings;
  held.page_tables.resize(batch.sequences.size() * pools);
  auto table = held.page_tables.begin();
  for (SequenceStep& step : batch.sequences) {
    in.get(step.position, step.count, step.slot, step.source_length);
    step.pages.clear();
    for (size_t pool = 0; pool < pools; ++pool, ++table) {
      in.get_list(*table);
      step.pages.emplace_back(*table);
    }
  }
}

}  // namespace myna::ranks
