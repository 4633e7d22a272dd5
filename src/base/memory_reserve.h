// Memory that is set aside for the moment when there is no other. Some libraries allocate where
// they cannot throw, as the JSON library does to destroy a value, and would end the process.
#pragma once

namespace myna {

/// From now on the first allocation that fails frees the reserve and is tried again, so that work
/// in progress can finish or unwind. False if there is no room for the reserve: begin nothing new.
bool hold_memory_reserve();

}  // namespace myna
