#include <dlfcn.h>

#include <filesystem>
#include <mutex>

#include "src/driver/extensions.h"
#include "src/support/errors.h"
#include "tilec/dispatch/dispatcher.h"
#include "tilec/driver/compile.h"
#include "tilec/ir/op.h"
#include "tilec/pass/registry.h"

namespace tilec {
namespace {

size_t built_in_variants = 0;
size_t built_in_ops = 0;
size_t built_in_named_parts = 0;
std::mutex plugins_mutex;
std::vector<std::string> plugins;

size_t named_parts() { return registered_pass_count() + all_backends().size(); }

}  // namespace

void register_as_built_in(void (*register_all)()) {
  const size_t foreign_variants = Dispatcher::global().size();
  const size_t foreign_named_parts = named_parts();
  register_all();
  built_in_named_parts = named_parts() - foreign_named_parts;
  built_in_variants = Dispatcher::global().size() - foreign_variants;
  built_in_ops = all_ops().size();
}

std::vector<std::string> plugin_paths() {
  const std::scoped_lock lock(plugins_mutex);
  return plugins;
}

bool is_extended() {
  initialize();
  return !plugin_paths().empty() || Dispatcher::global().size() != built_in_variants ||
         all_ops().size() != built_in_ops;
}

bool has_registered_anything() { return is_extended() || named_parts() != built_in_named_parts; }

void load_plugin(const std::string& path) {
  initialize();
  void* library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw UsageError(fmt::format("cannot load the plug-in: {}", dlerror()));
  void* entry = dlsym(library, "tilec_register_plugin");
  if (entry == nullptr) throw UsageError(fmt::format("the plug-in '{}' lacks tilec_register_plugin", path));
  {
    const std::scoped_lock lock(plugins_mutex);
    plugins.push_back(std::filesystem::absolute(path));
  }
  reinterpret_cast<void (*)()>(entry)();
}

}  // namespace tilec
