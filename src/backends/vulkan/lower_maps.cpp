// The operations that shaders/map.comp serves: expressions, and copies with strides.
#include <algorithm>

#include "backends/vulkan/lowering.h"
#include "graph/checks.h"

namespace myna::vulkan {
namespace {

constexpr size_t map_axes = 6;
static_assert(static_cast<int>(Function::Select) == 36, "functions.glsl lists the functions too");

std::vector<Word> encoded_expression(const Expression& expression) {
  std::vector<Word> words;
  for (const Instruction& instruction : expression) {
    const bool is_integer = instruction.element == Element::Integer;
    uint32_t head = static_cast<uint32_t>(instruction.function) | (is_integer ? 1U << 31 : 0);
    for (int i = 0; i < 3; ++i) head |= instruction.operands[i] << 8 * (i + 1);
    words.insert(words.end(),
                 {head, is_integer ? Word(instruction.integer) : Word(instruction.real),
                  instruction.integer >> 32});
  }
  return words;
}

/// Innermost first, as the shader takes lengths and strides.
std::vector<Word> reversed_axes(const Shape& numbers, int64_t padding) {
  std::vector<Word> words(numbers.rbegin(), numbers.rend());
  words.resize(map_axes, padding);
  return words;
}

}  // namespace

void set_expression(Kernel& kernel, const Expression& expression) {
  kernel.set(99, {expression.size()}).set(100, encoded_expression(expression));
}

void Lowering::add_map(const Expression& expression, const Shape& shape, size_t row_count,
                       const std::vector<Strided>& operands) {
  Kernel kernel("map", {});
  set_expression(kernel.set(10, reversed_axes(shape, 1)), expression);
  std::vector<Region> regions;
  for (const Strided& operand : operands) {
    const uint32_t id = 20 + (map_axes + 1) * regions.size();
    kernel.set(id, reversed_axes(operand.strides, 0)).set(id + map_axes, {operand.row_stride});
    regions.push_back(operand.region);
  }
  add_items(std::move(kernel), row_count * element_count(shape), regions,
            {operands[0].offset, operands.size() > 1 ? operands[1].offset : 0});
}

void Lowering::add_copy(const Node& part, size_t row_count, const Strided& to,
                        const Strided& from) {
  add_map({{Function::Argument, part.element}}, part.shape, row_count, {to, from});
}

void Lowering::lower(const op::Map& operation, const Node& node) {
  if (const int number = fusion_.added_product(node); number >= 0) {
    const Node& product = *fusion_.exclusive(node.inputs[number]);
    const auto* experts = product.as<op::Experts>();
    return experts ? lower(*experts, product, input(node, 1 - number))
                   : lower(op::Linear{}, product, input(node, 1 - number));
  }
  if (add_activated_products(node)) return;
  std::vector<Strided> operands = {{result(), contiguous_strides(node.shape), node.width()}};
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    operands.push_back({input(node, i), broadcast_strides(source(node, i).shape, node.shape),
                        row_stride(node, i)});
  }
  add_map(operation.expression, node.shape, rows(node), operands);
}

void Lowering::lower(const op::View& operation, const Node& node) {
  Region whole = input(node, 0);
  // Shaders read four floats at once, so a value must start at a multiple of 16 bytes.
  const bool is_one_piece =
      node.width() == source(node, 0).width() || (rows(node) == 1 && operation.offset % 4 == 0);
  if (is_one_piece && is_contiguous(node.shape, operation.strides)) {
    whole.place = whole.place + operation.offset * (node.element == Element::Float ? 4 : 8);
    return alias(whole);
  }
  add_copy(node, rows(node), {result(), contiguous_strides(node.shape), node.width()},
           {whole, operation.strides, row_stride(node, 0), operation.offset});
}

void Lowering::lower(const op::Concat& operation, const Node& node) {
  Strided to{result(), contiguous_strides(node.shape), node.width()};
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    const Node& part = source(node, i);
    add_copy(part, rows(node), to,
             {input(node, i), contiguous_strides(part.shape), row_stride(node, i)});
    to.offset += part.shape[operation.axis] * to.strides[operation.axis];
  }
}

}  // namespace myna::vulkan
