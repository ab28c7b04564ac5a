#pragma once

#include "src/runtime/host_code.h"

namespace tilec::cpu {

/// C that runs the blocks of a kernel on OpenMP's threads.
class CpuObjects : public ObjectSupport {
 public:
  std::string c_runtime(const Target& target) const override;
  std::vector<std::string> c_flags() const override { return {"-fopenmp"}; }
  Launchers c_launchers(const LaunchPlan& plan, const std::string& binary, const std::string& prefix) const override;
};

}  // namespace tilec::cpu
