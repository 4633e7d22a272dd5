// Counts of bytes as flags give them. KiB, MiB and GiB always count in 1024s.
#pragma once

#include <cstdint>
#include <string>

namespace myna {

/// As memory is sold: K, M and G count in 1024s too. A bare number is MiB, as in llama.cpp.
uint64_t parse_memory_size(const std::string& text);

/// As downloads are listed: K, M and G count in thousands. A bare number is bytes.
uint64_t parse_file_size(const std::string& text);

}  // namespace myna
