#include "graph/splice.h"

#include <algorithm>

namespace myna {

int intern_instruction(Expression& target, const Instruction& instruction) {
  const auto index = std::find(target.begin(), target.end(), instruction) - target.begin();
  if (index == std::ssize(target)) target.push_back(instruction);
  return static_cast<int>(index);
}

int splice_expression(Expression& target, const Expression& source,
                      const std::function<int(int)>& argument) {
  std::vector<int> moved;
  for (Instruction instruction : source) {
    if (instruction.function == Function::Argument) {
      moved.push_back(argument(instruction.operands[0]));
      continue;
    }
    for (int i = 0; i < operand_count(instruction.function); ++i) {
      instruction.operands[i] = moved[instruction.operands[i]];
    }
    moved.push_back(intern_instruction(target, instruction));
  }
  return moved.back();
}

}  // namespace myna
