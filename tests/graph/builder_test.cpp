#include "graph/builder.h"

#include <gtest/gtest.h>

#include "graph/integers.h"
#include "graph/rewrite.h"
#include "support/errors.h"

namespace myna {
namespace {

using enum Function;

class Building : public ::testing::Test {
 protected:
  ValueId ones(const Shape& shape) {
    return g.constant(tensor_from_floats(shape, std::vector<float>(element_count(shape), 1)));
  }
  ValueId rows(const Shape& shape) {
    return g.reshape(g.lookup(ones({5, element_count(shape)}), g.token_ids()), shape);
  }
  template <class Op>
  std::vector<Node> nodes_of() const {
    std::vector<Node> found;
    for (const Node& node : program.entries[0].nodes) {
      if (node.as<Op>()) found.push_back(node);
    }
    return found;
  }

  Program program;
  GraphBuilder g{program, "generate"};
};

TEST_F(Building, BroadcastsAsNumPyDoes) {
  const ValueId sum = g.apply(Add, {rows({3, 1, 7}), ones({5, 1})});
  EXPECT_EQ(g.node(sum).shape, (Shape{3, 5, 7}));
  EXPECT_EQ(g.node(sum).rows, Rows::Tokens);
  EXPECT_ERROR(g.apply(Add, {rows({3}), rows({4})}), "[3] and [4] do not broadcast");
}

TEST_F(Building, KeepsIntegersUntilTheyMeetAFloat) {
  const ValueId doubled = g.apply(Multiply, {g.positions(), g.integer(2)});
  EXPECT_EQ(g.node(doubled).element, Element::Integer);
  EXPECT_EQ(g.node(g.apply(Add, {doubled, g.real(1)})).element, Element::Float);
  EXPECT_EQ(g.node(g.apply(Divide, {doubled, doubled})).element, Element::Float);
  EXPECT_ERROR(g.apply(Xor, {doubled, g.real(1)}), "only integers");
}

TEST_F(Building, SharesEqualNodesButNotState) {
  const ValueId x = rows({4});
  EXPECT_EQ(g.apply(Exp, {x}), g.apply(Exp, {x}));
  EXPECT_NE(g.real(1), g.real(2));
  EXPECT_NE(g.history(x, 2), g.history(x, 2));
  EXPECT_EQ(program.slots.size(), 2U);
}

TEST_F(Building, NamesTheOperationAndShapesOfAMistake) {
  const ValueId x = rows({4});
  EXPECT_ERROR(g.linear(x, ones({8, 5})), "linear: the matrix must be of shape [any, 4]");
  EXPECT_ERROR(g.linear(x, rows({8, 4})), "not a computed value");
  EXPECT_ERROR(g.reshape(x, {3, -1}), "reshape");
  EXPECT_ERROR(g.slice(x, 0, 2, 3), "slice");
  EXPECT_ERROR(g.transpose(x, 0, 1), "has no axis 1");
  EXPECT_ERROR(g.view(x, {3}, {2}, 0), "view");
  EXPECT_ERROR(g.top_k(x, 5), "top_k");
  EXPECT_ERROR(g.apply(Add, {x, g.select_outputs(x)}), "rows for different things");
  EXPECT_ERROR(g.finish({ones({4})}), "depend on the tokens");
}

TEST_F(Building, RefusesAttentionThatItsCachesCannotServe) {
  const int windowed = add_cache(program, {.heads = 2, .size = 8}, {.window = 16});
  const ValueId query = rows({4, 8});
  EXPECT_ERROR(g.attention({query}, {windowed, windowed, 1}), "window of 16");
  EXPECT_ERROR(g.attention({rows({3, 8})}, {windowed, windowed, 1, {}, 16}), "3 query heads");
  EXPECT_EQ(g.node(g.attention({query}, {windowed, windowed, 1, {}, 16})).shape, (Shape{4, 8}));
}

TEST_F(Building, CachesOfOneWindowShareAPool) {
  for (const int window : {0, 16, 0})
    add_cache(program, {.heads = 1, .size = 4}, {.window = window});
  ASSERT_EQ(program.pools.size(), 2U);
  EXPECT_EQ(program.caches[2].pool, program.caches[0].pool);
}

TEST_F(Building, DropsUnusedWorkButKeepsWritesToState) {
  const ValueId x = rows({1, 4});
  g.softmax(x);
  g.write_cache(add_cache(program, {.heads = 1, .size = 4}), x);
  g.finish({x});
  EXPECT_TRUE(nodes_of<op::Softmax>().empty());
  EXPECT_EQ(nodes_of<op::CacheWrite>().size(), 1U);
}

TEST_F(Building, FusionMergesAChainButNotWhatIsUsedTwice) {
  const ValueId shared = g.apply(Exp, {rows({4})});
  g.finish({g.apply(Tanh, {g.apply(Add, {shared, g.real(1)})}), g.softmax(shared)});
  fuse_maps(program.entries[0]);
  EXPECT_EQ(nodes_of<op::Map>().size(), 2U);
}

TEST_F(Building, OnlyWantedRowsGoOnAfterTheLastState) {
  const ValueId before = g.linear(rows({4}), ones({4, 4}));
  const ValueId after = g.linear(g.causal_convolution(before, ones({4, 2})), ones({6, 4}));
  g.finish({g.select_outputs(after)});
  hoist_output_selection(program.entries[0]);
  const std::vector<Node> products = nodes_of<op::Linear>();
  ASSERT_EQ(products.size(), 2U);
  EXPECT_EQ(products[0].rows, Rows::Tokens);
  EXPECT_EQ(products[1].rows, Rows::Outputs);
}

TEST_F(Building, CountsTheWeightsThatATokenReads) {
  const ValueId x = rows({4});
  const ValueId choices = g.top_k(x, 2);
  const Expression activation = g.trace(1, [&](auto in) { return g.apply(Silu, {in[0]}); });
  g.finish({g.experts({.x = x,
                       .choices = choices,
                       .shares = g.gather(x, choices),
                       .up = ones({4, 3, 4}),
                       .down = ones({4, 4, 3})},
                      activation)});
  // One row of the table, and two of four experts.
  EXPECT_EQ(weight_bytes_per_token(program, 0), (4 + 2 * (12 + 12)) * sizeof(float));
}

TEST(Integers, DivideAndShiftAsLuaDoes) {
  EXPECT_EQ(apply_to_integers(FloorDivide, -7, 2, 0), -4);
  EXPECT_EQ(apply_to_integers(Modulo, -7, 2, 0), 1);
  EXPECT_EQ(apply_to_integers(Modulo, 7, -2, 0), -1);
  EXPECT_EQ(apply_to_integers(ShiftRight, -1, 63, 0), 1);
}

TEST(Integers, HaveNoUndefinedCase) {
  EXPECT_EQ(apply_to_integers(FloorDivide, 5, 0, 0), 0);
  EXPECT_EQ(apply_to_integers(FloorDivide, INT64_MIN, -1, 0), INT64_MIN);
  EXPECT_EQ(apply_to_integers(Modulo, INT64_MIN, -1, 0), 0);
  EXPECT_EQ(apply_to_integers(Add, INT64_MAX, 1, 0), INT64_MIN);
  EXPECT_EQ(apply_to_integers(ShiftLeft, 1, 64, 0), 0);
  EXPECT_EQ(truncate_to_integer(1e30), 0);
  EXPECT_EQ(truncate_to_integer(-2.9), -2);
}

}  // namespace
}  // namespace myna
