// The hashes that name the hub's files: SHA-256 for large ones, else Git's object id.
#pragma once

#include <cstdint>
#include <string_view>

#include "checkpoint/digest.h"

namespace myna::hub {

/// True for the hexadecimal form of either hash, and so for a commit's id.
bool is_hash(std::string_view text);

/// Ready for the contents of a file of `size` bytes whose hash should be `expected`.
Digest begin_blob_hash(std::string_view expected, uint64_t size);

}  // namespace myna::hub
