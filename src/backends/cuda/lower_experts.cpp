// Routed experts. A few rows stream their experts' matrices; many are sorted by expert first.
#include <algorithm>

#include "backends/cuda/lowering.h"

namespace myna::cuda {
namespace {

using Inputs = op::Experts::Inputs;

class ExpertsLowering {
 public:
  ExpertsLowering(Lowering& lowering, ValueId value, const Addition& addition, const Term& shared)
      : lowering_(lowering),
        node_(lowering.node(value)),
        x_(node_.inputs[Inputs::X]),
        rows_(lowering.rows(value)),
        target_(addition.target),
        shared_(shared),
        residual_{lowering.floats(addition.residual), addition.factor},
        down_(projection(Inputs::Down)) {
    const bool gated = node_.inputs[Inputs::Gate] != no_value;
    int order[2] = {gated ? Inputs::Gate : Inputs::Up, Inputs::Up};
    hidden_.activation = activation_of(lowering, node_, order);
    hidden_.count = gated ? 2 : 1;
    for (int i = 0; i < hidden_.count; ++i) hidden_.items[i] = projection(order[i]);
    input_ = lowering.normed_lines(x_, stack().columns);
    launches_with_input_ = lowering.launch_count();
    find_routing();
  }

  void emit() {
    if (!is_packed(lowering_, node_)) return emit_exact();
    // While few rows share an expert, sorting them costs more than it saves.
    rows_ == 1 || pairs() * 2 <= stack().count ? emit_streamed() : emit_tiled();
  }

 private:
  Projection projection(int input) const {
    return {lowering_.matrix(node_, input),
            lowering_.floats(node_.inputs[input - Inputs::Gate + Inputs::GateBias]).data};
  }

  const Matrix& stack() const { return hidden_.items[0].matrix; }
  int pairs() const { return rows_ * routing_.used; }

  void find_routing() {
    const ValueId choices = node_.inputs[Inputs::Choices], shares = node_.inputs[Inputs::Shares];
    routing_.used = lowering_.width(choices);
    const auto match = match_router(lowering_.index, choices, shares);
    if (match && lowering_.width(match->logits) == stack().count) {
      routing_.router = {lowering_.floats(match->logits), stack().count,
                         match->shares_among_chosen};
    } else {
      routing_.choices = lowering_.integers(choices);
      routing_.shares = lowering_.floats(shares);
    }
  }

  /// For the kernels that cannot route for themselves.
  void run_router() {
    if (routing_.router.logits.data == nullptr) return;
    const Route route{routing_.router, rows_, routing_.used, lowering_.scratch<int64_t>(pairs()),
                      lowering_.scratch<float>(pairs())};
    lowering_.emit(route);
    routing_ = {route.used, {route.choices, route.used}, {route.shares, route.used}};
  }

  /// Takes the shared expert's matrices if it is an MLP of the same kind, on the same input.
  bool absorb_shared() {
    const GraphIndex& index = lowering_.index;
    if (shared_.value == no_value || !lowering_.can_absorb<op::Linear>(shared_.value)) return false;
    const Node& down = index.producer(shared_.value);
    const ValueId middle = down.inputs[op::Linear::X];
    const Node& map = index.producer(middle);
    if (!lowering_.can_absorb<op::Map>(middle) || !activates_products(index, map) ||
        std::ssize(map.inputs) != hidden_.count || lines_of(down) > 1 ||
        !is_packed(lowering_, down)) {
      return false;
    }
    ValueId products[2];
    const Activation own = activation_of(lowering_, map, products);
    const auto fits = [&](ValueId product) {
      const Node& linear = index.producer(product);
      return index.origin(linear.inputs[op::Linear::X]) == index.origin(x_) &&
             lines_of(linear) == 1 && is_packed(lowering_, linear);
    };
    if (own != hidden_.activation || !std::all_of(products, products + hidden_.count, fits))
      return false;
    shared_hidden_ = hidden_;
    for (int i = 0; i < hidden_.count; ++i)
      shared_hidden_.items[i] = projection_of(lowering_, index.producer(products[i]));
    shared_down_ = projection_of(lowering_, down);
    return true;
  }

  void emit_streamed() {
    StreamedHidden hidden{.x = input_.x,
                          .norm = input_.norm,
                          .rows = rows_,
                          .routing = routing_,
                          .arguments = hidden_.count,
                          .routed = {hidden_.items[0], hidden_.items[1]},
                          .activation = hidden_.activation};
    StreamedMix mix{.rows = rows_, .routing = routing_, .routed = down_, .residual = residual_};
    if (!absorb_shared()) mix.shared_result = lowering_.floats(shared_.value);
    std::copy_n(shared_hidden_.items, 2, hidden.shared);
    mix.shared = shared_down_;
    mix.shared_logit = lowering_.floats(shared_.gate);
    hidden.hidden =
        lowering_.scratch_rows(rows_, routing_.used * stack().rows + hidden.shared[0].matrix.rows);
    mix.hidden = readable(hidden.hidden);
    mix.output = lowering_.define_floats(target_);
    hidden.has_early_input = lowering_.launch_count() > launches_with_input_;
    lowering_.emit(hidden);
    lowering_.emit(mix);
  }

  void emit_tiled() {
    const bool has_shared = absorb_shared();
    MixExperts mix = start_mix(has_shared);
    const int experts = std::min(stack().count, pairs());
    // Most experts should fit one group, though some get more than their share.
    const int height = tile_height(pairs() * 2 / stack().count, lowering_.hardware);
    const int group_count = experts + (pairs() - experts) / height;
    const SortChoices sort{routing_.choices,
                           rows_,
                           routing_.used,
                           stack().count,
                           height,
                           group_count,
                           lowering_.scratch<RowGroup>(group_count),
                           lowering_.scratch<int>(pairs())};

    lowering_.emit(sort);
    const int sorted_rows = pairs() + 7 * experts;
    const auto through = [&](const Projections& projections, int rows) {
      return TiledProduct{lowering_.scratch_staged(rows, projections.items[0].matrix.columns), rows,
                          projections};
    };
    // Each first product writes the input of the second, which writes rows of floats.
    const auto connect = [&](TiledProduct& hidden, TiledProduct& down) {
      hidden.projections.activated = true;
      hidden.projections.outputs[0].staged = down.x;
      return down.projections.outputs[0].plain =
                 lowering_.scratch_rows(down.rows, down_.matrix.rows);
    };
    TiledProducts hidden{through(hidden_, sorted_rows)};
    TiledProducts down{through({.items = {down_}, .count = 1}, sorted_rows)};
    const Strided<float> results = connect(hidden.main, down.main);
    if (has_shared) {
      hidden.shared = through(shared_hidden_, rows_);
      down.shared = through({.items = {shared_down_}, .count = 1}, rows_);
      mix.shared = readable(connect(hidden.shared, down.shared));
    }
    lowering_.emit(StageRows{input_.x, input_.norm, rows_, stack().columns, hidden.main.x,
                             sort.places, routing_.used, hidden.shared.x});
    for (TiledProducts* products : {&hidden, &down}) {
      products->main.groups = sort.groups;
      products->main.group_count = group_count;
      products->main.group_rows = height;
      emit_tiled_product(lowering_, *products);
    }
    finish_mix(mix, results, sort.places);
  }

  void emit_exact() {
    const MixExperts mix = start_mix(false);
    for (int i = 0; i < hidden_.count; ++i)
      hidden_.outputs[i].plain = lowering_.scratch_rows(pairs(), stack().rows);
    lowering_.emit(ExactProduct{input_.x, input_.norm, pairs(), hidden_, routing_.choices,
                                routing_.used, routing_.used});
    const Strided<float> hidden = lowering_.scratch_rows(pairs(), stack().rows);
    lowering_.emit(Combine{readable(hidden_.outputs[0].plain),
                           readable(hidden_.outputs[1].plain),
                           hidden_.activation,
                           pairs(),
                           stack().rows,
                           {hidden}});
    const Strided<float> results = lowering_.scratch_rows(pairs(), down_.matrix.rows);
    lowering_.emit(ExactProduct{
        readable(hidden), {}, pairs(), {{down_}, {{results}}, 1}, routing_.choices, routing_.used});
    finish_mix(mix, results, nullptr);
  }

  MixExperts start_mix(bool absorbed_shared) {
    run_router();
    return {.routing = routing_,
            .experts = stack().count,
            .rows = rows_,
            .width = down_.matrix.rows,
            .shared = absorbed_shared ? Floats{} : lowering_.floats(shared_.value),
            .shared_logit = lowering_.floats(shared_.gate),
            .residual = residual_};
  }

  void finish_mix(MixExperts mix, Strided<float> results, const int* places) {
    mix.results = readable(results);
    mix.places = places;
    mix.output = lowering_.define_floats(target_);
    lowering_.emit(mix);
  }

  Lowering& lowering_;
  const Node& node_;
  ValueId x_;
  int rows_;
  ValueId target_;
  Term shared_;
  Residual residual_;
  Projection down_;
  Projections hidden_;      ///< The arguments of the activation.
  Projection shared_down_;  ///< These two have no rows unless they were absorbed.
  Projections shared_hidden_;
  NormedRows input_;
  size_t launches_with_input_ = 0;
  Routing routing_;
};

}  // namespace

void lower_experts(Lowering& lowering, ValueId value, const Addition& addition,
                   const Term& shared) {
  ExpertsLowering(lowering, value, addition, shared).emit();
}

}  // namespace myna::cuda
