// A small random model of every architecture, run on two devices.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "backends/selftest/selftest.h"

namespace myna::selftest {

struct ArchitectureCase {
  std::string name;
  /// The logits of a prompt and of some steps after it, or an embedder's vectors, as one result.
  std::function<CaseResults(Device&)> run;
};

std::vector<ArchitectureCase> architecture_cases();

/// The error that nine rows in ten stay within. A device that rounds may send a token to another
/// expert, which changes that token's row altogether.
double usual_error(const CaseResults& actual, const CaseResults& expected);

}  // namespace myna::selftest
