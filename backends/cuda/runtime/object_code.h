#pragma once

#include "src/runtime/host_code.h"

namespace tilec::cuda {

/// C that holds a cubin, opens the driver on first use, and launches in the calling thread's context.
class CudaObjects : public ObjectSupport {
 public:
  std::string c_runtime(const Target& target) const override;
  Launchers c_launchers(const LaunchPlan& plan, const std::string& binary, const std::string& prefix) const override;
};

}  // namespace tilec::cuda
