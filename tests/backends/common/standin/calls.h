#pragma once

// What both stand-in headers use. They are compiled by Clang for the host, with no standard library.

#include "host.h"

static tl_host* tl_machine;

inline int tl_lane() { return tl_machine->index % tl_machine->lanes; }

/// One value from each lane of the warp.
template <class T>
struct tl_posted {
  static_assert(sizeof(T) <= tl_host::kSlotBytes, "a slot is too small");
  explicit tl_posted(const T& own) : slots(tl_machine->exchange(&own, sizeof own)) {}
  const T& operator[](int lane) const { return *reinterpret_cast<const T*>(slots + lane * tl_host::kSlotBytes); }
  const char* slots;
};

template <class T>
struct tl_stored {
  using type = T;
};
template <class T>
struct tl_stored<T&> {
  using type = T;
};

/// Braces evaluate its arguments in order.
struct tl_invocation {
  template <class Kernel, class... Values>
  tl_invocation(Kernel function, Values&... values) {
    function(values...);
  }
};

/// Calls a kernel with the values that `places` point at.
template <class... Parameters>
void tl_call(void (*function)(Parameters...), void* const* places) {
  tl_invocation{function, *(typename tl_stored<Parameters>::type*)*places++...};
}
