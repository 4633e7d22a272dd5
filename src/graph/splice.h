// Putting one expression inside another.
#pragma once

#include <functional>

#include "graph/expression.h"

namespace myna {

/// The index of `instruction` in `target`, to which it is added unless it is already there.
int intern_instruction(Expression& target, const Instruction& instruction);

/// Appends `source` to `target` and gives the index of its result. `argument` is called with the
/// number of each argument of `source`, and gives the instruction of `target` that stands for it.
int splice_expression(Expression& target, const Expression& source,
                      const std::function<int(int)>& argument);

}  // namespace myna
