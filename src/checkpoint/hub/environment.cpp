#include "checkpoint/hub/environment.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/file.h"
#include "base/system.h"

namespace myna::hub {
namespace {

std::string without_white_space(const std::string& text) {
  constexpr const char* white = " \t\r\n";
  const size_t begin = text.find_first_not_of(white);
  return begin == text.npos ? "" : text.substr(begin, text.find_last_not_of(white) + 1 - begin);
}

std::optional<std::filesystem::path> path_variable(const char* name) {
  const auto value = environment_variable(name);
  const auto home = environment_variable("HOME");
  if (value && home && value->starts_with("~/")) return *home + value->substr(1);
  return value;
}

std::optional<std::filesystem::path> hugging_face_home() {
  if (auto home = path_variable("HF_HOME")) return home;
  if (const auto cache = path_variable("XDG_CACHE_HOME")) return *cache / "huggingface";
  if (const auto home = path_variable("HOME")) return *home / ".cache" / "huggingface";
  return std::nullopt;
}

}  // namespace

std::filesystem::path cache_root() {
  for (const char* name : {"LLAMA_CACHE", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}) {
    if (const auto root = path_variable(name)) return *root;
  }
  const auto home = hugging_face_home();
  require(home.has_value(), "downloads have no place: set HF_HOME or HOME");
  return *home / "hub";
}

std::string endpoint() {
  std::string url =
      environment_variable("MODEL_ENDPOINT")
          .value_or(environment_variable("HF_ENDPOINT").value_or("https://huggingface.co"));
  while (url.ends_with('/')) url.pop_back();
  return url;
}

std::string access_token(const std::string& given) {
  std::string token =
      without_white_space(given.empty() ? environment_variable("HF_TOKEN").value_or("") : given);
  auto file = path_variable("HF_TOKEN_PATH");
  if (const auto home = hugging_face_home(); home && !file) file = *home / "token";
  if (token.empty() && file) token = read_word_file(*file);
  // It goes into a header.
  require(std::all_of(token.begin(), token.end(), [](unsigned char c) { return std::isgraph(c); }),
          "the hub token holds a space or a control character");
  return token;
}

bool offline_by_environment() {
  std::string value = environment_variable("HF_HUB_OFFLINE").value_or("");
  for (char& letter : value) letter = std::tolower(static_cast<unsigned char>(letter));
  return value == "1" || value == "on" || value == "yes" || value == "true";
}

std::string read_word_file(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) ? without_white_space(read_file(path))
                                                         : "";
}

}  // namespace myna::hub
