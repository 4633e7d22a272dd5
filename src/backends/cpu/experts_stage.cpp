// Routed experts. The rows that chose an expert pass over its weights together, and each row's
// results are added in the order of the experts' numbers, whatever else is in the batch.
#include "backends/cpu/drive/drive_experts.h"
#include "backends/cpu/stage.h"
#include "backends/cpu/tiling.h"

namespace myna::cpu {
namespace {

// Up to this many choices, the down projections are also shared out by expert, which keeps many
// threads busy and their reads long. Beyond it their results would not stay in cache.
constexpr int few_choices = 64;

struct Choice {
  int expert;
  int row;
  float share;
};

/// The choices of one expert, at most a tile of them.
struct Group {
  int expert;
  int first;
  int count;
};

struct Projection {
  const Matrix* matrix;
  Operand x;
  const float* bias;
};

class ExpertsStage {
 public:
  ExpertsStage(const StageContext& context, ValueId value)
      : machine_(context.machine), frame_(context.frame), out_(context.operand(Buffer{value})) {
    using enum op::Experts::Inputs;
    const Node& node = context.graph.nodes[value];
    const auto projection = [&](int weight, int bias) {
      const Matrix& matrix = context.weights.matrix(context.input(node, weight));
      const Operand x =
          weight == Down ? Operand{} : context.operand({node.inputs[X], matrix.input_form()});
      return Projection{&matrix, x, context.operand(node, bias).row(0)};
    };
    if (node.inputs[Gate] != no_value) inner_.push_back(projection(Gate, GateBias));
    inner_.push_back(projection(Up, UpBias));
    down_ = projection(Down, DownBias);
    activation_ = node.as<op::Experts>()->activation;
    rows_ = node.rows;
    chosen_ = context.operand(node, Choices);
    shares_ = context.operand(node, Shares);
    used_ = static_cast<int>(context.input(node, Choices).width());
    experts_ = static_cast<int>(context.input(node, Up).shape[0]);
    hidden_bytes_ = input_bytes(down_.matrix->input_form(), inner_[0].matrix->rows());
    if (context.weights.drive() != nullptr) on_drive_.emplace(context, value);
  }

  void operator()() {
    const int rows = row_count(*frame_.batch, rows_);
    std::fill_n(out_.row(0), static_cast<size_t>(rows) * down_.matrix->rows(), 0.F);
    if (!on_drive_) return add_experts(rows, 0, experts_ - 1);
    on_drive_->use(rows, [&](int first, int last) { add_experts(rows, first, last); });
  }

 private:
  void add_experts(int rows, int first, int last) {
    const int width = down_.matrix->rows();
    const int largest = group_choices(rows, first, last);
    if (groups_.empty()) return;
    const bool few = choices_.size() <= few_choices;
    const size_t hidden_floats = choices_.size() * hidden_bytes_ / sizeof(float);
    float* memory =
        machine_.shared_scratch.floats(hidden_floats + (few ? choices_.size() * width : 0));
    hidden_ = reinterpret_cast<std::byte*>(memory);

    for_parts(inner_[0].matrix->rows(), largest,
              [&](const Group& group, const MatrixPart& part, Scratch& scratch) {
                activate(group, part, scratch);
              });
    if (few) {
      project_down_apart(largest, memory + hidden_floats);
    } else {
      project_down_in_place(largest);
    }
  }

  /// Sorts the choices of these experts, and gives the size of the largest group.
  int group_choices(int rows, int first, int last) {
    choices_.clear();
    for (int row = 0; row < rows; ++row) {
      for (int i = 0; i < used_; ++i) {
        const int64_t expert = chosen_.row<int64_t>(row)[i];
        if (expert >= first && expert <= last)
          choices_.push_back({static_cast<int>(expert), row, shares_.row(row)[i]});
      }
    }
    std::stable_sort(choices_.begin(), choices_.end(),
                     [](const Choice& a, const Choice& b) { return a.expert < b.expert; });
    groups_.clear();
    int largest = 0;
    for (int i = 0; i < std::ssize(choices_); ++i) {
      if (groups_.empty() || groups_.back().expert != choices_[i].expert ||
          groups_.back().count == tile_inputs) {
        groups_.push_back({choices_[i].expert, i, 0});
      }
      largest = std::max(largest, ++groups_.back().count);
    }
    return largest;
  }

  /// Shares out the rows of every group's matrix.
  template <class Work>
  void for_parts(int matrix_rows, int largest, Work&& work) {
    const int units = unit_count(matrix_rows);
    const int count = static_cast<int>(groups_.size()) * units;
    machine_.pool.for_ranges(
        count, longest_unit_range(largest), [&](int begin, int end, int thread) {
          while (begin < end) {
            const Group& group = groups_[begin / units];
            const int first = begin % units;
            const int taken = std::min(end - begin, units - first);
            work(group, part_of_units(group.expert, matrix_rows, first, first + taken),
                 machine_.scratch[thread]);
            begin += taken;
          }
        });
  }

  void activate(const Group& group, const MatrixPart& part, Scratch& scratch) const {
    MapOperand products[2];
    scratch.inputs.resize(group.count);
    for (size_t p = 0; p < inner_.size(); ++p) {
      for (int i = 0; i < group.count; ++i)
        scratch.inputs[i] = inner_[p].x.row<void>(choices_[group.first + i].row);
      inner_[p].matrix->multiply(part, scratch.inputs, inner_[p].bias, scratch.tiles[p], scratch);
      products[p] = {scratch.tiles[p], part.stride(), 1};
    }
    finish_tile(machine_.kernels, activation_, products, part, group.count,
                {hidden_ + group.first * hidden_bytes_, hidden_bytes_, down_.matrix->input_form()},
                scratch);
  }

  /// Calls `take(choice, results)` for each of the group's choices.
  template <class Take>
  void project_down(const Group& group, const MatrixPart& part, Scratch& scratch,
                    Take&& take) const {
    scratch.inputs.resize(group.count);
    for (int i = 0; i < group.count; ++i)
      scratch.inputs[i] = hidden_ + (group.first + i) * hidden_bytes_;
    down_.matrix->multiply(part, scratch.inputs, down_.bias, scratch.tiles[0], scratch);
    for (int i = 0; i < group.count; ++i)
      take(group.first + i, scratch.tiles[0] + i * part.stride());
  }

  void add_share(int choice, const float* results, int first, int count) const {
    machine_.kernels.blend(out_.row(choices_[choice].row) + first, 1, results,
                           choices_[choice].share, count);
  }

  void project_down_apart(int largest, float* results) {
    const int width = down_.matrix->rows();
    for_parts(width, largest, [&](const Group& group, const MatrixPart& part, Scratch& scratch) {
      project_down(group, part, scratch, [&](int choice, const float* sums) {
        std::copy_n(sums, part.rows, results + choice * width + part.first_row);
      });
    });
    for (int choice = 0; choice < std::ssize(choices_); ++choice)
      add_share(choice, results + choice * width, 0, width);
  }

  void project_down_in_place(int largest) {
    const int width = down_.matrix->rows();
    machine_.pool.for_ranges(
        unit_count(width), longest_unit_range(largest), [&](int begin, int end, int thread) {
          for (const Group& group : groups_) {
            const MatrixPart part = part_of_units(group.expert, width, begin, end);
            project_down(group, part, machine_.scratch[thread], [&](int choice, const float* sums) {
              add_share(choice, sums, part.first_row, part.rows);
            });
          }
        });
  }

  Machine& machine_;
  const Frame& frame_;
  Operand out_;
  std::vector<Projection> inner_;  ///< The gate, if there is one, then up.
  Projection down_{};
  Expression activation_;
  Rows rows_ = Rows::Tokens;
  Operand chosen_;
  Operand shares_;
  int used_ = 0;
  int experts_ = 0;
  size_t hidden_bytes_ = 0;
  std::optional<DriveExperts> on_drive_;

  std::vector<Choice> choices_;
  std::vector<Group> groups_;
  std::byte* hidden_ = nullptr;  ///< A row for each choice.
};

}  // namespace

Stage make_experts_stage(const StageContext& context, ValueId value) {
  return {"experts", ExpertsStage(context, value)};
}

}  // namespace myna::cpu
