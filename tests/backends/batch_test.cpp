#include "backends/device.h"
#include "graph/builder.h"
#include "support/errors.h"

namespace myna {
namespace {

class BatchChecks : public ::testing::Test {
 protected:
  BatchChecks() {
    GraphBuilder g(program, "generate");
    const ValueId table = g.constant(tensor_from_floats({2, 4}, std::vector<float>(8, 1)));
    const ValueId x = g.lookup(table, g.token_ids());
    const int cache = add_cache(program, {.heads = 1, .size = 4});
    g.write_cache(cache, x);
    g.finish({g.history(g.attention({x}, {cache, cache, 1}), 1)});
  }
  void check() const { check_batch(program, options, 0, batch); }

  Program program;
  PlanOptions options{.max_tokens = 4, .max_positions = 100, .pages = {2}};
  std::vector<int32_t> pages = {1, 0};
  Batch batch{.sequences = {{.position = 62, .count = 3, .pages = {pages}}},
              .tokens = {0, 1, 0},
              .outputs = {2}};
};

TEST_F(BatchChecks, APageOutsideThePoolIsRefused) {
  check();
  pages[1] = 2;
  EXPECT_ERROR(check(), "page");
}

TEST_F(BatchChecks, ASlotOrPositionBeyondThePlanIsRefused) {
  batch.sequences[0].slot = 1;
  EXPECT_ERROR(check(), "slot");
  batch.sequences[0].slot = 0;
  batch.sequences[0].position = 98;
  EXPECT_ERROR(check(), "100");
}

TEST_F(BatchChecks, TokensAndOutputsMustMatchTheSequences) {
  batch.outputs = {3};
  EXPECT_ERROR(check(), "outputs");
  batch.tokens.pop_back();
  EXPECT_ERROR(check(), "2 tokens, but its sequences take 3");
}

TEST_F(BatchChecks, ACacheTypeMustSuitTheHeads) {
  options.key_type = TensorType::Q8_0;
  EXPECT_ERROR(page_bytes(program, 0, options), "multiple of 32");
}

TEST(Devices, AnUnknownNameListsTheChoices) {
  EXPECT_ERROR(open_device("tpu"), "choose auto, cpu");
}

}  // namespace
}  // namespace myna
