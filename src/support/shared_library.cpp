#include "src/support/shared_library.h"

#include <dlfcn.h>

#include <filesystem>

#include "src/support/errors.h"

namespace tilec {

SharedLibrary::SharedLibrary(const std::vector<std::string>& names, const std::string& purpose) {
  std::string first_failure;
  for (const std::string& name : names) {
    handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
    name_ = name;
    if (handle_ != nullptr) return;
    if (first_failure.empty()) first_failure = dlerror();
  }
  throw Unavailable(fmt::format("{} is missing: {}", purpose, first_failure));
}

bool SharedLibrary::is_loaded(const std::string& name) {
  return dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD) != nullptr;
}

void* SharedLibrary::find(const char* symbol, bool is_required) const {
  if (void* address = dlsym(handle_, symbol); address != nullptr || !is_required) return address;
  throw Unavailable(fmt::format("{} is too old: it has no {}", name_, symbol));
}

std::string beside_tilec(const std::string& file) {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&beside_tilec), &library);
  return std::filesystem::path(library.dli_fname).replace_filename(file).string();
}

}  // namespace tilec
