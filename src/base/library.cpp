#include "base/library.h"

#include <dlfcn.h>

#include "base/error.h"

namespace myna {

std::filesystem::path program_folder() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
}

void* load_symbol(const std::filesystem::path& library, const char* name) {
  void* handle = ::dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* symbol = handle == nullptr ? nullptr : ::dlsym(handle, name);
  if (symbol == nullptr) fail(ErrorKind::Unsupported, "cannot load {}", ::dlerror());
  return symbol;
}

}  // namespace myna
