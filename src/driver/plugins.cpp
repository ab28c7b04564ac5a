#include <dlfcn.h>

#include <filesystem>

#include "src/support/errors.h"
#include "tilec/driver/compile.h"

namespace tilec {

void load_plugin(const std::string& path) {
  initialize();
  void* library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw UsageError(fmt::format("cannot load the plug-in: {}", dlerror()));
  void* entry = dlsym(library, "tilec_register_plugin");
  if (entry == nullptr) throw UsageError(fmt::format("the plug-in '{}' lacks tilec_register_plugin", path));
  reinterpret_cast<void (*)()>(entry)();
}

}  // namespace tilec
