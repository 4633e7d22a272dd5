#pragma once

#include <gmock/gmock.h>

#include "base/error.h"

/// Expects a myna::Error whose message holds `text`.
#define EXPECT_ERROR(statement, text) \
  EXPECT_THAT([&] { statement; }, ::testing::ThrowsMessage<myna::Error>(::testing::HasSubstr(text)))
