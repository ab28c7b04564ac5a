#pragma once

#include <map>

#include "src/cost/hardware.h"
#include "tilec/cost/explanation.h"
#include "tilec/pass/manager.h"
#include "tilec/support/scalar.h"

namespace tilec::cost {

/// What is known of a call, and of the toolchain's result.
struct Circumstances {
  /// Scalar parameters and run-time sizes, by name. Those that are missing are made up.
  std::map<std::string, Scalar> values;
  std::optional<Hardware> hardware;
  std::map<std::string, Usage> usage;
};

/// Watches a compilation, and then explains it.
class Observer final : public Instrument {
 public:
  void start(const Module& input, const PassContext& context) override;
  void after(const Pass& pass, const PassResult& result) override;

  Explanation explain(const Circumstances& circumstances) const;

 private:
  PassContext context_;
  Module tiles_;  ///< the last in tile form, if any was
  Module last_;
  std::vector<Remark> remarks_;
  std::vector<Explanation::Note> notes_;
};

}  // namespace tilec::cost
