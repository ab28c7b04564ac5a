#pragma once

#include "src/runtime/host_code.h"

namespace tilec::rocm {

/// C that holds a code object, opens HIP on first use, and launches on the calling thread's current device.
class RocmObjects : public ObjectSupport {
 public:
  std::string c_runtime(const Target& target) const override;
  Launchers c_launchers(const LaunchPlan& plan, const std::string& binary, const std::string& prefix) const override;
};

}  // namespace tilec::rocm
