#pragma once

#include <string>

#include "backends/webgpu/profile.h"
#include "backends/webgpu/runtime/wgpu.h"
#include "tilec/support/function_ref.h"

namespace tilec::webgpu {

/// The fastest adapter of this machine.
struct Adapter {
  /// Finds it once. Throws Unavailable if there is no library, or no adapter.
  static const Adapter& get();

  wgpu::Handle handle = nullptr;
  std::string name;
  wgpu::Limits limits{};
  Profile profile;
  bool has_timestamps = false;
  bool ends_long_loops = false;  ///< see "backends/webgpu/runtime/loop_watch.h"
};

/// The object that `request` hands to the callback. Throws Unavailable, saying that there is no `what`, if none comes.
wgpu::Handle await_object(const char* what, FunctionRef<void(wgpu::ObjectCallback)> request);

}  // namespace tilec::webgpu
