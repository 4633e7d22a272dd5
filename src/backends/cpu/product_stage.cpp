// Matrix products that share an input, as one parallel loop. A tile of sums goes through its
// activation or residual addition, and is quantized for the next product, while it is in cache.
#include "backends/cpu/stage.h"
#include "backends/cpu/tiling.h"

namespace myna::cpu {
namespace {

struct Factor {
  const Matrix* matrix;
  Operand x;
  size_t input_bytes;
  const float* bias;
};

/// An argument of the expression that finishes a job: one of its products, or another value.
struct Argument {
  int factor = -1;
  Operand operand;
  int column_stride = 0;
};

struct Job {
  std::vector<Factor> factors;
  Expression expression;
  std::vector<Argument> arguments;
  TileTarget target;
  int first_unit = 0;
  int units = 0;
};

Job make_job(const StageContext& context, const ProductJob& outline, int inputs_in_row) {
  Job job;
  for (const ValueId value : outline.linears) {
    const Node& linear = context.graph.nodes[value];
    const Matrix& matrix = context.weights.matrix(context.input(linear, op::Linear::Matrix));
    job.factors.push_back(
        {&matrix, context.operand({linear.inputs[op::Linear::X], matrix.input_form()}),
         input_bytes(matrix.input_form(), context.input(linear, op::Linear::X).shape.back()),
         context.operand(linear, op::Linear::Bias).row(0)});
  }
  const Node& result = context.graph.nodes[outline.result.value];
  if (const auto* map = result.as<op::Map>()) {
    job.expression = map->expression;
    for (const ValueId input : result.inputs) {
      const auto factor = std::find(outline.linears.begin(), outline.linears.end(), input);
      job.arguments.push_back(factor != outline.linears.end()
                                  ? Argument{static_cast<int>(factor - outline.linears.begin())}
                                  : Argument{-1, context.operand(Buffer{input}),
                                             context.graph.nodes[input].width() > 1});
    }
  } else {
    job.expression = {{Function::Argument, Element::Float}};
    job.arguments = {{0}};
  }
  const Operand out = context.operand(outline.result);
  job.target = {out.data, out.row_bytes / inputs_in_row, outline.result.form};
  job.units = unit_count(job.factors[0].matrix->rows());
  return job;
}

class ProductStage {
 public:
  ProductStage(const StageContext& context, const StageOutline& outline)
      : machine_(context.machine), frame_(context.frame), rows_(outline.rows) {
    const Node& linear = context.graph.nodes[outline.jobs[0].linears[0]];
    inputs_in_row_ = static_cast<int>(linear.width() / linear.shape.back());
    for (const ProductJob& job : outline.jobs) {
      jobs_.push_back(make_job(context, job, inputs_in_row_));
      jobs_.back().first_unit = units_;
      units_ += jobs_.back().units;
    }
  }

  void operator()() const {
    const int inputs = row_count(*frame_.batch, rows_) * inputs_in_row_;
    if (inputs == 0) return;
    const int block = input_block(inputs);
    const int blocks = static_cast<int>(divide_up(inputs, block));
    machine_.pool.for_ranges(
        blocks * units_, longest_unit_range(inputs), [&](int begin, int end, int thread) {
          while (begin < end) {
            const int first_input = begin / units_ * block;
            const Job* job = jobs_.data();
            while (begin % units_ >= job->first_unit + job->units) ++job;
            const int first = begin % units_ - job->first_unit;
            const int count = std::min(end - begin, job->units - first);
            run_tile(*job, part_of_units(0, job->factors[0].matrix->rows(), first, first + count),
                     first_input, std::min(block, inputs - first_input), machine_.scratch[thread]);
            begin += count;
          }
        });
  }

 private:
  void run_tile(const Job& job, const MatrixPart& part, int first_input, int count,
                Scratch& scratch) const {
    scratch.inputs.resize(count);
    for (size_t f = 0; f < job.factors.size(); ++f) {
      const Factor& factor = job.factors[f];
      for (int i = 0; i < count; ++i) {
        const int input = first_input + i;
        scratch.inputs[i] = factor.x.row<std::byte>(input / inputs_in_row_) +
                            input % inputs_in_row_ * factor.input_bytes;
      }
      factor.matrix->multiply(part, scratch.inputs, factor.bias, scratch.tiles[f], scratch);
    }
    MapOperand operands[max_expression_arguments];
    for (size_t i = 0; i < job.arguments.size(); ++i) {
      const Argument& argument = job.arguments[i];
      operands[i] = argument.factor >= 0
                        ? MapOperand{scratch.tiles[argument.factor], part.stride(), 1}
                        : MapOperand{argument.operand.row(first_input) +
                                         part.first_row * argument.column_stride,
                                     argument.operand.float_stride(), argument.column_stride};
    }
    TileTarget target = job.target;
    target.first_row += first_input * target.row_bytes;
    finish_tile(machine_.kernels, job.expression, operands, part, count, target, scratch);
  }

  Machine& machine_;
  const Frame& frame_;
  Rows rows_;
  int inputs_in_row_ = 1;
  int units_ = 0;
  std::vector<Job> jobs_;
};

/// As "linear Q4_K 4096x1024 + ...", so that a profile tells the matrices of a layer apart.
std::string product_name(const StageContext& context, const StageOutline& outline) {
  std::string name;
  for (const ProductJob& job : outline.jobs) {
    for (const ValueId linear : job.linears) {
      const Tensor& matrix =
          context.weights.tensor(context.input(context.graph.nodes[linear], op::Linear::Matrix));
      name.append(name.empty() ? "linear " : " + ").append(format_of(matrix.type).name);
      name += " " + std::to_string(matrix.shape[0]) + "x" + std::to_string(matrix.shape[1]);
    }
  }
  return name;
}

}  // namespace

Stage make_product_stage(const StageContext& context, const StageOutline& outline) {
  return {product_name(context, outline), ProductStage(context, outline)};
}

}  // namespace myna::cpu
