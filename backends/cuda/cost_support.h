#pragma once

#include "src/cost/hardware.h"

namespace tilec::cuda {

/// A typical card of each architecture, and ptxas's own figures.
class CudaCosts : public CostSupport {
 public:
  Hardware hardware(const Target& target) const override;
  std::map<std::string, Usage> usage(const std::string& source, const PassContext& context) const override;
};

}  // namespace tilec::cuda
