#pragma once

namespace tilec {

/// Set by the driver when the library is loaded: the layers below it cannot name the back ends.
inline void (*builtin_registration)() = nullptr;

/// Set likewise: whether a plug-in, or the program itself, has registered anything.
inline bool (*has_foreign_code)() = nullptr;

/// For entry points that may be a program's first call and that need the built-in ops and names.
inline void require_builtins() {
  if (builtin_registration != nullptr) builtin_registration();
}

}  // namespace tilec
