// TEMPORARY
#pragma once
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <string>
namespace myna::vulkan {
inline double tune_now() {
  static auto t = std::chrono::steady_clock::now();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - t).count();
}
inline int tune_index = 0;
inline std::string tune_text() {
  const char* all = getenv("TUNE");
  std::stringstream in(all ? all : "");
  std::string one;
  for (int i = 0; i <= tune_index; ++i)
    if (!std::getline(in, one, ';')) return "";
  return " " + one;
}
inline size_t tune(const char* name, size_t usual) {
  const std::string text = tune_text();
  const size_t at = text.find(std::string(" ") + name + "=");
  return at == text.npos ? usual : atoi(text.c_str() + text.find('=', at) + 1);
}
}  // namespace myna::vulkan
