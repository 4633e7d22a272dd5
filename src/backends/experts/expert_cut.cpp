#include "backends/experts/expert_cut.h"

#include <algorithm>
#include <map>

#include "backends/experts/drive_share.h"
#include "base/error.h"
#include "graph/builder.h"
#include "graph/rewrite.h"

namespace myna {
namespace {

using ExpertInputs = op::Experts::Inputs;

/// Writes the nodes that stand for one Experts node, with its rows and layer.
class ExchangeWriter {
 public:
  ExchangeWriter(const Program& program, Graph& graph, Node experts)
      : program_(program), graph_(graph), experts_(std::move(experts)) {}

  ValueId add(Operation operation, std::vector<ValueId> inputs, int64_t width,
              Element element = Element::Float) {
    return append(
        {std::move(operation), std::move(inputs), {width}, experts_.rows, element, experts_.layer});
  }

  ValueId slice(ValueId row, int64_t first, int64_t width) {
    return add(op::View{first, {1}}, {row}, width);
  }

  ValueId converted(ValueId value, Element element) {
    const Node& node = graph_.nodes[value];
    const Function function = element == Element::Float ? Function::ToFloat : Function::ToInteger;
    return add(op::Map{{{Function::Argument, node.element}, {function, element}}}, {value},
               node.width(), element);
  }

  ValueId sum(ValueId a, ValueId b) {
    const Expression addition = {{Function::Argument, Element::Float, {0}},
                                 {Function::Argument, Element::Float, {1}},
                                 {Function::Add, Element::Float, {0, 1}}};
    return add(op::Map{addition}, {a, b}, experts_.width());
  }

  /// The original node, over these weights. `choices` are floats.
  ValueId experts(ValueId x, ValueId choices, ValueId shares, const ExpertLayer& layer,
                  const std::vector<int>& weights) {
    std::vector<ValueId> inputs = {x, converted(choices, Element::Integer), shares};
    inputs.resize(experts_.inputs.size(), no_value);
    for (size_t i = 0; i < weights.size(); ++i) {
      inputs[layer.inputs[i]] =
          append({op::Weight{weights[i]}, {}, program_.weights[weights[i]].tensor.shape});
    }
    return add(experts_.operation, std::move(inputs), experts_.width());
  }

 private:
  ValueId append(Node node) {
    graph_.nodes.push_back(std::move(node));
    return static_cast<ValueId>(graph_.nodes.size()) - 1;
  }

  const Program& program_;
  Graph& graph_;
  Node experts_;
};

class ExpertCutter {
 public:
  ExpertCutter(const Program& program, const std::vector<ExpertLayer>& layers)
      : program_(program), layers_(layers), readings_(weight_readings(program)), whole_(program) {}

  ExpertCut cut() && {
    add_stacks();
    whole_.entries.clear();
    NodeParts parts;
    for (const bool is_long : {false, true}) {
      for (const Graph& graph : program_.entries) parts.push_back(add_entry(graph, is_long));
    }
    SplitProgram split = split_program(whole_, std::move(parts), ExpertCut::Host + 1);
    const auto first_long = split.routes.begin() + std::ssize(program_.entries);
    cut_.short_routes.assign(split.routes.begin(), first_long);
    cut_.long_routes.assign(first_long, split.routes.end());
    cut_.gpu = std::move(split.parts[ExpertCut::Gpu]);
    cut_.cpu = std::move(split.parts[ExpertCut::Cpu]);
    renumber_stacks();
    add_cpu_entries();
    return std::move(cut_);
  }

 private:
  /// They start with a layer's first experts.
  std::vector<int> add_stacks_like(const ExpertLayer& layer, int slots, std::string_view role) {
    std::vector<int> stacks;
    for (const int weight : layer.weights) {
      NamedTensor stack = program_.weights[weight];
      stack.tensor.shape[0] = slots;
      const std::string name = fmt::format("{} ({} {})", stack.name, role, whole_.weights.size());
      stacks.push_back(add_weight(whole_, name, stack.tensor));
    }
    return stacks;
  }

  void add_stacks() {
    for (int i = 0; i < std::ssize(layers_); ++i) {
      const ExpertLayer& layer = layers_[i];
      ExpertCut::Stacks stacks{add_stacks_like(layer, layer.cached, "cache")};
      if (layer.staged > 0) {
        stacks.staged = layer.kind == i ? add_stacks_like(layer, layer.staged, "staging")
                                        : cut_.stacks[layer.kind].staged;
      }
      cut_.stacks.push_back(std::move(stacks));
    }
  }

  /// The split gave the weights new numbers, and kept their names.
  void renumber_stacks() {
    std::map<std::string_view, int> numbers;
    for (int i = 0; i < std::ssize(cut_.gpu.weights); ++i) numbers[cut_.gpu.weights[i].name] = i;
    for (ExpertCut::Stacks& stacks : cut_.stacks) {
      for (std::vector<int>* list : {&stacks.cached, &stacks.staged}) {
        for (int& weight : *list) weight = numbers.at(whole_.weights[weight].name);
      }
    }
  }

  bool reads_large_table(const Graph& graph, const Node& node) const {
    if (!node.as<op::Lookup>()) return false;
    const int table = graph.nodes[node.inputs[0]].as<op::Weight>()->index;
    return readings_[table] == WeightReading::ByRow &&
           program_.weights[table].tensor.bytes() >= least_cpu_table_bytes;
  }

  /// Gives the part of each of its nodes.
  std::vector<int> add_entry(const Graph& graph, bool is_long) {
    Graph made{graph.name + (is_long ? ", long" : ""), {}, graph.results};
    std::vector<int> parts;
    std::vector<ValueId> moved;
    for (const Node& node : graph.nodes) {
      if (node.as<op::Experts>()) {
        moved.push_back(add_exchange(graph, node, is_long, made, parts, moved));
      } else {
        renumber(made.nodes.emplace_back(node).inputs, moved);
        moved.push_back(static_cast<ValueId>(parts.size()));
      }
      parts.resize(made.nodes.size(),
                   reads_large_table(graph, node) ? ExpertCut::Cpu : ExpertCut::Gpu);
    }
    renumber(made.results, moved);
    whole_.entries.push_back(std::move(made));
    return parts;
  }

  ValueId add_exchange(const Graph& graph, const Node& node, bool is_long, Graph& made,
                       std::vector<int>& parts, std::vector<ValueId>& moved) {
    const ValueId own_x = node.inputs[ExpertInputs::X];
    const int number = layer_of(layers_, graph, node);
    const ExpertLayer& layer = layers_[number];
    const auto in = static_cast<int>(graph.nodes[own_x].width());
    const auto out = static_cast<int>(node.width());
    const auto used = static_cast<int>(graph.nodes[node.inputs[ExpertInputs::Choices]].width());
    const ExpertExchange exchange{
        number, -1, node.rows, in, out, used, is_long && layer.staged > 0};
    cut_.exchanges.push_back(exchange);
    originals_.push_back(&node);

    ExchangeWriter writer(whole_, made, node);
    const ValueId choices =
        writer.converted(moved[node.inputs[ExpertInputs::Choices]], Element::Float);
    const ValueId request =
        writer.add(op::Concat{0}, {moved[own_x], choices, moved[node.inputs[ExpertInputs::Shares]]},
                   exchange.request_width());
    if (find_repeatable_nodes(made).back())
      fail(ErrorKind::Unsupported, "experts on the CPU need an input that depends on a weight");
    // This node only gives the reply its shape. It is never run.
    const ValueId reply = writer.add(op::View{0, {0}}, {request}, exchange.reply_width());
    parts.resize(reply, ExpertCut::Gpu);
    parts.push_back(ExpertCut::Host);

    const ValueId x = writer.slice(request, 0, in), shares = writer.slice(request, in + used, used);
    // A shared expert then takes x from the request too, so that it crosses only once.
    if (graph.nodes[own_x].rows == node.rows) moved[own_x] = x;
    ValueId sum = writer.slice(reply, 0, out);
    const auto add_experts_in = [&](const std::vector<int>& stacks, int first_column) {
      const ValueId slots = writer.slice(reply, first_column, used);
      sum = writer.sum(sum, writer.experts(x, slots, shares, layer, stacks));
    };
    add_experts_in(cut_.stacks[number].cached, out);
    if (exchange.stages) add_experts_in(cut_.stacks[number].staged, out + used);
    return sum;
  }

  void add_cpu_entries() {
    std::vector<std::vector<int>> weights;
    for (const ExpertLayer& layer : layers_) {
      std::vector<int>& own = weights.emplace_back();
      for (const int weight : layer.weights) {
        const NamedTensor& stack = program_.weights[weight];
        own.push_back(add_weight(cut_.cpu, stack.name, stack.tensor));
      }
    }
    std::map<const Node*, int> entries;
    for (size_t i = 0; i < originals_.size(); ++i) {
      ExpertExchange& exchange = cut_.exchanges[i];
      const auto [entry, is_new] = entries.emplace(originals_[i], cut_.cpu.entries.size());
      exchange.cpu_entry = entry->second;
      if (!is_new) continue;
      Node node = *originals_[i];
      node.rows = Rows::Tokens;
      Graph graph{fmt::format("experts {}", entry->second)};
      ExchangeWriter writer(cut_.cpu, graph, std::move(node));
      const int in = exchange.in_width, used = exchange.used;
      const ValueId request =
          writer.add(op::Input{op::Input::Kind::Given}, {}, exchange.request_width());
      const ValueId x = writer.slice(request, 0, in), choices = writer.slice(request, in, used);
      const ValueId shares = writer.slice(request, in + used, used);
      graph.results = {
          writer.experts(x, choices, shares, layers_[exchange.layer], weights[exchange.layer])};
      cut_.cpu.entries.push_back(std::move(graph));
    }
  }

  const Program& program_;
  const std::vector<ExpertLayer>& layers_;
  std::vector<WeightReading> readings_;
  Program whole_;
  std::vector<const Node*> originals_;  ///< For each exchange.
  ExpertCut cut_;
};

}  // namespace

ExpertCut cut_at_experts(const Program& program, const std::vector<ExpertLayer>& layers) {
  return ExpertCutter(program, layers).cut();
}

}  // namespace myna
