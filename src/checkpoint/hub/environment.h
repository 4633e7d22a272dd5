// The settings that myna shares with huggingface_hub and llama.cpp through the environment.
#pragma once

#include <filesystem>
#include <string>

namespace myna::hub {

std::filesystem::path cache_root();
/// Without a final slash.
std::string endpoint();
/// `given`, else HF_TOKEN, else the token file's. May be empty.
std::string access_token(const std::string& given);
bool offline_by_environment();

/// The file's text without the white space around it; empty if there is no such file.
std::string read_word_file(const std::filesystem::path& path);

}  // namespace myna::hub
