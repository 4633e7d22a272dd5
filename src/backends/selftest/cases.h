#pragma once

#include "backends/selftest/selftest.h"

namespace myna::selftest {

using Values = std::vector<ValueId>;

void add_row_cases(std::vector<Case>& cases);
void add_matrix_cases(std::vector<Case>& cases);
void add_layer_cases(std::vector<Case>& cases);
void add_state_cases(std::vector<Case>& cases);

}  // namespace myna::selftest
