// Files that people write, in whichever way their editor saved them.
#pragma once

#include <filesystem>
#include <string>

namespace myna {

/// Without a byte-order mark, and with \n for each \r\n. UTF-16 is refused with its name.
std::string read_text_file(const std::filesystem::path& path, size_t max_bytes = size_t{512} << 20);

/// For a grammar or a schema. An empty one constrains nothing, so that gets a warning.
std::string read_constraint_file(const std::filesystem::path& path);

/// For a text whose every byte is measured. It refuses the same, and warns of what it keeps.
std::string read_exact_text_file(const std::filesystem::path& path);

/// By its byte-order mark.
bool is_utf16(std::string_view start);

/// Takes the same marks off one line of a stream.
void trim_line_marks(std::string& line);

}  // namespace myna
