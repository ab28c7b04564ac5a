#pragma once

#include <cstdint>
#include <string>

// Mesa's software driver, llvmpipe, silently ends a thread's loops once they have made 65,535 iterations in all. On
// that adapter each thread ends with one more loop, and reports if that one is cut short.

namespace tilec::webgpu {

/// Of a storage buffer of two zeroed words. The first one is set by a thread whose loops were ended.
inline constexpr uint32_t kLoopWatchBinding = 999;

inline constexpr const char* kLoopsCutShort =
    "the software driver llvmpipe ends a thread's loops after 65,535 iterations in all, and this kernel needs more\n"
    "help: run it on a GPU or on SwiftShader, or with --target cpu";

/// The emitter's WGSL, with that report at each way out of each entry point.
std::string with_loop_watch(std::string wgsl);

}  // namespace tilec::webgpu
