#include "base/library.h"

#include <dlfcn.h>
#include <link.h>

#include "base/error.h"

namespace myna {

std::filesystem::path program_folder() {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
}

std::optional<std::filesystem::path> find_module(std::string_view file_name) {
  Dl_info unused;
  link_map* object = nullptr;
  ::dladdr1(reinterpret_cast<void*>(&find_module), &unused, reinterpret_cast<void**>(&object),
            RTLD_DL_LINKMAP);
  // The program's own entry has no name.
  const bool is_library = object != nullptr && object->l_name[0] != '\0';
  const auto folder =
      is_library ? std::filesystem::path(object->l_name).parent_path() : program_folder();
  // From a build folder, bin or lib, lib/x86_64-linux-gnu, and lib/python3.N/site-packages/myna.
  for (const char* place : {"", "../lib/myna", "../myna", "../../../myna"}) {
    std::error_code ignored;
    const std::filesystem::path path = folder / place / file_name;
    if (std::filesystem::exists(path, ignored)) return path;
  }
  return {};
}

void* load_symbol(const std::filesystem::path& library, const char* name) {
  void* handle = ::dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* symbol = handle == nullptr ? nullptr : ::dlsym(handle, name);
  if (symbol == nullptr) fail(ErrorKind::Unsupported, "cannot load {}", ::dlerror());
  return symbol;
}

}  // namespace myna
