// Modules that are loaded at run time.
#pragma once

#include <filesystem>

namespace myna {

/// The folder that holds the running program.
std::filesystem::path program_folder();

/// The address of a symbol in a shared library, which stays loaded for the life of the process.
void* load_symbol(const std::filesystem::path& library, const char* name);

}  // namespace myna
