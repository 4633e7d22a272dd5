// Modules that are loaded at run time.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace myna {

/// The folder that holds the running program.
std::filesystem::path program_folder();

/// Looks beside the program or the shared library that holds this code, and then in the `lib/myna`
/// of its installation.
std::optional<std::filesystem::path> find_module(std::string_view file_name);

/// The address of a symbol in a shared library, which stays loaded for the life of the process.
void* load_symbol(const std::filesystem::path& library, const char* name);

}  // namespace myna
