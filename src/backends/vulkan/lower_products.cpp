// The operations on packed matrices, and the steps that all products are made of.
#include <algorithm>
#include <bit>

#include "backends/vulkan/lowering.h"
#include "base/error.h"

namespace myna::vulkan {
namespace {

bool is_given(const Region& region) { return region.place.buffer != nullptr; }

double multiplications(const ProductShape& shape) {
  return static_cast<double>(shape.lines * shape.parts * shape.matrix.rows *
                             shape.matrix.layout.columns);
}

std::string product_detail(const ProductShape& shape) {
  const Matrix& matrix = shape.matrix;
  return fmt::format("{} {}x{}", matrix.layout.format->name, matrix.rows, matrix.layout.columns);
}

}  // namespace

void Lowering::Source::specialise(Kernel& kernel) const {
  if (norm != nullptr) kernel.set(20, {true, norm->epsilon, is_given(second)});
  if (activation != nullptr) set_expression(kernel.set(23, {true}), *activation);
}

Lowering::Source Lowering::source_of(const Node& node, size_t columns, bool may_norm) {
  const Node* norm = fusion_.plain_norm(node.inputs[0], static_cast<int64_t>(columns));
  if (norm == nullptr || !may_norm) return {input_rows(node, 0)};
  return {input(*norm, op::Norm::X), input(*norm, op::Norm::Scale), norm->as<op::Norm>()};
}

Lowering::Lines Lowering::prepared(const Source& source, size_t count, size_t columns,
                                   LineForm form, ValueId until) {
  if (form == LineForm::Floats) {
    if (source.activation == nullptr) return {source.values};
    const Region activated = allocate(count * columns * sizeof(float), until);
    const auto size = static_cast<int64_t>(columns);
    add_map(
        *source.activation, {size}, count,
        {{written(activated), {1}, size}, {source.values, {1}, size}, {source.second, {1}, size}});
    return {activated};
  }
  const Hardware& hardware = resources_.context.hardware();
  const bool halves = form == LineForm::Halves;
  const size_t bytes =
      halves ? 2 * round_up(columns, 64) : divide_up(columns, unit_columns) * byte_unit_bytes;
  const Lines lines{allocate(count * bytes, until), allocate(count * sizeof(float), until)};
  const size_t threads = std::clamp<size_t>(std::bit_ceil(columns / 16), 64,
                                            std::bit_floor(std::min(hardware.most_threads, 1024U)));
  Kernel kernel(halves ? "halve_lines" : "quantize_lines", {}, threads);
  source.specialise(kernel.set(33, {columns}));
  if (!halves) kernel.fix_lanes(hardware.lanes);
  add_groups(
      std::move(kernel), count,
      {written(lines.values), source.values, written(lines.factors), {}, {}, {}, source.second});
  return lines;
}

Lowering::Lines Lowering::prepared_input(const Node& node, size_t count, size_t columns,
                                         LineForm form) {
  const ValueId value = node.inputs[0];
  const std::pair key(value, form);
  if (form == LineForm::Floats) return {input_rows(node, 0)};
  const bool is_reusable = source(node, 0).rows != Rows::None;
  if (is_reusable && prepared_inputs_.contains(key)) return prepared_inputs_[key];
  const Node& given = source(node, 0);
  const Source lines =
      given.as<op::Map>() && fusion_.is_deferred(value)
          ? Source{input(given, 0), input(given, static_cast<int>(given.inputs.size()) - 1),
                   nullptr, &given.as<op::Map>()->expression}
          : source_of(node, columns, true);
  return prepared_inputs_[key] = prepared(lines, count, columns, form, fusion_.last_use(value));
}

void Lowering::add_streamed(const Multiplication& job, const Source& source) {
  const Hardware& hardware = resources_.context.hardware();
  const ProductShape& shape = job.shape;
  const Streaming how = choose_streaming(hardware, shape);
  Kernel kernel(how.uses_integers ? "streamed_integer_product" : "streamed_product",
                {shape.experts, job.lines_for_input, is_given(job.bias), is_given(job.addend),
                 how.lines, how.tiles, shape.parts, shape.mixes, how.ahead, job.ranks},
                how.threads);
  if (how.uses_integers) kernel.fix_lanes(hardware.lanes);
  // Here the activation follows the product.
  Source{source.values, source.second, source.norm, job.activation}.specialise(kernel);
  const Matrix& second = job.second_matrix ? *job.second_matrix : shape.matrix;
  add_groups(shape.matrix.specialise(kernel), how.groups,
             {{shape.matrix.tiles.start()},
              source.values,
              written(job.result),
              job.bias,
              job.addend,
              job.routes,
              source.second,
              {second.tiles.start()},
              job.second_bias,
              job.shares},
             {shape.lines}, multiplications(shape), product_detail(shape));
}

void Lowering::add_panels(const Multiplication& job, const Lines& lines) {
  const Hardware& hardware = resources_.context.hardware();
  const ProductShape& shape = job.shape;
  const LineForm form = choose_line_form(hardware, shape.matrix);
  const Panels how = choose_panels(hardware, shape);
  Kernel kernel(form == LineForm::Halves  ? "cooperative_product"
                : form == LineForm::Bytes ? "integer_product"
                                          : "tiled_product",
                {shape.experts, job.lines_for_input, is_given(job.bias), is_given(job.addend),
                 how.rows, how.lines, how.subgroup_rows, how.round_units},
                how.threads);
  if (form == LineForm::Bytes) kernel.fix_lanes(hardware.lanes);
  if (form == LineForm::Halves) set_matrices(kernel, hardware);
  // A group takes every so many blocks. Some experts get several times their share of the lines.
  const size_t matrices = std::max<size_t>(shape.experts, 1);
  const size_t blocks =
      divide_up(std::min(shape.lines, divide_up(3 * shape.lines, matrices)), how.lines);
  add_groups(shape.matrix.specialise(kernel),
             blocks * divide_up(shape.matrix.rows, how.rows) * matrices,
             {{shape.matrix.tiles.start()},
              lines.values,
              written(job.result),
              job.bias,
              job.addend,
              job.routes,
              lines.factors},
             {shape.lines, blocks, shape.matrix.half_factor()},
             multiplications(shape) / (form == LineForm::Halves ? cooperative_speedup : 1),
             product_detail(shape));
}

void Lowering::add_product(const Node& node, const Multiplication& job) {
  const Hardware& hardware = resources_.context.hardware();
  const ProductShape& shape = job.shape;
  const size_t columns = shape.matrix.layout.columns;
  if (shape.lines == 0) return;
  if (is_streamed(shape.lines, shape.experts)) {
    return add_streamed(job, source_of(node, columns, choose_streaming(hardware, shape).can_norm));
  }
  add_panels(job, prepared_input(node, shape.lines / job.lines_for_input, columns,
                                 choose_line_form(hardware, shape.matrix)));
}

void Lowering::lower(const op::Linear&, const Node& node, Region addend) {
  using enum op::Linear::Inputs;
  add_product(node, {{matrix(node, Matrix), elements(node) / node.shape.back()},
                     result(),
                     input(node, Bias),
                     addend});
}

bool Lowering::add_activated_products(const Node& map) {
  using enum op::Linear::Inputs;
  if (!fusion_.is_activation(map)) return false;
  const Node* first = fusion_.exclusive(map.inputs.front());
  const Node* second = fusion_.exclusive(map.inputs.back());
  if (!first || !second || !first->as<op::Linear>() || !second->as<op::Linear>()) return false;
  const size_t lines = elements(*first) / first->shape.back();
  if (!is_streamed(lines, 0) || first->inputs[X] != second->inputs[X] ||
      (first->inputs[Bias] == no_value) != (second->inputs[Bias] == no_value) ||
      !matrix(*first, Matrix).is_like(matrix(*second, Matrix))) {
    return false;
  }
  add_product(*first, {.shape = {matrix(*first, Matrix), lines, 0, map.inputs.size()},
                       .result = result(),
                       .bias = input(*first, Bias),
                       .activation = &map.as<op::Map>()->expression,
                       .second_matrix = &matrix(*second, Matrix),
                       .second_bias = input(*second, Bias)});
  return true;
}

void Lowering::lower(const op::Lookup& operation, const Node& node) {
  const int64_t width = node.shape.back();
  if (node.element == Element::Integer) {
    return add_gather(node, input(node, 1), source(node, 0).shape[0], width, 1);
  }
  const Matrix& table = matrix(node, 0);
  add_items(table.specialise({"lookup", {}, 64}), elements(node) / width * table.layout.units,
            {{table.tiles.start()}, input(node, 1), result(), batch(layout_.embeddings)},
            {operation.takes_embeddings ? counts_.embedding_values / width : 0});
}

}  // namespace myna::vulkan
