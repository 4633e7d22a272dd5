#include "graph/split.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/error.h"
#include "graph/rewrite.h"

namespace myna {
namespace {

/// An integer crosses as floats of this many bits each, which they hold exactly.
constexpr int limb_bits = 22;
constexpr int limbs_in_integer = 3;

/// Calls `visit(index, is_cache)` for each cache and slot that an operation names.
template <class AnyOperation, class Visit>
void for_each_state(AnyOperation& operation, Visit visit) {
  std::visit(
      [&](auto& named) {
        if constexpr (requires { named.cache; }) visit(named.cache, true);
        if constexpr (requires { named.slot; }) visit(named.slot, false);
        if constexpr (requires { named.keys; }) {
          visit(named.keys, true);
          visit(named.values, true);
        }
      },
      operation);
}

/// Gives the part of each cache and then of each slot, and moves their users there.
std::vector<int> settle_state(const Program& program, NodeParts& parts) {
  const int caches = static_cast<int>(program.caches.size());
  // Caches that one node uses together are one group.
  std::vector<int> groups(caches + program.slots.size());
  std::iota(groups.begin(), groups.end(), 0);
  struct User {
    int state;
    int* part;
    bool only_writes;
  };
  std::vector<User> users;
  for (size_t entry = 0; entry < parts.size(); ++entry) {
    const std::vector<Node>& nodes = program.entries[entry].nodes;
    for (size_t i = 0; i < nodes.size(); ++i) {
      for_each_state(nodes[i].operation, [&](int index, bool is_cache) {
        users.push_back({is_cache ? index : caches + index, &parts[entry][i],
                         nodes[i].as<op::CacheWrite>() != nullptr});
      });
      if (const auto* attention = nodes[i].as<op::Attention>()) {
        const int from = groups[attention->values], to = groups[attention->keys];
        std::replace(groups.begin(), groups.end(), from, to);
      }
    }
  }
  std::stable_partition(users.begin(), users.end(),
                        [](const User& user) { return !user.only_writes; });
  std::map<int, int> homes;
  for (const User& user : users)
    *user.part = homes.try_emplace(groups[user.state], *user.part).first->second;
  for (int& group : groups) group = homes[group];
  return groups;
}

int crossing_count(const Graph& graph, ValueId value) {
  const Node& node = graph.nodes[value];
  if (node.element == Element::Float) return 1;
  const bool is_small =
      node.as<op::TopK>() && graph.nodes[node.inputs[0]].shape.back() <= 1 << limb_bits;
  return is_small ? 1 : limbs_in_integer;
}

int add_instruction(Expression& expression, Function function, int first, int second = 0) {
  const bool is_float = function == Function::ToFloat || function == Function::Argument;
  expression.push_back({function, is_float ? Element::Float : Element::Integer, {first, second}});
  return static_cast<int>(expression.size()) - 1;
}

int add_integer(Expression& expression, int64_t integer) {
  expression.push_back(
      {.function = Function::Constant, .element = Element::Integer, .integer = integer});
  return static_cast<int>(expression.size()) - 1;
}

op::Map take_limb(int limb) {
  Expression steps = {{Function::Argument, Element::Integer}};
  const int shifted = add_instruction(steps, Function::ShiftRight, 0,
                                      add_integer(steps, int64_t{limb} * limb_bits));
  const int mask = add_integer(steps, (1 << limb_bits) - 1);
  add_instruction(steps, Function::ToFloat, add_instruction(steps, Function::And, shifted, mask));
  return {steps};
}

op::Map join_limbs(int count) {
  Expression steps;
  int joined = 0;
  for (int limb = 0; limb < count; ++limb) {
    const int bits = add_instruction(steps, Function::ToInteger,
                                     add_instruction(steps, Function::Argument, limb));
    if (limb > 0) {
      const int shift = add_integer(steps, int64_t{limb} * limb_bits);
      joined = add_instruction(steps, Function::Or, joined,
                               add_instruction(steps, Function::ShiftLeft, bits, shift));
    } else {
      joined = bits;
    }
  }
  return {steps};
}

/// A part's program, and the numbers that the whole program's weights and state have in it.
struct PartInMaking {
  Program program;
  std::map<int, int> weights, caches, slots;
};

class RouteCutter {
 public:
  RouteCutter(const Program& program, const Graph& graph, std::vector<PartInMaking>& parts)
      : program_(program),
        graph_(graph),
        parts_(parts),
        is_repeatable_(find_repeatable_nodes(graph)),
        segment_of_(graph.nodes.size(), -1),
        crossing_of_(graph.nodes.size(), -1) {}

  Route cut(const std::vector<int>& part_of) && {
    find_segments(part_of);
    for (const ValueId result : graph_.results) route_.results.push_back(mark_crossing(result));
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      for (const ValueId input : graph_.nodes[i].inputs) {
        if (input != no_value && !is_repeatable_[input] && segment_of_[input] != segment_of_[i])
          mark_crossing(input);
      }
    }
    for (int index = 0; index < std::ssize(route_.segments); ++index) build_segment(index);
    return std::move(route_);
  }

 private:
  void find_segments(const std::vector<int>& part_of) {
    std::vector<Segment>& segments = route_.segments;
    for (size_t i = 0; i < graph_.nodes.size(); ++i) {
      if (is_repeatable_[i]) continue;
      if (segments.empty() || segments.back().part != part_of[i]) segments.push_back({part_of[i]});
      segment_of_[i] = static_cast<int>(segments.size()) - 1;
    }
    if (segments.empty()) segments.emplace_back();
    for (const ValueId result : graph_.results) {
      if (is_repeatable_[result]) segment_of_[result] = static_cast<int>(segments.size()) - 1;
    }
  }

  int mark_crossing(ValueId value) {
    if (crossing_of_[value] < 0) {
      const Node& node = graph_.nodes[value];
      crossing_of_[value] = static_cast<int>(route_.crossings.size());
      route_.crossings.insert(route_.crossings.end(), crossing_count(graph_, value),
                              {node.rows, node.width()});
      leaving_.push_back(value);
    }
    return crossing_of_[value];
  }

  std::vector<bool> find_needed(int index) const {
    std::vector<bool> needed(graph_.nodes.size());
    for (size_t i = needed.size(); i-- > 0;) {
      if (segment_of_[i] != index && !(needed[i] && is_repeatable_[i])) continue;
      needed[i] = true;
      for (const ValueId input : graph_.nodes[i].inputs) {
        if (input != no_value) needed[input] = true;
      }
    }
    return needed;
  }

  void build_segment(int index) {
    Segment& segment = route_.segments[index];
    Program& part = parts_[segment.part].program;
    segment.entry = static_cast<int>(part.entries.size());
    made_ = {.name = fmt::format("{} {}", graph_.name, index)};
    const std::vector<bool> needed = find_needed(index);
    std::vector<ValueId> moved(needed.size(), no_value);
    for (ValueId value = 0; value < std::ssize(needed); ++value) {
      if (!needed[value]) continue;
      const bool is_own = is_repeatable_[value] || segment_of_[value] == index;
      moved[value] =
          is_own ? copy_node(segment, graph_.nodes[value], moved) : receive(index, value);
    }
    // The whole program's first result stays the first, so that a device can give its candidates.
    for (const ValueId value : leaving_) {
      if (segment_of_[value] == index) send(segment, value, moved[value]);
    }
    part.entries.push_back(std::move(made_));
  }

  ValueId append(Node node) {
    made_.nodes.push_back(std::move(node));
    return static_cast<ValueId>(made_.nodes.size()) - 1;
  }

  ValueId copy_node(Segment& segment, Node node, const std::vector<ValueId>& moved) {
    PartInMaking& part = parts_[segment.part];
    renumber(node.inputs, moved);
    for_each_state(node.operation, [&](int& index, bool is_cache) {
      index = (is_cache ? part.caches : part.slots).at(index);
      segment.has_state = true;
    });
    if (auto* weight = std::get_if<op::Weight>(&node.operation)) {
      const auto [place, is_new] =
          part.weights.try_emplace(weight->index, static_cast<int>(part.weights.size()));
      if (is_new) part.program.weights.push_back(program_.weights[weight->index]);
      weight->index = place->second;
    }
    if (const auto* lookup = node.as<op::Lookup>())
      segment.takes_embeddings |= lookup->takes_embeddings;
    return append(std::move(node));
  }

  ValueId receive(int index, ValueId value) {
    Segment& segment = route_.segments[index];
    const Node& node = graph_.nodes[value];
    const int count = crossing_count(graph_, value);
    std::vector<ValueId> limbs;
    for (int crossing = crossing_of_[value]; std::ssize(limbs) < count; ++crossing) {
      route_.crossings[crossing].last_reader = index;
      segment.given.push_back({crossing, segment.given_columns});
      limbs.push_back(append({op::Input{op::Input::Kind::Given, segment.given_columns},
                              {},
                              node.shape,
                              node.rows,
                              Element::Float,
                              node.layer}));
      segment.given_columns += (node.width() + 3) / 4 * 4;
    }
    if (node.element == Element::Float) return limbs[0];
    return append({join_limbs(count), limbs, node.shape, node.rows, node.element, node.layer});
  }

  void send(Segment& segment, ValueId value, ValueId own) {
    const Node& node = graph_.nodes[value];
    for (int limb = 0; limb < crossing_count(graph_, value); ++limb) {
      segment.results.push_back(crossing_of_[value] + limb);
      made_.results.push_back(
          node.element == Element::Float
              ? own
              : append(
                    {take_limb(limb), {own}, node.shape, node.rows, Element::Float, node.layer}));
    }
  }

  const Program& program_;
  const Graph& graph_;
  std::vector<PartInMaking>& parts_;
  std::vector<bool> is_repeatable_;
  std::vector<int> segment_of_;
  std::vector<int> crossing_of_;  ///< The first of each value's.
  std::vector<ValueId> leaving_;  ///< The values that cross.
  Graph made_;
  Route route_;
};

}  // namespace

std::vector<bool> find_repeatable_nodes(const Graph& graph) {
  std::vector<bool> marks;
  for (const Node& node : graph.nodes) {
    const bool reads_matrix =
        node.as<op::Linear>() || node.as<op::Experts>() || node.as<op::Lookup>();
    const bool is_light =
        is_row_local(node.operation) && (node.rows == Rows::None || !reads_matrix);
    const auto is_marked = [&](ValueId input) { return input == no_value || marks[input]; };
    marks.push_back(node.as<op::Input>() || node.as<op::Weight>() ||
                    (is_light && std::all_of(node.inputs.begin(), node.inputs.end(), is_marked)));
  }
  return marks;
}

SplitProgram split_program(const Program& program, NodeParts parts, int part_count) {
  const std::vector<int> homes = settle_state(program, parts);
  std::vector<PartInMaking> making(part_count, {{.pools = program.pools}});
  for (int cache = 0; cache < std::ssize(program.caches); ++cache) {
    PartInMaking& home = making[homes[cache]];
    home.caches[cache] = static_cast<int>(home.program.caches.size());
    home.program.caches.push_back(program.caches[cache]);
  }
  for (int slot = 0; slot < std::ssize(program.slots); ++slot) {
    PartInMaking& home = making[homes[program.caches.size() + slot]];
    home.slots[slot] = static_cast<int>(home.program.slots.size());
    home.program.slots.push_back(program.slots[slot]);
  }
  SplitProgram split;
  for (size_t entry = 0; entry < parts.size(); ++entry)
    split.routes.push_back(RouteCutter(program, program.entries[entry], making).cut(parts[entry]));
  for (PartInMaking& part : making) split.parts.push_back(std::move(part.program));
  return split;
}

}  // namespace myna
