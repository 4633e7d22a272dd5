// Which lookup tables the CPU keeps in memory.
#pragma once

#include "formats/tensor.h"
#include "graph/operations.h"

namespace myna::cpu {

/// A token reads one row of the token embeddings. Where they are large, mapping that row anew each
/// time costs nothing beside the rest of the model.
inline bool stays_in_its_file(const op::Lookup& lookup, const Tensor& table) {
  return lookup.takes_embeddings && table.bytes() >= size_t{64} << 20;
}

}  // namespace myna::cpu
