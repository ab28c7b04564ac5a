// The one place that names the built-in passes and back ends.
#include <mutex>

#include "tilec/driver/compile.h"

namespace tilec {
namespace {

void register_builtins() {}

}  // namespace

void initialize() {
  static std::once_flag once;
  std::call_once(once, register_builtins);
}

}  // namespace tilec
