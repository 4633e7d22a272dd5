#pragma once

#include "backends/device.h"
#include "support/errors.h"

namespace myna {

/// Without a card, or the module, its tests are reported as skipped.
class CudaTest : public ::testing::Test {
 protected:
  void SetUp() override {
    try {
      device = open_device("cuda");
    } catch (const Error& error) {
      GTEST_SKIP() << error.what();
    }
  }

  std::unique_ptr<Device> device;
  Program program;
};

}  // namespace myna
