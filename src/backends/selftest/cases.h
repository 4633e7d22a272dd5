#pragma once

#include "backends/selftest/selftest.h"

namespace myna::selftest {

using Values = std::vector<ValueId>;

/// Blocks of random bytes whose values are of a useful size. They reach codes that no encoder
/// writes, and need no encoder.
std::vector<std::byte> random_blocks(const Format& format, int64_t count,
                                     std::mt19937_64& generator);

void add_row_cases(std::vector<Case>& cases);
void add_matrix_cases(std::vector<Case>& cases);
void add_layer_cases(std::vector<Case>& cases);
void add_state_cases(std::vector<Case>& cases);

}  // namespace myna::selftest
