#include "backends/cpu/schedule.h"

#include <algorithm>
#include <map>

#include "graph/checks.h"
#include "graph/rewrite.h"

namespace myna::cpu {
namespace {

bool is_single_stage(const Node& node) {
  return node.as<op::Experts>() || node.as<op::Attention>() || node.as<op::SelectiveScan>() ||
         node.as<op::DeltaRule>();
}

/// Such a node starts a chain, so that the rows it reads are complete.
bool reads_other_rows(const Node& node) {
  return node.as<op::SelectOutputs>() || node.as<op::PoolSpans>() || node.as<op::CacheRead>() ||
         node.as<op::History>() || node.as<op::CausalConvolution>();
}

class Scheduler {
 public:
  Scheduler(const Graph& graph, const std::function<InputForm(const Node&)>& input_form)
      : graph_(graph),
        input_form_(input_form),
        uses_(count_uses(graph)),
        owner_(graph.nodes.size(), no_value),
        made_(input_form_count * graph.nodes.size()) {}

  std::vector<StageOutline> run() {
    find_jobs();
    for (ValueId value = 0; value < std::ssize(graph_.nodes); ++value) {
      const Node& node = graph_.nodes[value];
      if (node.as<op::Weight>() || alias_offset(graph_, value)) continue;
      if (owner_[value] != no_value) {
        add_products_due_at(value);
      } else if (is_single_stage(node)) {
        const std::vector<Buffer> reads = prepared_reads(value);
        stages_.push_back({StageOutline::Kind::Single, node.rows, {{value}}, reads});
      } else {
        add_to_chain({value}, reads_of(value), reads_other_rows(node));
      }
    }
    return std::move(stages_);
  }

 private:
  struct PendingJob {
    ProductJob job;
    /// A job whose Map needs another computed value waits for the Map's own turn.
    bool waits = false;
  };

  const Node& node_of(ValueId value) const { return graph_.nodes[value]; }
  ValueId input_of(const ProductJob& job) const {
    return node_of(job.linears[0]).inputs[op::Linear::X];
  }

  /// The forms in which a node reads its inputs.
  std::vector<Buffer> reads_of(ValueId value) const {
    const Node& node = node_of(value);
    std::vector<Buffer> reads;
    const auto read_through = [&](int matrix) {
      if (node.inputs[matrix] != no_value) {
        reads.push_back({node.inputs[0], input_form_(node_of(node.inputs[matrix]))});
      }
    };
    if (node.as<op::Linear>()) read_through(op::Linear::Matrix);
    if (node.as<op::Experts>()) read_through(op::Experts::Gate), read_through(op::Experts::Up);
    for (size_t i = reads.empty() ? 0 : 1; i < node.inputs.size(); ++i) {
      if (node.inputs[i] != no_value) reads.push_back({node.inputs[i]});
    }
    return reads;
  }

  /// Also quantizes the inputs that are read so.
  std::vector<Buffer> prepared_reads(ValueId value) {
    std::vector<Buffer> reads = reads_of(value);
    for (const Buffer read : reads) {
      if (read.is_quantized() && !made_[read.index()]) add_to_chain(read, {{read.value}}, false);
    }
    return reads;
  }

  void add_to_chain(Buffer write, const std::vector<Buffer>& reads, bool starts_chain) {
    const Rows rows = node_of(write.value).rows;
    if (starts_chain || stages_.empty() || stages_.back().kind != StageOutline::Kind::Chain ||
        stages_.back().rows != rows) {
      stages_.push_back({StageOutline::Kind::Chain, rows});
    }
    stages_.back().writes.push_back(write);
    stages_.back().reads.insert(stages_.back().reads.end(), reads.begin(), reads.end());
    made_[write.index()] = true;
  }

  std::optional<PendingJob> job_ending_in(ValueId value) const {
    const Node& map = node_of(value);
    if (!map.as<op::Map>() || map.element != Element::Float || map.shape.size() != 1) return {};
    PendingJob pending{{.result = {value}}};
    std::vector<ValueId>& linears = pending.job.linears;
    for (const ValueId input : map.inputs) {
      const Node& source = node_of(input);
      if (source.element != Element::Float) return {};
      if (source.as<op::Linear>() && uses_[input] == 1 && source.shape == map.shape &&
          linears.size() < 2 &&
          (linears.empty() || source.inputs[op::Linear::X] == input_of(pending.job))) {
        linears.push_back(input);
      } else if (source.rows != Rows::None) {
        pending.waits = true;
      }
    }
    return linears.empty() ? std::nullopt : std::optional(pending);
  }

  /// For each value, the form in which all its users read it. Floats serve where they differ.
  std::vector<InputForm> agreed_forms() const {
    std::vector<InputForm> forms(graph_.nodes.size(), InputForm::Floats);
    std::vector<int> agreeing(graph_.nodes.size());
    for (ValueId value = 0; value < std::ssize(graph_.nodes); ++value) {
      const std::vector<Buffer> reads = reads_of(value);
      if (reads.empty()) continue;
      const Buffer input = reads[0];
      const auto differs = [&](Buffer read) {
        return read.value == input.value && read.form != input.form;
      };
      if (std::any_of(reads.begin(), reads.end(), differs)) continue;
      if (agreeing[input.value] == 0) forms[input.value] = input.form;
      if (forms[input.value] == input.form) ++agreeing[input.value];
    }
    for (size_t value = 0; value < forms.size(); ++value) {
      if (agreeing[value] != uses_[value]) forms[value] = InputForm::Floats;
    }
    return forms;
  }

  void find_jobs() {
    const std::vector<InputForm> forms = agreed_forms();
    for (auto value = static_cast<ValueId>(graph_.nodes.size()); value-- > 0;) {
      std::optional<PendingJob> pending = job_ending_in(value);
      if (node_of(value).as<op::Linear>() && owner_[value] == no_value)
        pending = {{{value}, {value}}};
      if (!pending) continue;
      pending->job.result.form = forms[value];
      owner_[value] = value;
      for (const ValueId linear : pending->job.linears) owner_[linear] = value;
      pending_.emplace(value, *pending);
    }
  }

  void add_products_due_at(ValueId value) {
    const auto own = pending_.find(owner_[value]);
    if (own == pending_.end() || (own->second.waits && value != own->first)) return;
    const ValueId input = input_of(own->second.job);
    StageOutline stage{StageOutline::Kind::Products, node_of(value).rows};
    for (auto at = pending_.begin(); at != pending_.end();) {
      const ProductJob& job = at->second.job;
      if (input_of(job) != input || (at->second.waits && at->first != value)) {
        ++at;
        continue;
      }
      for (const ValueId linear : job.linears) {
        for (const Buffer read : prepared_reads(linear)) stage.reads.push_back(read);
      }
      if (node_of(job.result.value).as<op::Map>()) {
        for (const Buffer read : reads_of(job.result.value)) stage.reads.push_back(read);
      }
      stage.writes.push_back(job.result);
      made_[job.result.index()] = true;
      stage.jobs.push_back(job);
      at = pending_.erase(at);
    }
    stages_.push_back(std::move(stage));
  }

  const Graph& graph_;
  const std::function<InputForm(const Node&)>& input_form_;
  std::vector<int> uses_;
  std::vector<ValueId> owner_;  ///< The result of the job that computes each node.
  std::vector<bool> made_;
  std::map<ValueId, PendingJob> pending_;
  std::vector<StageOutline> stages_;
};

}  // namespace

std::optional<int64_t> alias_offset(const Graph& graph, ValueId value) {
  const Node& node = graph.nodes[value];
  const auto* view = node.as<op::View>();
  // Results are handed out as rows without gaps.
  if (view == nullptr || std::count(graph.results.begin(), graph.results.end(), value) > 0)
    return {};
  const Shape dense = contiguous_strides(node.shape);
  for (size_t axis = 0; axis < dense.size(); ++axis) {
    if (node.shape[axis] != 1 && view->strides[axis] != dense[axis]) return {};
  }
  return view->offset;
}

std::vector<StageOutline> schedule(const Graph& graph,
                                   const std::function<InputForm(const Node&)>& input_form) {
  return Scheduler(graph, input_form).run();
}

}  // namespace myna::cpu
