// The operations on packed matrices.
#include <algorithm>
#include <bit>

#include "backends/vulkan/lowering.h"

namespace myna::vulkan {
namespace {

constexpr size_t panel_rows = 128;  ///< Of shaders/panels.glsl.

/// With few lines for each matrix, reading it again is cheaper than a block that is mostly empty.
bool is_streamed(size_t lines, size_t experts) {
  return lines <= (experts == 0 ? 24 : 4 * experts);
}

}  // namespace

/// As shaders/product.glsl takes it.
struct Lowering::Multiplication {
  const Matrix& matrix;
  size_t lines;
  Region input, result, bias, addend;
  size_t experts = 0;
  size_t lines_for_input = 1;
  /// The choices if the product is streamed, else the lists made from them.
  Region routes;
};

Region Lowering::halved(Region lines, size_t count, size_t columns) {
  const Region halves = scratch(count * (round_up(columns, 64) / 2 + 4));
  add_groups({"halve_lines", {columns}}, count, {lines, written(halves)});
  return halves;
}

void Lowering::add_multiplication(const Multiplication& job) {
  const Matrix& weights = job.matrix;
  const Hardware& hardware = resources_.context.hardware();
  std::vector<Word> shapes = {job.experts, job.lines_for_input, job.bias.place.buffer != nullptr,
                              job.addend.place.buffer != nullptr};
  std::vector<Region> regions = {{weights.place}, job.input,  written(job.result),
                                 job.bias,        job.addend, job.routes};
  const auto work = static_cast<double>(job.lines * weights.rows * weights.layout.columns);
  if (is_streamed(job.lines, job.experts)) {
    const size_t together = job.experts > 0 ? 1 : std::min<size_t>(std::bit_ceil(job.lines), 4);
    shapes.emplace_back(together);
    const size_t groups = divide_up(job.lines, together) * divide_up(weights.rows, tile_rows);
    // A small matrix gives a large card too few groups, so each gets more threads.
    const bool is_small =
        groups <= 256 && weights.layout.units >= 64 && hardware.most_threads >= 512;
    return add_groups(weights.specialise({"streamed_product", shapes, is_small ? 512 : 256}),
                      groups, regions, {job.lines}, work);
  }
  const size_t matrices = std::max<size_t>(job.experts, 1);
  const size_t panels = divide_up(weights.rows, panel_rows) * matrices;
  // F32 and BF16 weights may lie beyond the range of F16.
  const bool is_cooperative = hardware.has_cooperative_matrices && !weights.layout.is_bf16 &&
                              weights.layout.code_bits <= 16;
  size_t block_lines = 64;
  if (is_cooperative) {
    if (job.lines > 64 * matrices && panels * divide_up(job.lines, matrices * 128) >= 128) {
      block_lines = 128;
    }
    shapes.emplace_back(block_lines);
    regions[1] = halved(job.input, job.lines / job.lines_for_input, weights.layout.columns);
  }
  const size_t blocks = divide_up(job.lines, matrices * block_lines);
  add_groups(weights.specialise({is_cooperative ? "cooperative_product" : "tiled_product", shapes}),
             blocks * panels, regions, {job.lines, blocks}, is_cooperative ? work / 16 : work);
}

void Lowering::lower(const op::Linear&, const Node& node, Region addend) {
  using enum op::Linear::Inputs;
  add_multiplication({matrix(node, Matrix), elements(node) / node.shape.back(), input(node, X),
                      result(), input(node, Bias), addend});
}

void Lowering::lower(const op::Experts& operation, const Node& node, Region addend) {
  using enum op::Experts::Inputs;
  const size_t experts = source(node, Up).shape[0], chosen = source(node, Choices).width();
  const size_t lines = rows(node) * chosen;
  const int64_t hidden = source(node, Up).shape[1];
  const Region x = input_rows(node, X), choices = input_rows(node, Choices);
  Region routes = choices;
  if (!is_streamed(lines, experts)) {
    routes = scratch(experts * (lines + 1));
    add_groups({"list_routes", {}}, experts, {choices, written(routes)}, {lines});
  }
  const auto multiplied = [&](Region from, size_t lines_for_input, int stack, int bias) {
    const Region to = scratch(lines * matrix(node, stack).rows);
    add_multiplication({matrix(node, stack),
                        lines,
                        from,
                        to,
                        input(node, bias),
                        {},
                        experts,
                        lines_for_input,
                        routes});
    return to;
  };
  const Region up = multiplied(x, chosen, Up, UpBias);
  const Region gate = node.inputs[Gate] == no_value ? up : multiplied(x, chosen, Gate, GateBias);
  const Region activated = scratch(lines * hidden);
  add_map(operation.activation, {hidden}, lines,
          {{written(activated), {1}, hidden}, {gate, {1}, hidden}, {up, {1}, hidden}});
  add_items({"mix_experts", {node.width(), chosen, experts, addend.place.buffer != nullptr}},
            elements(node),
            {multiplied(activated, 1, Down, DownBias), choices, input_rows(node, Shares), result(),
             addend});
}

void Lowering::lower(const op::Lookup& operation, const Node& node) {
  const int64_t width = node.shape.back();
  if (node.element == Element::Integer) {
    return add_gather(node, input(node, 1), source(node, 0).shape[0], width, 1);
  }
  const Matrix& table = matrix(node, 0);
  add_items(table.specialise({"lookup", {}, 64}), elements(node) / width * table.layout.units,
            {{table.place}, input(node, 1), result(), batch(layout_.embeddings)},
            {operation.takes_embeddings ? counts_.embedding_values / width : 0});
}

}  // namespace myna::vulkan
