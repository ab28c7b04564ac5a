#include "tilec/driver/explain.h"

#include "src/cost/observer.h"
#include "src/driver/lowering.h"
#include "tilec/support/error.h"

namespace tilec {

Explanation explain(const Module& module, const CompileOptions& options, const ExplainOptions& how) {
  const Target target = target_for(options);
  const auto observer = std::make_shared<cost::Observer>();
  CompileOptions observed = options;
  observed.instruments.push_back(observer);
  const Lowering lowering(module, target, observed);
  cost::Circumstances circumstances{how.values, hardware_of(target)};
  const auto* support = dynamic_cast<const CostSupport*>(&backend_of(target));
  if (support != nullptr && how.assembles) {
    try {
      circumstances.usage = support->usage(lowering.source(), context_for(module, target, options));
    } catch (const Unavailable&) {
      circumstances.usage.clear();  // the registers are then estimated, and said to be
    }
  }
  return observer->explain(circumstances);
}

}  // namespace tilec
