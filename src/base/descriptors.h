// How many files and sockets the process may hold open.
#pragma once

namespace myna {

/// Raises the soft limit, often 1,024, to the hard one where the system allows it.
void raise_descriptor_limit();

}  // namespace myna
