// Programs with routed experts, for the tests of their caches.
#pragma once

#include "backends/selftest/selftest.h"

namespace myna::selftest {

/// Three residual layers of two types, which add `factor` times their experts' result.
inline ValueId expert_layers(CaseBuilder& g, float factor) {
  constexpr int width = 64, hidden = 32, experts = 12, used = 3;
  const Expression activation = g.trace(2, [&](std::span<const ValueId> x) {
    return g.apply(Function::Multiply, {g.apply(Function::Silu, {x[0]}), x[1]});
  });
  ValueId stream = g.rows({width});
  for (const TensorType type : {TensorType::F32, TensorType::F16, TensorType::F32}) {
    const ValueId x = g.norm(stream, {1e-6F}, g.random({width}, 0.1F, 1));
    const ValueId scores = g.softmax(g.linear(x, g.matrix({experts, width}, TensorType::F32)));
    GraphBuilder::ExpertInputs inputs{.x = x, .choices = g.top_k(scores, used)};
    inputs.shares = g.gather(scores, inputs.choices);
    inputs.gate = g.matrix({experts, hidden, width}, type);
    inputs.up = g.matrix({experts, hidden, width}, type);
    inputs.down = g.matrix({experts, width, hidden}, type);
    inputs.down_bias = g.random({experts, width});
    const ValueId added =
        g.apply(Function::Multiply, {g.experts(inputs, activation), g.real(factor)});
    stream = g.apply(Function::Add, {stream, added});
  }
  return stream;
}

/// Small ones only. The last has its last layer on the output rows alone.
inline std::vector<Case> expert_cases() {
  std::vector<Case> cases = all_cases();
  std::erase_if(cases, [](const Case& test) {
    return !test.name.starts_with("experts") || test.lengths[0] > 100 ||
           test.name.ends_with("256x256");
  });
  cases.push_back({"layers", Precision::Half, [](CaseBuilder& g) {
                     return std::vector{g.select_outputs(expert_layers(g, 1))};
                   }});
  return cases;
}

}  // namespace myna::selftest
