#pragma once

#include <string>
#include <vector>

namespace tilec {

/// Set by the driver when the library is loaded: the layers below it cannot name the back ends.
inline void (*builtin_registration)() = nullptr;

/// Set likewise: whether a plug-in, or the program itself, has registered anything.
inline bool (*has_foreign_code)() = nullptr;

/// Set likewise: the paths of the plug-ins, for a command that is to repeat what this process did.
inline std::vector<std::string> (*loaded_plugins)() = nullptr;

/// For entry points that may be a program's first call and that need the built-in ops and names.
inline void require_builtins() {
  if (builtin_registration != nullptr) builtin_registration();
}

}  // namespace tilec
