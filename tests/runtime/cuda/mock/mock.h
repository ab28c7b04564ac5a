#pragma once

#include <string>
#include <vector>

// A machine with two GPUs that run nothing: number 0 is an sm_90, and number 1 an sm_80. A "cubin" is its source.

namespace mock {

/// What the driver was asked to do since the last call, one line for each launch, tensor map and workspace.
std::vector<std::string> take_log();
/// How often NVRTC has compiled.
int compilations();

}  // namespace mock

extern "C" {
int cuDevicePrimaryCtxRetain(void** context, int device);
int cuCtxGetCurrent(void** context);
int cuCtxSetCurrent(void* context);
}
